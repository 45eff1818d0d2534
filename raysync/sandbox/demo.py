"""The guided run: commit the examples, plan, apply, edit, and diagnose, with the real commands."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from raysync.problems import Failure
from raysync.sandbox.cluster import Sandbox
from raysync.sandbox.lifecycle import PULL_SECONDS
from raysync.text import one_line

_CHECKOUT = Path(__file__).parents[2]
_PACKAGED_EXAMPLES = Path(__file__).with_name("examples")
_GPU_MEMORY = re.compile(r"(groupName: gpu\b.*?\bmemory: )(\d+)Gi", re.DOTALL)


def check_git() -> None:
    if not shutil.which("git"):
        raise Failure("the demo needs git, which is not on the PATH", "Install it and try again.")


def examples_dir() -> Path:
    return _PACKAGED_EXAMPLES if _PACKAGED_EXAMPLES.is_dir() else _CHECKOUT / "examples" / "clusters"


def with_more_gpu_memory(manifest: str) -> str:
    return _GPU_MEMORY.sub(lambda found: f"{found[1]}{int(found[2]) + 16}Gi", manifest, count=1)


def with_slow_images(manifest: str) -> str:
    """The simulated kubelet takes as long to pull an image as this annotation says."""
    for section, seconds in (("headGroupSpec:", 2), ("groupName: gpu", 7)):
        note = f'metadata: {{annotations: {{{PULL_SECONDS}: "{seconds}"}}}}'
        manifest = re.sub(rf"({section}.*?\n( +)template:\n)", rf"\1\2  {note}\n", manifest, count=1, flags=re.DOTALL)
    return manifest


class Demo:
    def __init__(self, sandbox: Sandbox, say: Callable[[str], None]) -> None:
        self._sandbox = sandbox
        self._say = say
        # Inside the sandbox's directory, it is removed however this process ends.
        self._repo = sandbox.directory / "infra"
        self._env = _environment(sandbox.directory)

    def run(self) -> None:
        self._say("1. Commit the example clusters to a scratch Git repository, and see what they would create.")
        (self._repo / "clusters").mkdir(parents=True)
        for name in ("hello.yaml", "training.yaml"):
            shutil.copyfile(examples_dir() / name, self._repo / "clusters" / name)
        training = self._repo / "clusters" / "training.yaml"
        training.write_text(with_slow_images(training.read_text()))
        self._git("init", "--quiet")
        self._commit("Add the example clusters")
        self._raysync("plan")

        self._say("2. Apply, and follow the pods until the simulated kubelet calls them ready.")
        self._raysync("apply", "--yes", "--wait")

        self._say("   The GPU workers were slow. Were they waiting for the head?")
        self._raysync("status", "training", "--timeline")

        self._say("3. Commit more memory for the GPU workers. The plan keeps every other pod.")
        training.write_text(with_more_gpu_memory(training.read_text()))
        self._commit("Give the GPU workers more memory")
        self._raysync("plan")

        self._say(
            "4. Commit a cluster that asks for a node pool which does not exist. Apply it, and ask what is wrong."
        )
        typo = (
            (examples_dir() / training.name)
            .read_text()
            .replace("name: training", "name: tuning")
            .replace("pool: gpu", "pool: a100")
        )
        training.with_name("tuning.yaml").write_text(typo)
        self._commit("Add a cluster for tuning")
        self._raysync("apply", "--yes", "--cluster", "tuning")
        self._raysync("status", "tuning")

    def _commit(self, message: str) -> None:
        self._git("add", "--all")
        self._git("-c", "user.name=raysync demo", "-c", "user.email=demo@example.com", "commit", "-qm", message)

    def _git(self, *arguments: str) -> None:
        done = subprocess.run(["git", *arguments], cwd=self._repo, env=self._env, capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"git failed in the demo's scratch repository: {one_line(done.stderr, 300)}")

    def _raysync(self, command: str, *options: str) -> None:
        arguments = [command, *([] if command == "status" else [self._repo.as_uri(), "--app", "demo"]), *options]
        self._say(f"$ raysync {' '.join(arguments)}")
        # -P keeps whatever is in the working directory off the import path.
        argv = [sys.executable, "-P", "-m", "raysync", *arguments, "--kubeconfig", str(self._sandbox.kubeconfig)]
        if code := subprocess.run(argv, env=self._env, stdin=subprocess.DEVNULL).returncode:
            self._sandbox.check()
            raise Failure(f"the demo stopped, because `raysync {command}` exited with status {code}")


def _environment(scratch: Path) -> dict[str, str]:
    """The user's options, proxies, Git hooks and signing keys are all meant for something else."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RAYSYNC_", "GIT_", "KUBECONFIG")) and not name.lower().endswith("_proxy")
    }
    env |= {"RAYSYNC_CACHE_DIR": str(scratch / "cache"), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    if not _PACKAGED_EXAMPLES.is_dir():
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_CHECKOUT), env.get("PYTHONPATH")]))
    return env
