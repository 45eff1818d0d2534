"""The files of the folder that is being set up, and of the repository around it."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from raysync import limits
from raysync.document import Document
from raysync.init.charts import Chart, read_chart
from raysync.lazy import lazy
from raysync.problems import Failure, Problem, errors_in
from raysync.source.files.ignoring import Rule, is_ignored, rules_in
from raysync.source.files.tree import CHART_FILE, KUSTOMIZATIONS, SETTINGS_FILES, Unreadable
from raysync.source.git.worktree import top_of
from raysync.source.gitops.model import ObjectIndex, index_of
from raysync.source.yaml.parsing import parse
from raysync.text import one_line

IGNORE_FILE = ".raysyncignore"
TOP = "."

_SUFFIXES = (".yaml", ".yml", ".json")


def parent_of(path: str) -> str:
    return posixpath.dirname(path) or TOP


def is_within(path: str, folder: str) -> bool:
    return folder in (TOP, path) or path.startswith(f"{folder}/")


def joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


class Survey:
    """Paths start at the top of the Git repository or, if there is none, at the folder.

    A file outside the folder, or an ignored one, is no part of the source. It is still looked at for what it says of
    those that are: a HelmRepository's address, or the name under which an Application installs a chart.
    """

    def __init__(self, folder: str) -> None:
        self.given = folder
        real = Path(os.path.realpath(folder))
        self.top = top_of(real) or real
        self.folder = real.relative_to(self.top).as_posix()
        self.ignored: set[str] = set()
        self.paths = list(self._walk(()))
        self._parsed: dict[str, tuple[list[Document], list[Problem]]] = {}

    def shown(self, path: str) -> str:
        return one_line(joined(self.given, self.from_folder(path)))

    def path_of(self, shown: str) -> str:
        return joined(self.folder, os.path.relpath(shown, self.given))

    def from_folder(self, path: str) -> str:
        return posixpath.relpath(f"/{path}", f"/{self.folder}")

    def is_in_source(self, path: str) -> bool:
        return is_within(path, self.folder) and path not in self.ignored

    def read(self, path: str) -> bytes | None:
        """None for what is no readable file of the repository. Sync could not read that from a commit either."""
        file = Path(os.path.realpath(self.top / path)) if path.isprintable() else self.top
        try:
            if not (file.is_relative_to(self.top) and file.is_file()):
                return None
            with file.open("rb") as stream:
                return stream.read(min(file.stat().st_size, limits.FILE_BYTES) + 1)
        except OSError:
            return None

    def documents_in(self, path: str) -> list[Document]:
        return [each for each in self._parse(path)[0] if isinstance(each.body, dict)]

    def is_broken(self, path: str) -> bool:
        return bool(errors_in(self._parse(path)[1]))

    def is_ray_chart(self, path: str) -> bool | None:
        return self.charts[path].holds_ray if path in self.charts else None

    @lazy
    def charts(self) -> dict[str, Chart]:
        folders = [parent_of(path) for path in self.paths if posixpath.basename(path) == CHART_FILE]
        return {folder: read_chart(folder, self) for folder in folders}

    @lazy
    def settings_files(self) -> list[str]:
        return [path for path in self.paths if posixpath.basename(path).lower() in SETTINGS_FILES]

    @lazy
    def manifests(self) -> list[str]:
        """The files that may hold Kubernetes objects or a kustomization."""
        named = (each for each in self.paths if each.lower().endswith(_SUFFIXES) or each.endswith(KUSTOMIZATIONS))
        outside_charts = (each for each in named if not any(is_within(each, chart) for chart in self.charts))
        return [path for path in outside_charts if path not in self.settings_files]

    @lazy
    def located(self) -> list[tuple[str, Document]]:
        """Every Kubernetes object, with its file."""
        likely = (path for path in self.manifests if b"apiVersion" in (self.read(path) or b"").replace(b"\0", b""))
        return [(path, document) for path in likely for document in self.documents_in(path)]

    @lazy
    def documents(self) -> list[Document]:
        return [document for _, document in self.located]

    @lazy
    def objects(self) -> ObjectIndex:
        return index_of(self.documents)

    def _parse(self, path: str) -> tuple[list[Document], list[Problem]]:
        if path not in self._parsed:
            self._parsed[path] = parse(self.read(path) or b"", self.shown(path))
        return self._parsed[path]

    def _walk(self, names: tuple[str, ...], rules: tuple[Rule, ...] = (), ignored: bool = False) -> Iterator[str]:
        """Links to folders are not followed, and folders whose names start with a dot are skipped."""
        folder = "/".join(names) or TOP
        rules += self._rules_in(folder, len(names))
        for entry in self._entries_of(folder):
            path, is_folder = joined(folder, entry.name), entry.is_dir(follow_symlinks=False)
            leads_to_source = is_within(self.folder, path)
            is_left_out = not leads_to_source and (ignored or is_ignored(rules, (*names, entry.name), is_folder))
            if is_left_out:
                self.ignored.add(path)
            if not is_folder:
                yield path
            elif leads_to_source or not entry.name.startswith("."):
                yield from self._walk((*names, entry.name), rules, is_left_out)

    def _entries_of(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.top / folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            if not self.is_in_source(folder):
                return []
            remedy = f"Give this user read access, or name it in {IGNORE_FILE}."
            raise Failure([Problem(f"cannot be read: {error.strerror}", remedy, self.shown(folder))]) from None

    def _rules_in(self, folder: str, depth: int) -> tuple[Rule, ...]:
        path = joined(folder, IGNORE_FILE)
        try:
            return rules_in(self.read(path) or b"", depth, path)[0]
        except Unreadable as error:
            raise Failure([Problem(error.cause, error.remedy, self.shown(path))]) from None
