"""Reads a .helmignore, so that files which Helm would pass over are not read, and need not be readable."""

from fnmatch import fnmatchcase

FILE = ".helmignore"


class HelmIgnore:
    """Helm gets the file too and has the last word, so a pattern that is in doubt matches nothing here."""

    def __init__(self, data: bytes) -> None:
        lines = [line.strip() for line in data.decode(errors="replace").splitlines()]
        # Helm does not read a ! as Git does.
        if any(line.startswith("!") for line in lines):
            lines = []
        self._patterns = [line for line in lines if line and line[0] != "#" and not set(line) & set("[\\")]

    def leaves_out(self, path: str, is_folder: bool) -> bool:
        """`path` starts at the chart's folder."""
        return any(_matches(pattern, path.split("/"), is_folder) for pattern in self._patterns)


def _matches(pattern: str, names: list[str], is_folder: bool) -> bool:
    if pattern.endswith("/") and not is_folder:
        return False
    pattern = pattern.removesuffix("/")
    if "/" not in pattern:
        return fnmatchcase(names[-1], pattern)
    parts = pattern.removeprefix("/").split("/")
    return len(parts) == len(names) and all(map(fnmatchcase, names, parts))
