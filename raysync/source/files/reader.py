"""Reads a Tree's files within a source's limits, and follows the paths that one file gives to others."""

import posixpath

from raysync import limits
from raysync.problems import Failure
from raysync.source.files.tree import Entry, Kind, Tree, Unreadable


class Reader:
    def __init__(self, tree: Tree, root: str = "") -> None:
        """`root` is the real path of the repository or, without one, of the source. A commit needs none."""
        self.tree = tree
        self._root = root
        self.ingredients: dict[Entry, bytes] = {}
        self._bytes = 0

    def read(self, file: Entry) -> bytes:
        # The extra byte lets the parser see that the file is too large.
        data = self.tree.read(file, limits.FILE_BYTES + 1)
        self.charge(len(data))
        return data

    def charge(self, size: int) -> None:
        self._bytes += size
        if self._bytes > limits.SOURCE_BYTES:
            cause = f"the source has more than {limits.SOURCE_BYTES // limits.MIB} MiB of YAML and JSON"
            raise Failure(cause, "Narrow it with --path.")

    def ingredient(self, file: Entry) -> bytes:
        """Reads a file that is part of something else, and no manifest of its own."""
        if file not in self.ingredients:
            self.ingredients[file] = self.read(file)
        return self.ingredients[file]

    def is_inside(self, entry: Entry) -> bool:
        return f"{entry.path}/".startswith(posixpath.join(self._root, ""))

    def check_inside(self, entry: Entry) -> None:
        if not self.is_inside(entry):
            remedy = "Copy it into the repository. Without Git, give a folder that holds it as the source, with --path."
            raise Unreadable("leads out of the source", remedy)

    def follow(self, folder: Entry, path: str) -> Entry:
        """What a file in `folder` means by `path`."""
        if posixpath.isabs(path) or not path.isprintable():
            raise Unreadable("is not a relative path", "Give the path from this file's folder.")
        if posixpath.normpath(posixpath.join(folder.path.lstrip("/"), path)).partition("/")[0] == "..":
            raise Unreadable("leads out of the repository", "Commit what it names, and give the path to that.")
        entry = self.tree.find(posixpath.normpath(posixpath.join(folder.path, path)))
        if entry is None:
            raise Unreadable("does not exist", "Give the path from this file's folder.")
        if entry.kind is Kind.SPECIAL:
            raise Unreadable("is not a regular file", "Name a file.")
        return entry
