"""The guided run: commit the examples, plan, apply, edit, and diagnose, with the real commands."""

import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from raysync.problems import Failure
from raysync.sandbox.cluster import Sandbox
from raysync.sandbox.lifecycle import PULL_SECONDS
from raysync.sandbox.scratch import CHECKOUT, PACKAGED_EXAMPLES, Scratch

_GPU_MEMORY = re.compile(r"(groupName: gpu\b.*?\bmemory: )(\d+)Gi", re.DOTALL)


def examples_dir() -> Path:
    return PACKAGED_EXAMPLES if PACKAGED_EXAMPLES.is_dir() else CHECKOUT / "examples" / "clusters"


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
        self._scratch = Scratch(sandbox)

    def run(self) -> None:
        self._say("1. Commit the example clusters to a scratch Git repository, and see what they would create.")
        for name in ("hello.yaml", "training.yaml"):
            shutil.copyfile(examples_dir() / name, self._scratch.clusters / name)
        training = self._scratch.clusters / "training.yaml"
        training.write_text(with_slow_images(training.read_text()))
        self._scratch.commit("Add the example clusters")
        self._raysync("plan")

        self._say("2. Apply, and follow the pods until the simulated kubelet calls them ready.")
        self._raysync("apply", "--yes", "--wait")

        self._say("   The GPU workers were slow. Were they waiting for the head?")
        self._raysync("status", "training", "--timeline")

        self._say("3. Commit more memory for the GPU workers. The plan keeps every other pod.")
        training.write_text(with_more_gpu_memory(training.read_text()))
        self._scratch.commit("Give the GPU workers more memory")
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
        self._scratch.commit("Add a cluster for tuning")
        self._raysync("apply", "--yes", "--cluster", "tuning")
        self._raysync("status", "tuning")

    def _raysync(self, command: str, *options: str) -> None:
        arguments = [
            command,
            *([] if command == "status" else [self._scratch.repo.as_uri(), "--app", "demo"]),
            *options,
        ]
        self._say(f"$ raysync {' '.join(arguments)}")
        argv = self._scratch.raysync(*arguments)
        if code := subprocess.run(argv, env=self._scratch.env, stdin=subprocess.DEVNULL).returncode:
            self._sandbox.check()
            raise Failure(f"the demo stopped, because `raysync {command}` exited with status {code}")
