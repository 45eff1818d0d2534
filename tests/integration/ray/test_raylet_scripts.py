"""The scripts that run in a pod, among stand-in processes in a PID namespace of their own."""

import shutil
import subprocess

import pytest

from raysync.kube.exec import ExecResult
from raysync.ray import raylet
from raysync.spec import Key
from raysync.state.drain import DrainAnswer, DrainKind, RayletState
from raysync.state.pod import Pod

CONTAINER = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child")
POD = Pod("worker", "uid", Key("ml", "ray"), "workers", "")
# `start NAME COMMAND...` returns once the process has that name.
START = """
start() { name=$1; shift; "$@" >/dev/null 2>&1 & until [ "$(cat /proc/$!/comm)" = "$name" ]; do sleep 0.01; done; }
"""


class Container:
    """A copy of sh plays the raylet, and a script plays its Python."""

    def __init__(self, directory):
        self.directory, self.setup = directory, [START]
        self.program, self.commands = directory / "ray/core/src/ray/raylet/raylet", directory / "ray/scripts/scripts.py"
        for path in (self.program, self.commands):
            path.parent.mkdir(parents=True)
        shutil.copy("/bin/sh", self.program)
        shutil.copy("/bin/sleep", directory / "worker.io")
        self.commands.write_text("def drain_node(): ...")
        self.ray_does("")

    def ray_does(self, script):
        (self.directory / "python").write_text(f"#!/bin/sh\n{script}")
        (self.directory / "python").chmod(0o755)

    def start_raylet(self, option="--node_id=n1", runs="sleep 60", prefix=""):
        options = f"{option} --gcs-address=head:6379 '--python_worker_command={self.directory}/python worker.py'"
        self.setup.append(f"start raylet {prefix} {self.program} -c '{runs}; :' {options}")

    def run(self, _client, _key, _container, argv, **_):
        script = "\n".join([*self.setup, '"$@"'])
        done = subprocess.run([*CONTAINER, "sh", "-c", script, "sh", *argv], capture_output=True, text=True)
        return ExecResult(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def container(tmp_path, monkeypatch):
    if not shutil.which("unshare") or subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("unshare may not make a PID namespace here")
    made = Container(tmp_path)
    monkeypatch.setattr(raylet, "exec_in_pod", made.run)
    return made


def look():
    return raylet.look_at_raylet(None, POD)


def cordon(node_id="n1"):
    return raylet.drain_raylet(None, POD, node_id, DrainKind.CORDON, lambda: 10.0)


def test_a_look_finds_the_node_and_the_containers_age(container):
    container.start_raylet()
    container.setup.append("sleep 0.5")
    found = look()
    assert (found.state, found.node_id) == (RayletState.RUNNING, "n1")
    assert 0.5 <= found.run_seconds < 30


def test_a_raylet_that_has_exited_and_was_not_reaped_is_absent(container):
    container.setup.append(f"start sleep sh -c '(sleep 0.1; exec {container.program} -c :) & exec sleep 60'")
    container.setup.append("until grep -qs '(raylet) Z' /proc/[0-9]*/stat; do sleep 0.01; done")
    assert look().state is RayletState.ABSENT


def test_another_containers_raylet_is_passed_over(container):
    container.start_raylet("--node_id=theirs", prefix="unshare --mount")
    container.start_raylet()
    assert look().node_id == "n1"


@pytest.mark.parametrize(
    ("options", "reason"), [(["--node_id=n1", "--node_id=n2"], "runs 2 raylets"), (["--old"], "no --node_id")]
)
def test_a_pod_that_is_not_one_known_node_cannot_be_drained(container, options, reason):
    for option in options:
        container.start_raylet(option)
    found = look()
    assert found.state is RayletState.UNREACHABLE
    assert reason in found.reason


def test_a_ray_without_the_command_is_seen_before_any_drain(container):
    container.commands.write_text("def start(): ...")
    container.start_raylet()
    found = look()
    assert (found.state, "no `ray drain-node`" in found.reason) == (RayletState.UNREACHABLE, True)


def test_a_missing_tool_is_not_taken_for_a_missing_raylet(container):
    container.start_raylet()
    container.setup.append("PATH=/nowhere")
    found = look()
    assert (found.state, found.reason) == (RayletState.UNREACHABLE, "its Ray container has no `tr`")


def test_a_drain_uses_the_raylets_own_python_address_and_token(container):
    container.ray_does(f'echo "$RAY_AUTH_TOKEN $*" >{container.directory}/asked')
    container.start_raylet(prefix="env 'RAY_AUTH_TOKEN=open $(sesame)'")
    assert cordon().answer is DrainAnswer.ACCEPTED
    asked = (container.directory / "asked").read_text()
    assert asked.startswith("open $(sesame) -m ray.scripts.scripts drain-node --address head:6379 --node-id n1 ")
    assert "--reason DRAIN_NODE_REASON_PREEMPTION" in asked
    assert "deadline" not in asked


@pytest.mark.parametrize("node_id", ["n2", "*", "$(echo n1)"])
def test_no_other_node_is_drained(container, node_id):
    container.start_raylet()
    assert cordon(node_id).answer is DrainAnswer.FAILED


def test_a_driver_holds_the_node_and_the_raylets_own_workers_do_not(container):
    container.start_raylet(runs=f"{container.directory}/worker.io 60")
    container.setup.append("until grep -qs worker.io /proc/[0-9]*/comm; do sleep 0.01; done")
    assert cordon().answer is DrainAnswer.ACCEPTED
    container.setup.append(f"start worker.io {container.directory}/worker.io 60")
    assert cordon().answer is DrainAnswer.REFUSED


@pytest.mark.parametrize(
    ("said", "code", "answer", "reason"),
    [
        ("Error: The drain request is not accepted: busy", 1, DrainAnswer.REFUSED, "not accepted: busy"),
        ("Error: No such command 'drain-node'.", 2, DrainAnswer.UNREACHABLE, "no `ray drain-node`"),
        ("Traceback\nRpcError: token=hunter2", 1, DrainAnswer.FAILED, "failed: RpcError: token=***"),
        ("", 124, DrainAnswer.FAILED, "no answer from the head"),
    ],
)
def test_rays_failures_are_told_apart_in_one_masked_line(container, said, code, answer, reason):
    container.ray_does(f'echo "{said}" >&2; exit {code}')
    container.start_raylet()
    reply = cordon()
    assert reply.answer is answer
    assert reason in reply.reason
