"""Supplies the archive of a chart that is in a chart repository or an OCI registry."""

from raysync.source.files.tree import Unreadable
from raysync.source.helm.entry import RemoteChart
from raysync.source.location import Location


def archive_of(chart: RemoteChart, location: Location) -> bytes:
    """The .tgz file. Raises Unreadable for a fault of the entry, and Failure for one that may pass with no commit."""
    raise Unreadable("remote charts are not fetched", "Commit a copy of the chart, and name its folder.")
