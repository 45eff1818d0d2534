"""Finds and reads the manifest files of a Tree. Whatever might hold a manifest and cannot be read is an error."""

import posixpath
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from raysync import limits
from raysync.document import Document
from raysync.problems import Failure, Problem, errors_in
from raysync.source.files.data_files import without_bulk
from raysync.source.files.reader import Reader
from raysync.source.files.settings import parse_settings, settings_around, settings_in
from raysync.source.files.tree import CHART_FILE, KUSTOMIZATIONS, SETTINGS_FILES, Entry, Kind, Tree, Unreadable
from raysync.source.files.unparsed import Files
from raysync.text import one_line

if TYPE_CHECKING:
    from raysync.source.charts.gathering import LocalCharts
    from raysync.source.files.ignoring import Rule

_SUFFIXES = (".yaml", ".yml", ".json")
_IGNORE = ".raysyncignore"


class _Place(NamedTuple):
    # As it is shown.
    path: str
    entry: Entry
    # The way here from the outermost folder whose rules count.
    names: tuple[str, ...] = ()
    rules: "tuple[Rule, ...]" = ()


def collect(tree: Tree, path: str, root: str = "") -> Files | None:
    """The file at `path`, whatever its name, or the manifests below the folder there. None if there is neither.

    `root` is the real path of the outermost folder whose .raysyncignore counts, and in which a chart may lie.
    """
    try:
        top = tree.find(path)
        if top and top.kind is Kind.FILE and posixpath.basename(path) in KUSTOMIZATIONS:
            path = posixpath.dirname(path) or "."
            top = tree.find(path)
        return _Walk(tree, root).run(posixpath.normpath(path), top, root) if top else None
    except Unreadable as error:
        raise Failure([_problem(path, error)]) from None


