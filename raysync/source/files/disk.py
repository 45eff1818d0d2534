"""The local file system as a Tree. Links may lead anywhere: these are the user's own files."""

import os
import stat

from raysync.source.files.tree import Entry, Kind, Unreadable


class DiskTree:
    def find(self, path: str, within: Entry | None = None) -> Entry | None:
        path = os.path.join(within.path, path) if within else path
        is_link = False
        try:
            mode = os.lstat(path).st_mode
            if is_link := stat.S_ISLNK(mode):
                mode = os.stat(path).st_mode
        except (FileNotFoundError, NotADirectoryError):
            if is_link:
                raise Unreadable("the link leads nowhere", "Restore its target or remove it.") from None
            return None
        except OSError as error:
            raise _unreadable(error) from None
        kind = Kind.FOLDER if stat.S_ISDIR(mode) else Kind.FILE if stat.S_ISREG(mode) else Kind.SPECIAL
        # The /dev/fd/N of a shell's <(...) resolves to a name that cannot be opened.
        resolve = kind is not Kind.SPECIAL and (is_link or within is None) and not path.startswith("/dev/")
        return Entry(os.path.realpath(path) if resolve else path, kind)

    def names(self, folder: Entry) -> list[str]:
        try:
            return os.listdir(folder.path)
        except OSError as error:
            raise _unreadable(error) from None

    def read(self, file: Entry, limit: int) -> bytes:
        try:
            with open(file.path, "rb") as stream:
                # Asking for `limit` bytes outright would allocate that many for every small file.
                data = stream.read(min(limit, 1 << 16))
                return data + stream.read(limit - len(data)) if len(data) == 1 << 16 else data
        except OSError as error:
            raise _unreadable(error) from None


def _unreadable(error: OSError) -> Unreadable:
    remedy = "Give this user read access." if isinstance(error, PermissionError) else "Repair or remove it."
    return Unreadable(f"cannot be read: {error.strerror}", remedy)
