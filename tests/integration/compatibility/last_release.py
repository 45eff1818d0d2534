"""Installs the last release from this repository's history, and runs it."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import ROOT, Raysync

COMMIT, VERSION = "d23f5623b4c16269b2760a38f82c72c1213c1d29", "0.1.0"
# Its other dependencies are also this release's.
DROPPED_DEPENDENCIES = ["orjson>=3.9"]


class LastRelease(Raysync):
    def __init__(self, installed, kubeconfig, directory):
        super().__init__(kubeconfig, directory)
        self._installed = installed

    def start(self, *args, input=None, env=None, cwd=None):
        # `python -m` looks in the working directory first, so that must not be the checkout.
        env = {"PYTHONPATH": self._installed, **(env or {})}
        return super().start(*args, input=input, env=env, cwd=cwd or self._installed)


def install_last_release(directory):
    """Returns the folder that holds the package."""
    archive, installed = directory / "raysync.tar.gz", directory / "installed"
    if _run("git", "cat-file", "-e", f"{COMMIT}^{{commit}}").returncode:
        reason = f"this checkout lacks the commit of raysync {VERSION}; in a shallow clone, run `git fetch --unshallow`"
        pytest.skip(reason)
    pip = (sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", installed)
    for command in (
        ("git", "archive", "--prefix=raysync/", f"--output={archive}", COMMIT),
        (*pip, archive, *DROPPED_DEPENDENCIES),
    ):
        done = _run(*command)
        assert done.returncode == 0, done.stderr
    return installed


def _run(*command):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    return subprocess.run(command, cwd=ROOT, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
