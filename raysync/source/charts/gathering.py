"""Reads a chart in the source with its dependencies, and refuses whatever is not a file of the source."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from raysync import limits
from raysync.document import Document, FieldPath, Json
from raysync.problems import Problem, errors_in
from raysync.source.charts import helmignore
from raysync.source.charts.archives import open_archives
from raysync.source.charts.dependencies import LOCK_FILES, pinned
from raysync.source.charts.folders import is_part_of_a_chart
from raysync.source.charts.helmignore import HelmIgnore
from raysync.source.charts.model import ARCHIVE, FOLDER, Chart
from raysync.source.files.reader import Reader
from raysync.source.files.tree import CHART_FILE, SETTINGS_FILES, Entry, Kind, Unreadable
from raysync.source.helm.entry import RemoteChart
from raysync.source.yaml.parsing import parse
from raysync.spec.findings import quoted
from raysync.text import one_line

_LOCAL = "file://"
_NAME = re.compile(r"[A-Za-z0-9][-\w.]*", re.ASCII)


class _Place(NamedTuple):
    entry: Entry
    # As problems name it.
    shown: str
    # In the copy that Helm reads.
    copy: str


class LocalCharts:
    """The charts that one source's releases name. Each is read once."""

    def __init__(self, reader: Reader, problems: list[Problem]) -> None:
        """What is wrong inside a chart is added to `problems`."""
        self._reader = reader
        self._problems = problems
        self._read: dict[Entry, Chart | None] = {}
        # The real paths of their folders, and those of their dependencies.
        self.folders: set[str] = set()

    def chart(self, folder: Entry, path: str, shown: str) -> Chart | None:
        """None if the chart has problems. Raises Unreadable if `path`, from `folder`, leads to no chart."""
        entry = self._reader.follow(folder, path)
        if entry not in self._read:
            gathering = _Gathering(self._reader, self.folders)
            gathering.add_chart(entry, shown)
            self._problems += gathering.problems
            self._read[entry] = None if gathering.problems else Chart(shown, gathering.contents, gathering.to_fetch)
        return self._read[entry]


