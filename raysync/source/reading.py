"""Location -> Source."""

import os
import sys

from raysync.document import Revision, Source
from raysync.problems import Failure
from raysync.source import limits
from raysync.source.disk import DiskTree
from raysync.source.location import Location
from raysync.source.walking import Files, collect


def read_source(location: Location) -> Source:
    if location.is_stdin:
        return Files([(location.display, sys.stdin.buffer.read(limits.FILE_BYTES + 1))]).parsed(Revision())
    path = os.path.join(location.source, location.path) if location.path else location.source
    files = collect(DiskTree(), path)
    if files is None:
        raise Failure(f"{location.display}: no such file or directory", "Check the source and --path.")
    return files.parsed(Revision())
