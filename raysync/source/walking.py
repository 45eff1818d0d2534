"""Finds and reads the manifest files of a Tree. Whatever might hold a manifest and cannot be read is an error."""

import posixpath
from dataclasses import dataclass, field

from raysync.document import Document, Revision, Source
from raysync.problems import Failure, Problem
from raysync.source import limits
from raysync.source.parsing import parse
from raysync.source.tree import Entry, Kind, Tree, Unreadable
from raysync.text import one_line

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(slots=True)
class Files:
    """A source before parsing. Comparing two tells whether anything changed."""

    contents: list[tuple[str, bytes]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def parsed(self, revision: Revision) -> Source:
        documents: list[Document] = []
        problems = list(self.problems)
        for name, data in self.contents:
            found, wrong = parse(data, name)
            documents += found
            problems += wrong
        return Source(tuple(documents), tuple(problems), revision)


def collect(tree: Tree, path: str) -> Files | None:
    """The file at `path`, whatever its name, or the manifests below the folder there. None if there is neither."""
    try:
        top = tree.find(path)
    except Unreadable as error:
        raise Failure([_problem(path, error)]) from None
    return _Walk(tree).run(path, top) if top else None


class _Walk:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._files = Files()
        self._bytes = 0
        self._entries = 0

    def run(self, path: str, top: Entry) -> Files:
        # Links can form loops, or lead to one file twice.
        seen = set()
        pending = [(posixpath.normpath(path), top)]
        while pending:
            path, entry = pending.pop()
            if entry in seen:
                continue
            seen.add(entry)
            try:
                if entry.kind is Kind.FOLDER:
                    pending += reversed(self._children(path, entry))
                else:
                    self._read(path, entry)
            except Unreadable as error:
                self._files.problems.append(_problem(path, error))
        return self._files

    def _children(self, path: str, folder: Entry) -> list[tuple[str, Entry]]:
        names = sorted(self._tree.names(folder))
        self._entries += len(names)
        if self._entries > limits.SOURCE_ENTRIES:
            raise Failure(f"the source has more than {limits.SOURCE_ENTRIES:,} files", "Narrow it with --path.")
        children = []
        for name in names:
            is_manifest = name.lower().endswith(_SUFFIXES)
            # Emacs marks a file that is being edited with a dangling link, .#NAME.
            if name.startswith(".#") or (name.startswith(".") and not is_manifest):
                continue
            child = name if path == "." else posixpath.join(path, name)
            try:
                entry = self._tree.find(name, folder)
                if entry is None:
                    raise Unreadable("vanished while its folder was being read", "Try again.")
                if entry.kind is Kind.SPECIAL and is_manifest:
                    raise Unreadable("is not a regular file", "Remove it, or give it as the source itself.")
            except Unreadable as error:
                self._files.problems.append(_problem(child, error))
                continue
            if not name.startswith(".") if entry.kind is Kind.FOLDER else is_manifest:
                children.append((child, entry))
        return children

    def _read(self, path: str, file: Entry) -> None:
        # The extra byte lets the parser see that the file is too large.
        data = self._tree.read(file, limits.FILE_BYTES + 1)
        self._bytes += len(data)
        if self._bytes > limits.SOURCE_BYTES:
            cause = f"the source has more than {limits.SOURCE_BYTES // limits.MIB} MiB of YAML and JSON"
            raise Failure(cause, "Narrow it with --path.")
        self._files.contents.append((one_line(path), data))


def _problem(path: str, error: Unreadable) -> Problem:
    return Problem(error.cause, error.remedy, one_line(path))