class _Gathering:
    def __init__(self, reader: Reader, folders: set[str]) -> None:
        self._reader, self._tree, self._folders = reader, reader.tree, folders
        self.contents: dict[str, bytes] = {}
        self.to_fetch: dict[str, RemoteChart] = {}
        self.problems: list[Problem] = []
        self._entries = 0

    def add_chart(self, entry: Entry, shown: str) -> None:
        if entry.kind is Kind.FILE and shown.endswith(".tgz"):
            self._reader.check_inside(entry)
            self.contents[ARCHIVE] = self._data(entry, is_ingredient=True)
        else:
            self._add_folder(_Place(entry, shown, FOLDER), ())

    def _add_folder(self, chart: _Place, users: tuple[Entry, ...]) -> None:
        self._reader.check_inside(chart.entry)
        if chart.entry.kind is not Kind.FOLDER or CHART_FILE not in self._tree.names(chart.entry):
            raise Unreadable(f"is no folder with a {CHART_FILE}", "Name the chart's own folder.")
        if chart.entry in users or len(users) > limits.CHART_DEPTH:
            raise Unreadable("the dependencies form a loop, or are nested too deep", "Remove this one.")
        self._folders.add(chart.entry.path)
        rules = self._tree.find(helmignore.FILE, chart.entry)
        is_usable = rules is not None and rules.kind is Kind.FILE and self._reader.is_inside(rules)
        ignore = HelmIgnore(self._reader.read(rules) if rules and is_usable else b"")
        self._copy(chart, "", ignore, ())
        if not self.problems:
            self._add_dependencies(chart, (*users, chart.entry))

    def _copy(self, folder: _Place, inner: str, ignore: HelmIgnore, above: tuple[Entry, ...]) -> None:
        """`inner` is the folder's path in its chart."""
        if folder.entry in above or len(above) > limits.NESTING:
            raise Unreadable("the links form a loop, or the folders are nested too deep", "Remove this one.")
        names = sorted(self._tree.names(folder.entry))
        self._entries += len(names)
        for name in names:
            # Were raysync.yaml part of the chart, an edit of one release would render them all again.
            if name == ".git" or name.startswith(".#") or (not inner and name.lower() in SETTINGS_FILES):
                continue
            if self._entries > limits.CHART_ENTRIES:
                cause = f"the chart has more than {limits.CHART_ENTRIES:,} files"
                self.problems[:] = [Problem(cause, f"Leave some out with {helmignore.FILE}.", one_line(folder.shown))]
                return
            path = posixpath.join(inner, name)
            try:
                self._copy_child(folder, path, ignore, (*above, folder.entry))
            except Unreadable as error:
                if not ignore.leaves_out(path, is_folder=True):
                    self.problems.append(Problem(error.cause, error.remedy, _below(folder, name)))

    def _copy_child(self, folder: _Place, path: str, ignore: HelmIgnore, above: tuple[Entry, ...]) -> None:
        name = posixpath.basename(path)
        entry = self._tree.find(name, folder.entry)
        if entry is None or entry.kind is Kind.SPECIAL:
            raise Unreadable("is not a regular file", f"Remove it, or name it in {helmignore.FILE}.")
        if path != helmignore.FILE and ignore.leaves_out(path, entry.kind is Kind.FOLDER):
            return
        self._reader.check_inside(entry)
        child = _Place(entry, _below(folder, name), f"{folder.copy}/{name}")
        if entry.kind is Kind.FOLDER:
            self._copy(child, path, ignore, above)
        else:
            self.contents[child.copy] = self._data(entry, is_part_of_a_chart(path))

    def _data(self, file: Entry, is_ingredient: bool) -> bytes:
        # Links can lead to one file many times, and it is copied for each.
        if file in self._reader.ingredients:
            self._reader.charge(len(self._reader.ingredients[file]))
        data = self._reader.ingredient(file) if is_ingredient else self._reader.read(file)
        if len(data) > limits.FILE_BYTES:
            cause = f"the file is larger than {limits.FILE_BYTES // limits.MIB} MiB"
            raise Unreadable(cause, f"Leave it out of the chart with {helmignore.FILE}.")
        return data

    def _add_dependencies(self, chart: _Place, users: tuple[Entry, ...]) -> None:
        """Helm misses only the top chart's dependencies. Further down it would render less, and say nothing."""
        inside = f"{chart.copy}/charts/"
        vendored = {name: data for name, data in self.contents.items() if name.startswith(inside)}
        try:
            names = _chart_names(open_archives(vendored).files(), inside)
        except Unreadable as error:
            self.problems.append(Problem(error.cause, error.remedy, _below(chart, "charts")))
            return
        for name in _subfolders(vendored, inside):
            if entry := self._tree.find(f"charts/{name}", chart.entry):
                self._add_dependencies(_Place(entry, _below(chart, f"charts/{name}"), inside + name), users)
        for document, place, dependency in self._listed_dependencies(chart):
            name, repository = dependency["name"], str(dependency.get("repository"))
            if name in names:
                continue
            try:
                if not _NAME.fullmatch(name):
                    raise Unreadable("is not the name of a chart", 'Use letters, digits, ".", "_" and "-".')
                if repository.startswith(_LOCAL):
                    names.add(name)
                    self._add_local_dependency(chart, name, repository, users)
                else:
                    remote = pinned(dependency, int(place[-1]), self._locks(chart))
                    self.to_fetch[f"{inside}{name}-{remote.version}.tgz"] = remote
            except Unreadable as error:
                self.problems.append(document.problem(place, f"{quoted(name)}: {error.cause}", error.remedy))

    def _locks(self, chart: _Place) -> list[Document]:
        """Read from the source, since a .helmignore may leave them out of the chart."""
        locks = []
        for name in LOCK_FILES:
            if (entry := self._tree.find(name, chart.entry)) and entry.kind is Kind.FILE:
                self._reader.check_inside(entry)
                documents, problems = parse(self._reader.read(entry), _below(chart, name))
                self.problems += errors_in(problems)
                locks += documents
        return locks

    def _add_local_dependency(self, chart: _Place, name: str, repository: str, users: tuple[Entry, ...]) -> None:
        path = repository.removeprefix(_LOCAL)
        entry = self._reader.follow(chart.entry, path)
        self._add_folder(_Place(entry, _below(chart, path), f"{chart.copy}/charts/{name}"), users)

    def _listed_dependencies(self, chart: _Place) -> Iterator[tuple[Document, FieldPath, Json]]:
        """Helm itself reports a list that has the wrong shape."""
        for file in (CHART_FILE, "requirements.yaml"):
            documents, problems = parse(self.contents.get(f"{chart.copy}/{file}", b""), _below(chart, file))
            self.problems += errors_in(problems)
            for document in documents[:1]:
                listed = document.body.get("dependencies") if isinstance(document.body, dict) else None
                for index, item in enumerate(listed if isinstance(listed, list) else ()):
                    if isinstance(item, dict) and isinstance(item.get("name"), str):
                        yield document, ("dependencies", index), item


def _below(folder: _Place, path: str) -> str:
    return one_line(posixpath.normpath(posixpath.join(folder.shown, path)))


def _subfolders(files: dict[str, bytes], inside: str) -> list[str]:
    """The names of the folders in `inside` that Helm takes for charts."""
    places = (path.removeprefix(inside).partition("/") for path in files)
    return [name for name, _, rest in places if rest == CHART_FILE and name[0] not in "._"]


def _chart_names(files: dict[str, bytes], inside: str) -> set[str]:
    names = set()
    for folder in _subfolders(files, inside):
        documents, _ = parse(files[f"{inside}{folder}/{CHART_FILE}"], CHART_FILE)
        body = documents[0].body if documents else None
        names.add(str(body.get("name")) if isinstance(body, dict) else folder)
    return names
