"""A chart's files, and a release that Helm is to render from them."""

import hashlib
import os
from dataclasses import dataclass, field

from raysync.lazy import lazy
from raysync.source.derived import Origin
from raysync.source.helm.entry import RemoteChart
from raysync.source.helm.given import GivenValues

# The names under which a chart is handed to Helm.
FOLDER = "chart"
ARCHIVE = "chart.tgz"


@dataclass(frozen=True)
class Chart:
    # What problems call the chart's folder.
    shown: str
    # Either the one file ARCHIVE, or files below FOLDER.
    contents: dict[str, bytes]
    # Dependencies that are pinned but not in the source, by the path that each archive is to have among the contents.
    to_fetch: dict[str, RemoteChart] = field(default_factory=dict)

    @property
    def argument(self) -> str:
        return ARCHIVE if ARCHIVE in self.contents else FOLDER

    @lazy
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, data in sorted(self.contents.items()):
            digest.update(b"%b\0%d\0" % (os.fsencode(name), len(data)))
            digest.update(data)
        return digest.hexdigest()


@dataclass(frozen=True, slots=True)
class ChartRelease:
    name: str
    # If empty, the working namespace.
    namespace: str
    chart: Chart | RemoteChart
    values: tuple[GivenValues, ...]
    # The entry in raysync.yaml.
    listed: Origin = field(compare=False)
