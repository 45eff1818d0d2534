"""Runs kustomize or helm on a private copy of some files, with bounds on its time, memory and output."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from raysync import limits
from raysync.problems import Failure, Problem

_ERROR_BYTES = 1 << 16


class Outcome(Struct, frozen=True):
    # Negative if a signal ended the program.
    status: int
    # One byte longer than a file may be, if the program wrote too much.
    output: bytes
    errors: str

    @property
    def is_cut_short(self) -> bool:
        return len(self.output) > limits.FILE_BYTES


@contextmanager
def scratch_folder(program: str, file: str) -> Iterator[Path]:
    """A fault of the disk or the program raises Failure, which names `file`, so that a follower tries again."""
    try:
        with tempfile.TemporaryDirectory(prefix="raysync-") as scratch:
            yield Path(scratch).resolve()
    except OSError as error:
        remedy = "Check the program, and that the temporary folder has room."
        raise Failure([Problem(f"cannot run {program}: {error.strerror}", remedy, file)]) from None


def write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """No name may lead out of the folder."""
    for name, data in contents.items():
        file = folder / name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


def run_bounded(
    command: list[str], env: Mapping[str, str], seconds: float, memory: int, folder: Path | None = None
) -> Outcome:
    """`env` is the program's whole environment. Raises subprocess.TimeoutExpired, and leaves no process behind."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env, cwd=folder, start_new_session=True
        )
        try:
            _limit(process.pid, memory)
            status = process.wait(seconds)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        out.seek(0)
        err.seek(0)
        return Outcome(status, out.read(limits.FILE_BYTES + 1), err.read(_ERROR_BYTES).decode(errors="replace"))


def _limit(pid: int, memory: int) -> None:
    if sys.platform == "linux":
        for kind, most in ((resource.RLIMIT_FSIZE, limits.FILE_BYTES + 1), (resource.RLIMIT_DATA, memory)):
            with suppress(OSError, ValueError):
                resource.prlimit(pid, kind, (most, most))
