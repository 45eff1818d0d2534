"""Git, files, stdin, Helm values and kustomizations -> documents that know their file and line."""

from raysync.source.location import Location
from raysync.source.reading import Follower, read_source
from raysync.source.yaml.parsing import parse

__all__ = ["Follower", "Location", "parse", "read_source"]
