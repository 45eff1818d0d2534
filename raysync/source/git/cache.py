"""Folders for fetched repositories. Anything here may be deleted at any time, so every repair is a deletion."""

import errno
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from raysync import limits
from raysync.source.cache_folder import cache_folder
from raysync.source.git.errors import is_disk_fault, is_disk_full, is_server_fault
from raysync.source.git.process import GitError

T = TypeVar("T")

_ENTRY_NAME = re.compile(r"[0-9a-f]{32}")
_REPOSITORY = "repository.git"
# Exists while a repository is in use, so one that is found later tells of a process that was killed.
_IN_USE = "in-use"
# Git removes its lock files as it fails, so the disk that stopped it is no longer quite full.
_NEARLY_FULL_BYTES = limits.MIB


def use(key: str, work: Callable[[Path], T]) -> T:
    """Gives `work` sole use of a path that holds either nothing or what it left there for this key."""
    try:
        return _use_entry(cache_folder("git") / hashlib.sha256(os.fsencode(key)).hexdigest()[:32], work)
    except (GitError, OSError) as error:
        if not is_disk_fault(error):
            raise
    # A cache that is full, read-only or held by a frozen process must not stop a run.
    with tempfile.TemporaryDirectory(prefix="raysync-", ignore_cleanup_errors=True) as folder:
        return _work_in(Path(folder), work)


def _use_entry(entry: Path, work: Callable[[Path], T]) -> T:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with _locked(entry, limits.CACHE_WAIT_SECONDS):
            repository = entry / _REPOSITORY
            # Starting again sheds old commits, and costs less than repacking.
            if (entry / _IN_USE).exists() or len(list(repository.glob("objects/pack/*.pack"))) >= limits.CACHE_FETCHES:
                _remove(repository)
            was_empty = not repository.exists()
            try:
                return _attempt(entry, work)
            except (GitError, OSError) as error:
                if is_disk_full(error):
                    _trim(entry.parent, 0)
                elif was_empty or is_server_fault(error):
                    raise
            return _attempt(entry, work)
    finally:
        _trim(entry.parent, limits.CACHE_REPOSITORIES)


def _attempt(entry: Path, work: Callable[[Path], T]) -> T:
    (entry / _IN_USE).touch()
    try:
        return _work_in(entry, work)
    except (GitError, OSError, KeyboardInterrupt, SystemExit):
        _remove(entry / _REPOSITORY)
        raise
    finally:
        (entry / _IN_USE).unlink(missing_ok=True)


def _work_in(folder: Path, work: Callable[[Path], T]) -> T:
    try:
        return work(folder / _REPOSITORY)
    except GitError as error:
        # For some files, such as refs, git says that a write failed but not why. So the disk is asked.
        disk = os.statvfs(folder)
        if disk.f_blocks and disk.f_bavail * disk.f_frsize < _NEARLY_FULL_BYTES and not is_server_fault(error):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise


@contextmanager
def _locked(entry: Path, patience: float) -> Iterator[None]:
    """The kernel drops this lock with its process, so it is never stale."""
    deadline = time.monotonic() + patience
    while True:
        entry.mkdir(exist_ok=True)
        descriptor = os.open(entry, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if _try_lock(descriptor, entry):
                yield
                return
        finally:
            os.close(descriptor)
        if time.monotonic() >= deadline:
            raise TimeoutError("the cache is in use")
        time.sleep(0.05)


def _try_lock(descriptor: int, entry: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the folder.
        return os.path.samestat(os.fstat(descriptor), entry.stat())
    except (BlockingIOError, FileNotFoundError):
        return False


def _trim(root: Path, keep: int) -> None:
    """Keeps the most recently used entries that fit the limits, and those in use."""
    entries = []
    with suppress(OSError):
        for entry in root.iterdir():
            if _ENTRY_NAME.fullmatch(entry.name):
                with suppress(OSError):
                    entries.append((entry.stat().st_mtime_ns, _size(entry), entry))
    room = limits.CACHE_BYTES
    for _, size, entry in sorted(entries, reverse=True):
        if keep and size <= room:
            keep, room = keep - 1, room - size
            continue
        with suppress(OSError), _locked(entry, 0):
            _remove(entry)


def _size(entry: Path) -> int:
    return sum(os.lstat(os.path.join(folder, name)).st_size for folder, _, names in os.walk(entry) for name in names)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
