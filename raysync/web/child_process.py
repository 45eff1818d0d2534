"""Keeps a function running in a process of its own, at a lower priority, so that it cannot delay sync.

The child reads one line from a pipe, and ends when the pipe does. The kernel closes that however the parent ends.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from raysync.backoff import Backoff

log = logging.getLogger(__name__)

_NICENESS = 10
_RESTARTS = Backoff(first=1.0, longest=60.0)
# A child that has run for this long is started again as if for the first time.
_STEADY_SECONDS = 60.0
_GRACE_SECONDS = 3.0
_LOOK_SECONDS = 0.2
# These hold Git's and the charts' credentials, the webhook's secret and the receivers' URLs.
_WITHHELD_VARIABLES = ("RAYSYNC_", "GIT_")


class ChildProcess:
    """Runs `main` of `module`, which is handed `request` on standard input and inherits `descriptors`."""

    def __init__(self, module: str, request: bytes, descriptors: Sequence[int], restarts: Backoff = _RESTARTS) -> None:
        # It must load the same code as this process, and none from the working directory, which may be a checkout.
        program = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main; main()"
        self._command = [sys.executable, "-P", "-c", program, *sys.path]
        self._request, self._descriptors, self._restarts = request, descriptors, restarts
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_running, name="web-process", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _keep_running(self) -> None:
        failures = 0
        while not self._closing.is_set():
            began_at = time.monotonic()
            try:
                ending = _ending_of(self._run_once())
            except OSError as error:
                ending = f"could not start ({error.strerror})"
            if self._closing.is_set():
                return
            failures = 1 if time.monotonic() - began_at > _STEADY_SECONDS else failures + 1
            pause = self._restarts.pause(failures)
            log.warning("the web view's process %s, and starts again in %.1fs", ending, pause)
            self._closing.wait(pause)

    def _run_once(self) -> int:
        child = subprocess.Popen(
            self._command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD_VARIABLES)},
            pass_fds=self._descriptors,
            # Ctrl-C is for sync. A new session would do too, but Linux weighs priorities only within one.
            process_group=0,
        )
        assert child.stdin
        with child.stdin:
            _put_last(child.pid)
            with suppress(BrokenPipeError):
                child.stdin.write(self._request + b"\n")
            while child.poll() is None and not self._closing.is_set():
                self._closing.wait(_LOOK_SECONDS)
        try:
            return child.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            return child.wait()


def read_request() -> bytes:
    """For the child. From now on it exits as soon as its parent closes the pipe or dies, whatever it is doing."""
    request = sys.stdin.buffer.readline()

    def exit_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    if not request:
        os._exit(0)
    threading.Thread(target=exit_with_parent, name="parent-watch", daemon=True).start()
    return request


def _put_last(pid: int) -> None:
    """Last for the CPU, and first for the kernel to kill when memory runs out. A sandbox may allow neither."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def _ending_of(code: int) -> str:
    return f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
