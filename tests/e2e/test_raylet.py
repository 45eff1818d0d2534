"""Each answer that a look or a drain can get, from real Ray with token auth."""

import json
from contextlib import closing

import pytest

from raysync.kube.client import Client
from raysync.kube.exec import ExecFailed, ExecResult, ExecUnavailable, exec_in_pod
from raysync.ray.raylet import drain_raylet, look_at_raylet
from raysync.spec.model import Key
from raysync.state.drain import DrainAnswer, DrainKind, RayletState
from raysync.state.pod import pod_from
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

DRIVER = """
import os, time, ray
ray.init()
open("/tmp/attached", "w").close()
while not os.path.exists("/tmp/detach"):
    time.sleep(0.1)
"""

TASK = """
import os, time, ray
ray.init()
@ray.remote(max_retries=0)
def work():
    open("/tmp/working", "w").close()
    while not os.path.exists("/tmp/finish"):
        time.sleep(0.1)
ray.get(work.remote())
open("/tmp/finished", "w").close()
"""


class Inside:
    def __init__(self, client, raw):
        self.client, self.pod = client, pod_from(raw)

    def run(self, *argv, timeout=20):
        key = Key(self.pod.cluster.namespace, self.pod.name)
        return exec_in_pod(self.client, key, self.pod.ray_container, argv, timeout=timeout)

    def start(self, code):
        self.run("sh", "-c", 'python -c "$0" >/tmp/log 2>&1 &', code)

    def wait_for(self, path):
        eventually(lambda: self.run("test", "-e", path).code == 0, 120)

    def look(self):
        return look_at_raylet(self.client, self.pod)

    def look_until(self, state):
        return eventually(lambda: (found := self.look()).state is state and found, 120)

    def drain(self, node_id, kind):
        return drain_raylet(self.client, self.pod, node_id, kind, lambda: 10.0)


@pytest.fixture
def pods(real):
    """The head, and one worker that shares its processes with a sidecar."""
    manifest = real.example("hello")
    manifest["spec"]["authOptions"] = {"mode": "token"}
    [workers] = manifest["spec"]["workerGroupSpecs"]
    workers |= {"replicas": 1, "minReplicas": 1, "rayStartParams": {"num-cpus": "1"}}
    for group in (manifest["spec"]["headGroupSpec"], workers):
        group["template"]["spec"]["containers"][0]["resources"]["requests"] = {"cpu": "50m", "memory": "256Mi"}
    spec = workers["template"]["spec"]
    spec["shareProcessNamespace"] = True
    spec["containers"].append({"name": "sidecar", "image": real.image, "command": ["sleep", "3600"]})
    real.commit(manifest)
    real.apply()
    listed = json.loads(real.kubectl("get", "pods", "-o", "json"))["items"]
    with closing(Client.connect(real.kubeconfig)) as client:
        yield sorted((Inside(client, raw) for raw in listed), key=lambda each: not each.pod.is_head)


def test_a_worker_leaves_only_when_it_has_no_work_and_no_driver(pods):
    head, worker = pods
    assert worker.run("sh", "-c", 'echo "$0"; echo b >&2; exit 3', "a $(b)") == ExecResult(3, "a $(b)\n", "b\n")
    with pytest.raises(ExecUnavailable, match="has no `/bin/missing`"):
        worker.run("/bin/missing")
    with pytest.raises(ExecFailed, match="did not end within 2 s"):
        worker.run("sleep", "5", timeout=2)

    ray_start = worker.run("ps", "-o", "ppid=", "-C", "raylet").stdout.strip()
    first = worker.look()
    assert first.state is RayletState.RUNNING
    assert worker.drain("0" * 56, DrainKind.IF_IDLE).answer is DrainAnswer.FAILED

    worker.start(DRIVER)
    worker.wait_for("/tmp/attached")
    for kind in DrainKind:
        reply = worker.drain(first.node_id, kind)
        assert (reply.answer, "a driver" in reply.reason) == (DrainAnswer.REFUSED, True)
    driver = ("pgrep", "-f", "/tmp/detach")
    assert worker.run(*driver).code == 0
    worker.run("touch", "/tmp/detach")
    # A driver that is still exiting would be the reason for the next refusal.
    eventually(lambda: worker.run(*driver).code == 1, 120)

    head.start(TASK)
    worker.wait_for("/tmp/working")
    reply = worker.drain(first.node_id, DrainKind.IF_IDLE)
    assert (reply.answer, "not accepted" in reply.reason) == (DrainAnswer.REFUSED, True)
    assert worker.drain(first.node_id, DrainKind.CORDON).answer is DrainAnswer.ACCEPTED
    assert worker.look().node_id == first.node_id
    worker.run("touch", "/tmp/finish")
    left = worker.look_until(RayletState.ABSENT)
    assert left.run_id == first.run_id
    assert left.run_seconds > first.run_seconds
    head.wait_for("/tmp/finished")

    # As the liveness probe would in time, this restarts the container.
    worker.run("kill", "-KILL", ray_start)
    second = worker.look_until(RayletState.RUNNING)
    assert second.run_id != first.run_id
    assert second.node_id != first.node_id
    assert second.run_seconds < left.run_seconds

    eventually(lambda: worker.run("sh", "-c", "wget -qO- localhost:52365/api/local_raylet_healthz").code == 0, 60)
    assert worker.drain(second.node_id, DrainKind.IF_IDLE).answer is DrainAnswer.ACCEPTED
    assert worker.look().state is RayletState.ABSENT