class _Walk:
    """One pass over a folder, which gathers its manifests, kustomizations and lists of Helm releases."""

    def __init__(self, tree: Tree, root: str = "", builds: bool = True) -> None:
        """Unless it `builds`, kustomizations and raysync.yaml are files like any other."""
        self._tree = tree
        self._builds = builds
        self._reader = Reader(tree, root)
        self._files = Files()
        self._manifests: dict[Entry, tuple[str, bytes]] = {}
        self._kustomized: list[_Place] = []
        self._chart_folders: list[tuple[str, Entry]] = []
        self._named_charts: LocalCharts | None = None
        self._settings_files: set[Entry] = set()
        self._entries = 0

    def run(self, path: str, top: Entry, root: str) -> Files:
        for settings in settings_around(self._tree, path if top.kind is Kind.FOLDER else posixpath.dirname(path)):
            self._files.add_pins_and_kinds(settings)
        self._visit([self._start(path, top, root)])
        if self._kustomized:
            self._kustomize(path)
        used = self._reader.ingredients
        if self._chart_folders or self._named_charts:
            self._set_charts_aside()
        self._files.contents = [content for entry, content in self._manifests.items() if entry not in used]
        self._files.ingredients += [entry.path for entry in used]
        return self._files

    def _visit(self, places: list[_Place]) -> None:
        # Links can form loops, or lead to one file twice.
        seen = set()
        pending = places[::-1]
        while pending:
            place = pending.pop()
            if place.entry in seen:
                continue
            seen.add(place.entry)
            try:
                if place.entry.kind is Kind.FOLDER:
                    pending += reversed(self._children(place))
                else:
                    self._read(place.path, place.entry)
            except Unreadable as error:
                self._files.problems.append(_problem(place.path, error))

    def _kustomize(self, top: str) -> None:
        from raysync.source.kustomize.gathering import gather, unnamed

        gather(self._reader, [(each.path, each.entry) for each in self._kustomized], top, self._files)
        if errors_in(self._files.problems):
            return
        # These files are no part of the source, so nothing that is wrong with them stops it.
        below = _Walk(self._tree, builds=False)
        with suppress(Failure):
            below._visit(self._kustomized)
        for entry, (path, data) in below._manifests.items():
            if not (entry in self._reader.ingredients or entry in self._manifests or entry in self._settings_files):
                self._files.problems += unnamed(path, data)

    def _set_charts_aside(self) -> None:
        from raysync.source.charts.folders import drop_named, report_unnamed

        if named := self._named_charts:
            drop_named(self._manifests, named.folders, self._files)
            self._files.ingredients += sorted(named.folders)
        report_unnamed(self._manifests, self._chart_folders, self._reader.ingredients, self._files)

    def _start(self, path: str, top: Entry, root: str) -> _Place:
        if top.kind is not Kind.FOLDER or (root and not top.path.startswith(posixpath.join(root, ""))):
            return _Place(path, top)
        names = tuple(filter(None, top.path.removeprefix(root).split("/")))
        rules: tuple[Rule, ...] = ()
        for depth in range(len(names)):
            folder = Entry(posixpath.join(root, *names[:depth]), Kind.FOLDER)
            rules += self._rules(posixpath.join(path, *[".."] * (len(names) - depth)), folder, depth)
        return _Place(path, top, names, rules)

    def _rules(self, path: str, folder: Entry, depth: int) -> "tuple[Rule, ...]":
        shown = posixpath.normpath(posixpath.join(path, _IGNORE))
        try:
            file = self._tree.find(_IGNORE, folder)
            if file is None or file.kind is not Kind.FILE:
                return ()
            from raysync.source.files.ignoring import rules_in

            rules, warnings = rules_in(self._reader.ingredient(file), depth, one_line(shown))
        except Unreadable as error:
            # Going on without the rules would apply what they leave out.
            raise Failure([_problem(shown, error)]) from None
        self._files.problems += warnings
        return rules

    def _children(self, folder: _Place) -> list[_Place]:
        names = sorted(self._tree.names(folder.entry))
        self._entries += len(names)
        if self._entries > limits.SOURCE_ENTRIES:
            raise Failure(f"the source has more than {limits.SOURCE_ENTRIES:,} files", "Narrow it with --path.")
        if _IGNORE in names:
            folder = folder._replace(rules=folder.rules + self._rules(folder.path, folder.entry, len(folder.names)))
        for name in names:
            if self._builds and name.lower() in SETTINGS_FILES and not self._ignores(folder, name, False):
                self._files.add_pins_and_kinds(settings_in(self._tree, folder.path, folder.entry, name))
        if self._builds and any(name in names and not self._ignores(folder, name, False) for name in KUSTOMIZATIONS):
            self._kustomized.append(folder)
            names = [name for name in names if name.lower() in SETTINGS_FILES]
        if CHART_FILE in names:
            self._chart_folders.append((folder.path, folder.entry))
        return [child for name in names if (child := self._child(folder, name))]

    def _child(self, folder: _Place, name: str) -> _Place | None:
        is_manifest = name.lower().endswith(_SUFFIXES)
        # Emacs marks a file that is being edited with a dangling link, .#NAME.
        if name.startswith(".#") or (name.startswith(".") and not is_manifest):
            return None
        path = name if folder.path == "." else posixpath.join(folder.path, name)
        try:
            entry = self._tree.find(name, folder.entry)
            if entry is None:
                raise Unreadable("vanished while its folder was being read", "Try again.")
            if entry.kind is Kind.SPECIAL and is_manifest:
                raise Unreadable("is not a regular file", "Remove it, or give it as the source itself.")
        except Unreadable as error:
            if not self._ignores(folder, name, not is_manifest):
                self._files.problems.append(_problem(path, error))
            return None
        is_folder = entry.kind is Kind.FOLDER
        if is_folder and name.startswith("."):
            return None
        if not is_folder and not is_manifest:
            return None
        if self._ignores(folder, name, is_folder):
            self._files.ignored.append(path)
            return None
        return _Place(path, entry, (*folder.names, name), folder.rules)

    @staticmethod
    def _ignores(folder: _Place, name: str, is_folder: bool) -> bool:
        if not folder.rules:
            return False
        from raysync.source.files.ignoring import is_ignored

        return is_ignored(folder.rules, (*folder.names, name), is_folder)

    def _read(self, path: str, file: Entry) -> None:
        data = self._reader.read(file)
        if self._builds and posixpath.basename(path).lower() in SETTINGS_FILES:
            settings = parse_settings(data, path)
            if not settings.holds_manifests:
                self._settings_files.add(file)
                self._files.problems += settings.problems
                for document in settings.release_lists:
                    self._add_releases(posixpath.dirname(path) or ".", document)
                return
        self._manifests[file] = (one_line(path), without_bulk(data))

    def _add_releases(self, folder: str, document: Document) -> None:
        from raysync.source.helm.listing import add_releases

        add_releases(self._reader, folder, document, self._files, self._local_charts)

    def _local_charts(self) -> "LocalCharts":
        from raysync.source.charts.gathering import LocalCharts

        if self._named_charts is None:
            self._named_charts = LocalCharts(self._reader, self._files.problems)
        return self._named_charts


def _problem(path: str, error: Unreadable) -> Problem:
    return Problem(error.cause, error.remedy, one_line(path))
