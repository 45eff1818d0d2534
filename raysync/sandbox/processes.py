"""Child processes and a private directory, neither of which outlives this process."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from raysync.problems import Failure
from raysync.text import one_line

# Each line on its input lists the live children. The input ends when this process does, even by SIGKILL.
# PR_SET_PDEATHSIG would not do: it follows the thread that forked, and removes no directory.
_WATCHDOG = 'while read -r line; do pids=$line; done; [ -z "$pids" ] || kill -9 $pids; rm -rf "$1" || rm -rf "$1"'


class Processes:
    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="raysync-sandbox-"))
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "raysync-sandbox-watchdog", self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def start(
        self, program: Path, arguments: Sequence[str], name: str = "", env: Mapping[str, str] | None = None
    ) -> None:
        name = name or program.name
        with self._log(name).open("ab") as log:
            try:
                self._children[name] = subprocess.Popen(
                    [program, *arguments],
                    cwd=self.directory,
                    # No KUBECONFIG, ETCD_* or proxy setting of the user's may reach the control plane.
                    # GOGC only trades its memory for CPU time.
                    env=env or {"HOME": str(self.directory), "PATH": os.defpath, "GOGC": os.environ.get("GOGC", "")},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise Failure(
                    f"cannot run {program}: {error.strerror}", "Delete its directory, or set RAYSYNC_CACHE_DIR."
                ) from error
        self._tell_watchdog()

    def kill(self, name: str) -> None:
        # There is no state worth a graceful stop, which takes the API server up to a minute.
        child = self._children[name]
        child.kill()
        del self._children[name]
        self._tell_watchdog()
        child.wait()

    def check(self) -> None:
        for name, child in list(self._children.items()):
            if child.poll() is not None:
                del self._children[name]
                self._tell_watchdog()
                raise Failure(f"the sandbox's {name} exited with status {child.returncode}: {self.last_words(name)}")

    def last_words(self, name: str) -> str:
        lines = self._log(name).read_text(errors="replace").strip().splitlines()
        return one_line(lines[-1], 400) if lines else "it logged nothing"

    def close(self) -> None:
        for name in reversed(list(self._children)):
            self.kill(name)
        self._watchdog.communicate()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _log(self, name: str) -> Path:
        return self.directory / f"{name}.log"

    def _tell_watchdog(self) -> None:
        assert self._watchdog.stdin
        with suppress(BrokenPipeError):
            self._watchdog.stdin.write(" ".join(str(child.pid) for child in self._children.values()).encode() + b"\n")
