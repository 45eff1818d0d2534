"""Keeps what Helm rendered between runs. Renders may hold Secrets, so only their owner can read the folder.

Anything here may be deleted at any time. A cache that cannot be used only costs a render.
"""

import gzip
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from raysync import limits
from raysync.source.cache_folder import private_cache_folder

# Helm's output, and then that of each further render which differed from it.
Outputs = tuple[bytes, ...]


def load(key: str) -> Outputs | None:
    try:
        file = private_cache_folder("renders") / key
        # The checksum of gzip tells a damaged file from a shorter render.
        outputs = _split(gzip.decompress(file.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error):
        return None
    with suppress(OSError):
        os.utime(file)
    return outputs or None


def store(key: str, outputs: Outputs) -> None:
    data = gzip.compress(b"".join(b"%d\n%b" % (len(each), each) for each in outputs), compresslevel=1)
    with suppress(OSError):
        folder = private_cache_folder("renders")
        descriptor, partial = tempfile.mkstemp(dir=folder)
        try:
            with open(descriptor, "wb") as stream:
                stream.write(data)
            os.replace(partial, folder / key)
        finally:
            Path(partial).unlink(missing_ok=True)


def trim() -> None:
    """Keeps the most recently used renders that fit the limits."""
    with suppress(OSError):
        files = [(file.stat(), file) for file in private_cache_folder("renders").iterdir()]
        files.sort(key=lambda each: each[0].st_mtime_ns, reverse=True)
        room = limits.RENDER_CACHE_BYTES
        for count, (found, file) in enumerate(files):
            room -= found.st_size
            if room < 0 or count >= limits.RENDER_CACHE_FILES:
                file.unlink(missing_ok=True)


def _split(data: bytes) -> Outputs:
    outputs = []
    while data:
        length, _, data = data.partition(b"\n")
        outputs.append(data[: int(length)])
        data = data[int(length) :]
    return tuple(outputs)
