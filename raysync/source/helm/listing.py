"""Finds the releases that raysync.yaml, or the command line, names."""

import posixpath
import sys
from typing import Any

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.problems import Failure, Problem, errors_in
from raysync.source.derived import Origin
from raysync.source.files.pins import PIN_KEY, pins_around
from raysync.source.files.reader import Reader
from raysync.source.files.tree import Entry, Kind, Tree, Unreadable
from raysync.source.files.unparsed import Files
from raysync.source.helm.release import RELEASE_NAME, Release
from raysync.source.location import Location
from raysync.source.yaml.parsing import parse
from raysync.spec.checks.names import DNS_LABEL
from raysync.spec.findings import Findings, either, nearest, quoted, shown_path
from raysync.text import one_line

_EXAMPLE = "Write it as releases: [{name: NAME, values: [FILE]}]."


def read_given(tree: Tree, folder: str, location: Location) -> Files:
    """The one release of --values and --release. Its files are named from `folder`."""
    if location.release and not RELEASE_NAME.fits(location.release):
        cause = f"--release {quoted(location.release)} is not a valid release name"
        raise Failure(cause, f"Use up to {RELEASE_NAME.limit} {RELEASE_NAME.rule}.")
    reader = Reader(tree)
    contents = tuple(_given_file(reader, folder, name) for name in location.values)
    used = [entry.path for entry in reader.ingredients]
    folders = {posixpath.dirname(posixpath.join(folder, name)) for name in location.values if name != "-"}
    pins = [pin for each in sorted(folders) for pin in pins_around(tree, each)]
    return Files(recipes=[Release(location.release, "", contents)], ingredients=used, pins=pins)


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


def read_list(reader: Reader, path: str, data: bytes, files: Files) -> bool:
    """Adds the releases of a raysync.yaml to `files`. False if the file holds manifests, whatever its name."""
    documents, problems = parse(data, one_line(path))
    bodies = [each.body for each in documents if isinstance(each.body, dict)]
    if any("kind" in body for body in bodies) and not any("releases" in body for body in bodies):
        return False
    files.problems += problems
    if not documents and not errors_in(problems):
        files.problems.append(Problem("lists no releases", _EXAMPLE, one_line(path)))
    folder = posixpath.dirname(path) or "."
    for document in documents:
        findings = Findings(document)
        listed = document.body.get("releases") if isinstance(document.body, dict) else None
        _check_keys(document.body, ("releases", PIN_KEY), (), findings)
        if isinstance(listed, list):
            if len(files.recipes) + len(listed) > limits.RELEASES:
                cause = f"{document.file}: the source has more than {limits.RELEASES:,} releases"
                raise Failure(cause, "Split them into several sources.")
            for index in range(len(listed)):
                _ListedRelease(reader, folder, document, index).add_to(files)
        elif not findings.failed and not _is_only_a_pin(document.body):
            findings.error(("releases",), "must be a list", _EXAMPLE)
        files.problems += findings.problems
    return True


def _is_only_a_pin(body: Any) -> bool:
    return isinstance(body, dict) and body.keys() == {PIN_KEY}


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
            self._findings.error(self._path, "must be a mapping", _EXAMPLE)
        files.problems += self._findings.problems
        if not self._findings.failed:
            place = (*self._path, "name")
            listed = Origin(self._document.file, self._document.line_of(place), shown_path(place))
            files.recipes.append(Release(self._item["name"], self._item.get("namespace") or "", contents, listed))

    def _check(self) -> None:
        _check_keys(self._item, ("name", "namespace", "values"), self._path, self._findings)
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


def _check_keys(value: Any, known: tuple[str, ...], path: FieldPath, findings: Findings) -> None:
    for key in value if isinstance(value, dict) else ():
        if key not in known:
            guess = nearest(key, known, 0.6)
            findings.error(
                (*path, key), "unknown field", f'Did you mean "{guess}"?' if guess else f"Use {either(known)}."
            )
            findings.silence((*path, guess))
