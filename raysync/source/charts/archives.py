"""Opens a chart's .tgz files in memory and within bounds, and packs them again for Helm.

Helm is given only archives that were packed here, so it sees no file that was not checked.
"""

import gzip
import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Callable

from msgspec import Struct

from raysync import limits
from raysync.source.charts.model import ARCHIVE
from raysync.source.files.tree import Unreadable
from raysync.spec.findings import quoted

# Takes a file's path and content, and gives the content that Helm is to read.
Edit = Callable[[str, bytes], bytes]

_DEPENDENCY = re.compile(r"[^/]+(?:/charts/[^/]+)*/charts/[^/_.][^/]*\.tgz")
_PACK_AGAIN = "Make it again with `helm package` or `helm dependency build`."


class Opened(Struct, frozen=True):
    """A folder or an archive, with the archives in it opened too."""

    members: "dict[str, bytes | Opened]"

    def files(self) -> dict[str, bytes]:
        """By the path that each would have if every archive were unpacked where it lies."""
        found: dict[str, bytes] = {}
        for name, member in self.members.items():
            if isinstance(member, Opened):
                folder = posixpath.dirname(name)
                found |= {posixpath.join(folder, inner): data for inner, data in member.files().items()}
            else:
                found[name] = member
        return found

    def closed(self, edit: Edit) -> dict[str, bytes]:
        return {
            name: _packed(member.closed(edit)) if isinstance(member, Opened) else edit(name, member)
            for name, member in self.members.items()
        }


def open_archives(contents: dict[str, bytes]) -> Opened:
    """Raises Unreadable."""
    return _Opener().open(contents, 0)


class _Opener:
    def __init__(self) -> None:
        self._room = limits.CHART_UNPACKED_BYTES

    def open(self, contents: dict[str, bytes], depth: int) -> Opened:
        if depth > limits.CHART_DEPTH:
            raise Unreadable(f"its archives are nested more than {limits.CHART_DEPTH} deep", "Flatten them.")
        members: dict[str, bytes | Opened] = {}
        for name, data in contents.items():
            is_archive = (name == ARCHIVE and depth == 0) or _DEPENDENCY.fullmatch(name)
            members[name] = self.open(self._unpacked(name, data), depth + 1) if is_archive else data
        return Opened(members)

    def _unpacked(self, name: str, data: bytes) -> dict[str, bytes]:
        subject = "the archive" if name == ARCHIVE else quoted(posixpath.basename(name))
        if data.startswith(b"version https://git-lfs."):
            raise Unreadable(f"{subject} is a Git LFS pointer", "Commit it as an ordinary file.")
        try:
            with gzip.open(io.BytesIO(data)) as stream:
                tar = stream.read(self._room + 1)
            self._room -= len(tar)
            if self._room < 0:
                cause = f"its archives unpack to more than {limits.CHART_UNPACKED_BYTES // limits.MIB} MiB"
                raise Unreadable(cause, "Leave large files out of the chart.")
            return _files_in(tar, subject)
        except (OSError, EOFError, ValueError, RecursionError, zlib.error, tarfile.TarError):
            raise Unreadable(f"{subject} is damaged, or is no .tgz file", _PACK_AGAIN) from None


def _files_in(tar: bytes, subject: str) -> dict[str, bytes]:
    files = {}
    with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
        for member in archive:
            if member.isdir():
                continue
            name = posixpath.normpath(member.name.replace("\\", "/"))
            if not member.isreg() or member.issparse() or name.partition("/")[0] in ("", ".."):
                raise Unreadable(f"{subject} holds a link, a special file or a path that leaves it", _PACK_AGAIN)
            files[name] = tar[member.offset_data : member.offset_data + member.size]
    return files


def _packed(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
