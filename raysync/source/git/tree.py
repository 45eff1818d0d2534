"""A commit as a Tree. Links are followed inside the commit, so nothing on this machine can be read through one.

Trees are parsed here because GitPython's parser takes every id to be 20 bytes long, and so cannot read a SHA-256
repository. Its Tree objects also read a folder whole, whatever its size.
"""

import os
import re
import stat

from raysync import limits
from raysync.source.files.tree import Entry, Kind, Unreadable
from raysync.source.git.objects import Objects
from raysync.source.git.process import GitError

_SUBMODULE_MODE = 0o160000
_LINK_BYTES = 4096


class CommitTree:
    def __init__(self, objects: Objects, commit: str) -> None:
        self._objects = objects
        self._item = re.compile(rb"([0-7]+) ([^\0/]+)\0(.{%d})" % (len(commit) // 2), re.DOTALL)
        # Paths have no leading slash, and the top is "".
        self._ids = {"": f"{commit}^{{tree}}"}
        self._modes: dict[str, dict[str, int]] = {}

    def find(self, path: str, within: Entry | None = None) -> Entry | None:
        here = within or Entry("", Kind.FOLDER)
        # The names still to go through, last first, and whether each came from a link.
        pending = [(name, False) for name in reversed(path.split("/"))]
        links = 0
        while pending:
            name, is_linked = pending.pop()
            if name in ("", "."):
                continue
            if name == "..":
                if not here.path:
                    raise _outside(links > 0)
                here = Entry(here.path.rpartition("/")[0], Kind.FOLDER)
                continue
            mode = self._listing(here.path).get(name) if here.kind is Kind.FOLDER else None
            if mode is None:
                if is_linked:
                    raise Unreadable("the link leads nowhere", "Commit its target or remove it.")
                return None
            if mode == _SUBMODULE_MODE:
                remedy = "Give its repository as a source of its own, or choose a --path without it."
                raise Unreadable("submodules are not read", remedy)
            child = _join(here.path, name)
            if not stat.S_ISLNK(mode):
                here = Entry(child, Kind.FOLDER if stat.S_ISDIR(mode) else Kind.FILE)
                continue
            if (links := links + 1) > limits.LINKS:
                raise Unreadable("the links form a loop", "Remove one of them.")
            target = os.fsdecode(self._objects.read(self._ids[child], _LINK_BYTES))
            if target.startswith("/"):
                raise _outside(by_link=True)
            pending += [(name, True) for name in reversed(target.split("/"))]
        return here

    def names(self, folder: Entry) -> list[str]:
        return list(self._listing(folder.path))

    def read(self, file: Entry, limit: int) -> bytes:
        return self._objects.read(self._ids[file.path], limit)

    def _listing(self, folder: str) -> dict[str, int]:
        if folder not in self._modes:
            data = self._objects.read(self._ids[folder], limits.FILE_BYTES + 1)
            if len(data) > limits.FILE_BYTES:
                raise Unreadable("the folder has too many files", "Split it.")
            modes, position = {}, 0
            while position < len(data):
                item = self._item.match(data, position)
                if not item or item[2] in (b".", b".."):
                    raise GitError(f"object {self._ids[folder]} is damaged")
                name, position = os.fsdecode(item[2]), item.end()
                modes[name] = int(item[1], 8) & 0o170000
                self._ids[_join(folder, name)] = item[3].hex()
            self._modes[folder] = modes
        return self._modes[folder]


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def _outside(by_link: bool) -> Unreadable:
    if by_link:
        return Unreadable("the link leads out of the repository", "Commit the file itself, or link to it relatively.")
    return Unreadable("the path leads out of the repository", "Give a path inside it.")
