"""What a chart holds, with its archives opened. It is worked out once for all of the chart's releases."""

import posixpath
import re

from raysync.document import Document
from raysync.lazy import lazy
from raysync.problems import Problem, Severity
from raysync.source.charts import unstable
from raysync.source.charts.archives import open_archives
from raysync.source.charts.model import Chart
from raysync.source.charts.schemas import is_unsafe_schema, without_unsafe_schema
from raysync.source.yaml.parsing import parse
from raysync.text import one_line

_CRD_FILE = re.compile(r"(?:charts/[^/]+/)*crds/.*\.(?:ya?ml|json)")
_VALUES_FILE = re.compile(r"(?:charts/[^/]+/)*values\.yaml")
CRD_REMEDY = "Install CRDs yourself, before what needs them."


class Contents:
    def __init__(self, chart: Chart) -> None:
        """Raises Unreadable."""
        self.chart = chart
        self._opened = open_archives(chart.contents)
        # By their paths in the chart.
        self.files = {path.partition("/")[2]: data for path, data in self._opened.files().items()}

    def shown(self, path: str) -> str:
        return one_line(posixpath.normpath(posixpath.join(self.chart.shown, path)))

    @lazy
    def for_helm(self) -> dict[str, bytes]:
        return self._opened.closed(without_unsafe_schema)

    @lazy
    def for_helm_later(self) -> dict[str, bytes]:
        return self._opened.closed(lambda path, data: unstable.at_a_later_time(without_unsafe_schema(path, data)))

    @lazy
    def further_renders(self) -> int:
        return unstable.further_renders(self.files.values())

    @lazy
    def defaults(self) -> dict[str, Document]:
        """The values.yaml of the chart and of each dependency, by its path. Helm reports one that does not parse."""
        paths = filter(_VALUES_FILE.fullmatch, self.files)
        return {path: document for path in paths for document in parse(self.files[path], self.shown(path))[0][:1]}

    @lazy
    def warnings(self) -> list[Problem]:
        found = []
        for path, data in self.files.items():
            if _CRD_FILE.fullmatch(path):
                found.append((path, "the chart's CRDs are left alone", CRD_REMEDY))
            elif is_unsafe_schema(path, data):
                cause = "values are not checked against this schema: it refers to another file or URL, or is not JSON"
                found.append((path, cause, "Make it one JSON file that holds all of its definitions."))
        return [Problem(cause, remedy, self.shown(path), severity=Severity.WARNING) for path, cause, remedy in found]
