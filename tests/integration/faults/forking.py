"""Runs raysync in children of a process that has imported it, since imports would be most of a sweep's cost."""

import gc
import importlib
import json
import os
import selectors
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.support.cli import ROOT, Result

_PATIENT = "--patient"
_PRELOADED = (
    "raysync.operations.apply",
    "raysync.cli.plan_file",
    "raysync.cli.plan_output",
    "raysync.cli.progress",
    "raysync.source.reading",
    "raysync.operations.rerun",
    "raysync.operations.rollback",
    "raysync.operations.sync",
    "raysync.drivers.kuberay.driver",
    "raysync.drivers.rayjob.rules",
    "raysync.drivers.rayservice.rules",
    "raysync.sync.logs",
    "deepdiff",
)


class _Server:
    """Has a process run one command at a time. The two files are unbuffered, so that `has_ended` can poll one."""

    def __init__(self, directory, orders, replies):
        self._directory, self._orders, self._replies, self._child = directory, orders, replies, None

    def start(self, words, env):
        self._send(list(map(str, words)), {key: str(value) for key, value in env.items()}, self._directory)
        self._child = int(self._replies.readline())

    def wait(self):
        code, self._child = int(self._replies.readline()), None
        result = Result(code, (self._directory / "out").read_text(), self.err)
        assert "Traceback" not in result.err, result.err
        return result

    def run(self, words, env):
        self.start(words, env)
        return self.wait()

    @property
    def has_ended(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            return bool(selector.select(0))

    @property
    def err(self):
        return (self._directory / "err").read_text()

    def kill(self):
        if self._child:
            with suppress(ProcessLookupError):
                os.kill(self._child, signal.SIGKILL)

    def close(self):
        self.kill()
        self._orders.close()
        self._replies.read()
        self._replies.close()

    def _send(self, words, env, directory):
        self._orders.write(f"{json.dumps([words, env, str(directory)])}\n".encode())


class Forker(_Server):
    """`wrapper` is a command that ends by executing its further arguments.

    With `is_patient`, commands hold the Lease for so long that it does not lapse when they are starved of CPU.
    """

    def __init__(self, directory, wrapper=(), is_patient=False):
        env = {key: value for key, value in os.environ.items() if not key.startswith(("RAYSYNC_", "KUBERNETES_"))}
        self.process = subprocess.Popen(
            [*wrapper, sys.executable, "-m", "tests.integration.faults.forking", *([_PATIENT] if is_patient else [])],
            cwd=ROOT,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        super().__init__(directory, self.process.stdin, self.process.stdout)

    def twin(self, directory):
        """It runs commands beside this one's, without importing raysync again."""
        for name in ("orders", "replies"):
            os.mkfifo(directory / name)
        self._send(None, None, directory)
        return _Server(directory, (directory / "orders").open("wb", 0), (directory / "replies").open("rb", 0))

    def close(self):
        super().close()
        self.process.wait()


def _serve():
    from raysync.__main__ import run

    for name in _PRELOADED:
        importlib.import_module(name)
    if _PATIENT in sys.argv:
        # Only sync has flags for this.
        lock = importlib.import_module("raysync.apply.lock")
        lock.Timing = partial(lock.Timing, duration=60, renew_deadline=50, retry_period=10)
    # Or each child would copy every page, to collect garbage in it.
    gc.freeze()
    for line in sys.stdin:
        words, env, directory = json.loads(line)
        if words is None:
            if not os.fork():
                os.dup2(os.open(Path(directory, "orders"), os.O_RDONLY), 0)
                os.dup2(os.open(Path(directory, "replies"), os.O_WRONLY), 1)
            continue
        with Path(directory, "out").open("w") as out, Path(directory, "err").open("w") as err:
            if not (child := os.fork()):
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(out.fileno(), 1)
                os.dup2(err.fileno(), 2)
                os.environ.update(env)
                sys.argv[1:] = words
                run()
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    # Waiting for the twins makes their CPU time count as this process's.
    with suppress(ChildProcessError):
        while True:
            os.wait()


if __name__ == "__main__":
    _serve()
