"""Runs raysync in children of a process that has imported it, since imports would be most of a sweep's cost."""

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.cli import ROOT, Result

_PRELOADED = (
    "raysync.operations.apply",
    "raysync.cli.plan_file",
    "raysync.cli.plan_output",
    "raysync.cli.progress",
    "raysync.source.reading",
    "kubernetes.config",
    "deepdiff",
)


class Forker:
    """Runs one command at a time. `wrapper` is a command that ends by executing its further arguments."""

    def __init__(self, directory, wrapper=()):
        self._directory, self._child = directory, None
        env = {key: value for key, value in os.environ.items() if not key.startswith(("RAYSYNC_", "KUBERNETES_"))}
        self.process = subprocess.Popen(
            [*wrapper, sys.executable, "-m", "tests.integration.faults.forking"],
            cwd=ROOT,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def start(self, words, env):
        order = [list(map(str, words)), {key: str(value) for key, value in env.items()}, str(self._directory)]
        print(json.dumps(order), file=self.process.stdin, flush=True)
        self._child = int(self.process.stdout.readline())

    def wait(self):
        code, self._child = int(self.process.stdout.readline()), None
        result = Result(code, (self._directory / "out").read_text(), self.err)
        assert "Traceback" not in result.err, result.err
        return result

    def run(self, words, env):
        self.start(words, env)
        return self.wait()

    @property
    def err(self):
        return (self._directory / "err").read_text()

    def kill(self):
        if self._child:
            with suppress(ProcessLookupError):
                os.kill(self._child, signal.SIGKILL)

    def close(self):
        self.kill()
        self.process.communicate()


def _serve():
    from raysync.cli import main

    for name in _PRELOADED:
        importlib.import_module(name)
    # Or each child would copy every page, to collect garbage in it.
    gc.freeze()
    for line in sys.stdin:
        words, env, directory = json.loads(line)
        with Path(directory, "out").open("w") as out, Path(directory, "err").open("w") as err:
            if not (child := os.fork()):
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(out.fileno(), 1)
                os.dup2(err.fileno(), 2)
                os.environ.update(env)
                sys.argv[1:] = words
                main()
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
