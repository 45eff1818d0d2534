"""Chart archives on disk. A pinned version is taken never to change, so one that is here needs no network.

A cache that cannot be read or written stops nothing.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from raysync import limits
from raysync.source.cache_folder import private_cache_folder

_DIGEST_BYTES = hashlib.sha256().digest_size


def read(key: str) -> bytes | None:
    """None also for a file that has been damaged."""
    try:
        file = _file(key)
        stored = file.read_bytes()
    except OSError:
        return None
    digest, archive = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if hashlib.sha256(archive).digest() != digest:
        return None
    with suppress(OSError):
        file.touch()
    return archive


def write(key: str, archive: bytes) -> None:
    with suppress(OSError):
        file = _file(key)
        _trim(file.parent, limits.CHART_CACHE_BYTES - len(archive))
        # Renamed when whole, as other processes may be reading.
        descriptor, partial = tempfile.mkstemp(dir=file.parent)
        try:
            with open(descriptor, "wb") as opened:
                opened.write(hashlib.sha256(archive).digest() + archive)
            os.replace(partial, file)
        finally:
            Path(partial).unlink(missing_ok=True)


def _file(key: str) -> Path:
    return private_cache_folder("charts") / hashlib.sha256(key.encode()).hexdigest()[:32]


def _trim(folder: Path, room: int) -> None:
    """Keeps the most recently used files that fit."""
    files = []
    for file in folder.iterdir():
        with suppress(OSError):
            status = file.stat()
            files.append((status.st_mtime_ns, status.st_size, file))
    for _, size, file in sorted(files, reverse=True):
        room -= size
        if room < 0:
            file.unlink(missing_ok=True)
