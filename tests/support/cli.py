"""Runs raysync as a user does: in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_AMBIENT = ("RAYSYNC_", "KUBERNETES_SERVICE_", "FORCE_COLOR", "PYTHONDONTWRITEBYTECODE")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Background:
    """A running raysync. `out` and `err` hold what it has printed so far."""

    def __init__(self, command, env, cwd, input, directory):
        directory.mkdir(parents=True)
        self._directory = directory
        (directory / "in").write_bytes(input if isinstance(input, bytes) else (input or "").encode())
        with open(directory / "in") as stdin, open(directory / "out", "w") as out, open(directory / "err", "w") as err:
            self.process = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=stdin, stdout=out, stderr=err, start_new_session=True
            )
        self.pid = self.process.pid

    @property
    def out(self):
        return (self._directory / "out").read_text(errors="replace")

    @property
    def err(self):
        return (self._directory / "err").read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    def send_signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait(self, expect=0, timeout=120):
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"raysync was still running after {timeout} s\n{self.out}\n{self.err}") from None
        result = Result(self.process.returncode, self.out, self.err)
        shown = f"{' '.join(self.process.args[2:])} exited with {result.code}\n{result.out}\n{result.err}"
        assert "Traceback" not in result.out + result.err, shown
        assert expect is None or result.code == expect, shown
        return result


class Raysync:
    def __init__(self, kubeconfig, directory):
        self.kubeconfig = kubeconfig
        self.cache_dir = directory / "cache"
        self._directory = directory
        self._started = []

    def __call__(self, *args, input=None, env=None, cwd=None, expect=0, timeout=120):
        return self.start(*args, input=input, env=env, cwd=cwd).wait(expect, timeout)

    def start(self, *args, input=None, env=None, cwd=None):
        """Arguments are given one by one, or as one list. A variable set to None in `env` is removed."""
        words = [str(word) for arg in args for word in (arg if isinstance(arg, list | tuple) else [arg])]
        variables = {key: value for key, value in os.environ.items() if not key.startswith(_AMBIENT)}
        variables |= {"KUBECONFIG": self.kubeconfig, "RAYSYNC_CACHE_DIR": self.cache_dir, "PYTHONPATH": ROOT}
        variables = {key: str(value) for key, value in (variables | (env or {})).items() if value is not None}
        directory = self._directory / f"run-{os.urandom(4).hex()}"
        self._started.append(
            run := Background([sys.executable, "-m", "raysync", *words], variables, cwd, input, directory)
        )
        return run

    def close(self):
        for run in self._started:
            run.kill()
        for run in self._started:
            assert "Traceback" not in run.err, run.err
