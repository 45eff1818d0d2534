"""Where fetched commits and charts are kept."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    if chosen := os.environ.get("RAYSYNC_CACHE_DIR"):
        return Path(chosen).absolute() / name
    for base in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):
        if os.path.isabs(base):
            return Path(base, "raysync", name)
    raise FileNotFoundError("there is no home directory")


def private_cache_folder(name: str) -> Path:
    """Made if need be. Raises OSError if others can write there, since they would decide what is applied."""
    folder = cache_folder(name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.stat()
    if found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise PermissionError("others can write to the cache")
    if found.st_mode & 0o077:
        folder.chmod(0o700)
    return folder
