"""Finds the releases that raysync.yaml, or the command line, names."""

import posixpath
import sys

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.problems import Failure, Problem
from raysync.source.derived import Origin
from raysync.source.files.reader import Reader
from raysync.source.files.settings import RELEASES_EXAMPLE, check_keys, settings_around
from raysync.source.files.tree import Entry, Kind, Tree, Unreadable
from raysync.source.files.unparsed import Files
from raysync.source.helm.release import RELEASE_NAME, Release
from raysync.source.location import Location
from raysync.spec.checks.names import DNS_LABEL
from raysync.spec.findings import Findings, quoted, shown_path
from raysync.text import one_line


def read_given(tree: Tree, folder: str, location: Location) -> Files:
    """The one release of --values and --release. Its files are named from `folder`."""
    if location.release and not RELEASE_NAME.fits(location.release):
        cause = f"--release {quoted(location.release)} is not a valid release name"
        raise Failure(cause, f"Use up to {RELEASE_NAME.limit} {RELEASE_NAME.rule}.")
    reader = Reader(tree)
    contents = tuple(_given_file(reader, folder, name) for name in location.values)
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


def add_releases(reader: Reader, folder: str, settings: Document, files: Files) -> None:
    """`settings` is a document of the raysync.yaml in `folder`, and has a list of releases."""
    listed = settings.body["releases"]
    if len(files.recipes) + len(listed) > limits.RELEASES:
        cause = f"{settings.file}: the source has more than {limits.RELEASES:,} releases"
        raise Failure(cause, "Split them into several sources.")
    for index in range(len(listed)):
        _ListedRelease(reader, folder, settings, index).add_to(files)


class _ListedRelease:
    """One item under `releases`, which is checked and has its values files read."""

    def __init__(self, reader: Reader, folder: str, document: Document, index: int) -> None:
        self._reader, self._folder, self._document = reader, folder, document
        self._path: FieldPath = ("releases", index)
        self._item = document.body["releases"][index]
        self._findings = Findings(document)

    def add_to(self, files: Files) -> None:
        if isinstance(self._item, dict):
            self._check()
            contents = self._contents()
        else:
            self._findings.error(self._path, "must be a mapping", RELEASES_EXAMPLE)
        files.problems += self._findings.problems
        if not self._findings.failed:
            place = (*self._path, "name")
            listed = Origin(self._document.file, self._document.line_of(place), shown_path(place))
            files.recipes.append(Release(self._item["name"], self._item.get("namespace") or "", contents, listed))

    def _check(self) -> None:
        check_keys(self._item, ("name", "namespace", "values"), self._path, self._findings)
        for key, shape, what in (("name", RELEASE_NAME, "release name"), ("namespace", DNS_LABEL, "namespace")):
            if isinstance(value := self._item.get(key), str):
                shape.check(value, what, (*self._path, key), self._findings)
            elif value is not None:
                self._findings.error((*self._path, key), "must be a string", "Put it in quotes.")
        for key in ("name", "values"):
            if self._item.get(key) is None:
                self._findings.missing((*self._path, key))

    def _contents(self) -> tuple[tuple[str, bytes], ...]:
        names = self._item.get("values")
        if names is None:
            return ()
        if not isinstance(names, list):
            names = [names]
        contents = []
        for index, name in enumerate(names):
            place = (*self._path, "values", index)
            if not isinstance(name, str):
                self._findings.error(place, "must be the path of a file", "Put the values in a file, and name it.")
                continue
            try:
                contents.append((one_line(posixpath.normpath(posixpath.join(self._folder, name))), self._read(name)))
            except Unreadable as error:
                self._findings.error(place, f"{quoted(name)}: {error.cause}", error.remedy)
        return tuple(contents)

    def _read(self, name: str) -> bytes:
        entry = self._reader.follow(self._reader.tree.find(self._folder) or Entry(self._folder, Kind.FOLDER), name)
        if entry.kind is Kind.FOLDER:
            raise Unreadable("is a folder", "Name each file.")
        data = self._reader.ingredient(entry)
        # It is parsed once for each release that names it.
        self._reader.charge(len(data))
        return data
