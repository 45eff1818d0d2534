"""Finds the releases that raysync.yaml, or the command line, names."""

import posixpath
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.problems import Failure, Problem
from raysync.source.derived import Origin
from raysync.source.files.reader import Reader
from raysync.source.files.settings import RELEASES_EXAMPLE, settings_around
from raysync.source.files.tree import Entry, Kind, Tree, Unreadable
from raysync.source.files.unparsed import Files
from raysync.source.helm.entry import RELEASE_NAME, BuiltInChart, LocalChart, RemoteChart, check_entry
from raysync.source.helm.given import GivenValues, file_values, inline_values
from raysync.source.helm.release import Release
from raysync.source.location import Location
from raysync.spec.findings import Findings, quoted, shown_path
from raysync.text import one_line

if TYPE_CHECKING:
    from raysync.source.charts.gathering import LocalCharts
    from raysync.source.charts.model import Chart


def read_given(tree: Tree, folder: str, location: Location) -> Files:
    """The one release of --values and --release. Its files are named from `folder`."""
    if location.release and not RELEASE_NAME.fits(location.release):
        cause = f"--release {quoted(location.release)} is not a valid release name"
        raise Failure(cause, f"Use up to {RELEASE_NAME.limit} {RELEASE_NAME.rule}.")
    reader = Reader(tree)
    contents = tuple(file_values(*_given_file(reader, folder, name)) for name in location.values)
    used = [entry.path for entry in reader.ingredients]
    folders = {posixpath.dirname(posixpath.join(folder, name)) for name in location.values if name != "-"}
    files = Files(recipes=[Release(location.release, "", contents)], ingredients=used)
    # A release holds no workload, so only the pins count. With kinds, the app's workloads would look deleted.
    files.pins += (pin for each in sorted(folders) for found in settings_around(tree, each) for pin in found.pins)
    return files


def _given_file(reader: Reader, folder: str, name: str) -> tuple[str, bytes]:
    if name == "-":
        return "<stdin>", sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    path = posixpath.join(folder, name)
    shown = one_line(posixpath.normpath(path))
    try:
        entry = reader.tree.find(path)
        if entry is None or entry.kind is Kind.FOLDER:
            raise Unreadable("no such values file", "Check --values: with a SOURCE, it is a path in that folder.")
        return shown, reader.ingredient(entry)
    except Unreadable as error:
        raise Failure([Problem(error.cause, error.remedy, shown)]) from None


def add_releases(
    reader: Reader, folder: str, settings: Document, files: Files, charts: "Callable[[], LocalCharts]"
) -> None:
    """`settings` is a document of the raysync.yaml in `folder`, and has a list of releases.

    `charts` is called only for a release that names a chart in the source.
    """
    listed = settings.body["releases"]
    if len(files.recipes) + len(files.charts) + len(listed) > limits.RELEASES:
        cause = f"{settings.file}: the source has more than {limits.RELEASES:,} releases"
        raise Failure(cause, "Split them into several sources.")
    files.release_lists.append(settings)
    for index in range(len(listed)):
        _ListedRelease(reader, folder, settings, index).add_to(files, charts)


class _ListedRelease:
    """One item under `releases`, which is checked and has its values and its chart read."""

    def __init__(self, reader: Reader, folder: str, document: Document, index: int) -> None:
        self._reader, self._folder, self._document = reader, folder, document
        self._path: FieldPath = ("releases", index)
        self._item = document.body["releases"][index]
        self._findings = Findings(document)

    def add_to(self, files: Files, charts: "Callable[[], LocalCharts]") -> None:
        if isinstance(self._item, dict):
            named = check_entry(self._item, self._path, self._findings)
            chart = self._local_chart(named, charts()) if isinstance(named, LocalChart) else named
            # A template can print any value, so it must not be handed a file of the machine.
            values = self._values(must_be_inside=not isinstance(named, BuiltInChart))
            if chart and not self._findings.failed:
                self._add(chart, values, files)
        else:
            self._findings.error(self._path, "must be a mapping", RELEASES_EXAMPLE)
        files.problems += self._findings.problems

    def _add(self, chart: "BuiltInChart | RemoteChart | Chart", values: tuple[GivenValues, ...], files: Files) -> None:
        name, namespace = self._item["name"], self._item.get("namespace") or ""
        files.values_files |= {each.file: each.data for each in values if not each.inline}
        if isinstance(chart, BuiltInChart):
            files.recipes.append(Release(name, namespace, values, self._origin((*self._path, "name"))))
        else:
            from raysync.source.charts.model import ChartRelease

            files.charts.append(ChartRelease(name, namespace, chart, values, self._origin(self._path)))

    def _origin(self, place: FieldPath) -> Origin:
        return Origin(self._document.file, self._document.line_of(place), shown_path(place))

    def _local_chart(self, named: LocalChart, charts: "LocalCharts") -> "Chart | None":
        try:
            return charts.chart(self._own_folder(), named.path, self._shown(named.path))
        except Unreadable as error:
            self._findings.error((*self._path, "chart"), f"{quoted(named.path)}: {error.cause}", error.remedy)
            return None

    def _values(self, *, must_be_inside: bool) -> tuple[GivenValues, ...]:
        listed = self._item.get("values")
        if listed is None:
            return ()
        values = []
        for index, item in enumerate(listed if isinstance(listed, list) else [listed]):
            place = (*self._path, "values", index)
            if isinstance(item, str):
                try:
                    values.append(file_values(self._shown(item), self._read(item, must_be_inside)))
                except Unreadable as error:
                    self._findings.error(place, f"{quoted(item)}: {error.cause}", error.remedy)
            elif isinstance(item, dict) and isinstance(listed, list):
                values.append(inline_values(self._document, place, item))
            else:
                remedy = "Write it as values: [FILE, {KEY: VALUE}]."
                self._findings.error(place, "must be the path of a file, or a mapping in a list", remedy)
        return tuple(values)

    def _shown(self, path: str) -> str:
        return one_line(posixpath.normpath(posixpath.join(self._folder, path)))

    def _own_folder(self) -> Entry:
        return self._reader.tree.find(self._folder) or Entry(self._folder, Kind.FOLDER)

    def _read(self, name: str, must_be_inside: bool) -> bytes:
        entry = self._reader.follow(self._own_folder(), name)
        if entry.kind is Kind.FOLDER:
            raise Unreadable("is a folder", "Name each file.")
        if must_be_inside:
            self._reader.check_inside(entry)
        data = self._reader.ingredient(entry)
        # It is parsed once for each release that names it.
        self._reader.charge(len(data))
        return data
