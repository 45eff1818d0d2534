"""The Git repository and the raysync processes of a demo. Both keep clear of the user's own settings."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from raysync.problems import Failure
from raysync.sandbox.cluster import Sandbox
from raysync.text import one_line

CHECKOUT = Path(__file__).parents[2]
PACKAGED_EXAMPLES = Path(__file__).with_name("examples")


def check_git() -> None:
    if not shutil.which("git"):
        raise Failure("the demo needs git, which is not on the PATH", "Install it and try again.")


class Scratch:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        # Inside the sandbox's directory, it is removed however this process ends.
        self.repo = sandbox.directory / "infra"
        self.clusters = self.repo / "clusters"
        self.env = _environment(sandbox.directory)
        self.clusters.mkdir(parents=True)
        self._git("init", "--quiet")

    def commit(self, message: str) -> str:
        """Returns the new commit."""
        self._git("add", "--all")
        self._git("-c", "user.name=raysync demo", "-c", "user.email=demo@example.com", "commit", "-qm", message)
        return self._git("rev-parse", "HEAD")

    def raysync(self, *arguments: str) -> list[str]:
        """The command line that runs this raysync on the sandbox."""
        # -P keeps whatever is in the working directory off the import path.
        return [sys.executable, "-P", "-m", "raysync", *arguments, "--kubeconfig", str(self._sandbox.kubeconfig)]

    def _git(self, *arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=self.repo, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"git failed in the demo's scratch repository: {one_line(done.stderr, 300)}")
        return done.stdout.strip()


def _environment(scratch: Path) -> dict[str, str]:
    """The user's options, proxies, Git hooks and signing keys are all meant for something else."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RAYSYNC_", "GIT_", "KUBECONFIG")) and not name.lower().endswith("_proxy")
    }
    env |= {"RAYSYNC_CACHE_DIR": str(scratch / "cache"), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    if not PACKAGED_EXAMPLES.is_dir():
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(CHECKOUT), env.get("PYTHONPATH")]))
    return env
