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
