"""The real operator and the real Ray autoscaler, beside a sync."""

import pytest

from tests.support.cli import Raysync
from tests.support.kube import is_ready
from tests.support.sync import logged
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

# No node has a CPU for this actor until the autoscaler adds a worker.
START_ACTOR = """
import ray
ray.init(namespace="test", log_to_driver=False)

@ray.remote(num_cpus=1)
class Keeper:
    def ping(self):
        return "alive"

answer = ray.get(Keeper.options(name="keeper", lifetime="detached").remote().ping.remote(), timeout=240)
ray.shutdown()  # Or Ray's warning about the missing CPU may be the last line.
print(answer)
"""
PING_ACTOR = """
import ray
ray.init(namespace="test", log_to_driver=False)
print(ray.get(ray.get_actor("keeper").ping.remote(), timeout=30))
"""


def test_sync_leaves_in_place_a_worker_that_the_autoscaler_added(real, admin, operator, tmp_path_factory):
    def workers():
        return admin.uids(real.namespace, "ray.io/node-type=worker")

    def live():
        return admin.get("rayclusters", "hello", real.namespace)["spec"]["workerGroupSpecs"][0]

    real.driver = "kuberay"
    manifest = real.example("hello")
    small = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    manifest["spec"] |= {"enableInTreeAutoscaling": True, "autoscalerOptions": {"resources": small}}
    group = manifest["spec"]["workerGroupSpecs"][0]
    group |= {"replicas": 0, "maxReplicas": 1}
    real.commit(manifest)
    real.apply()
    (head,) = admin.uids(real.namespace)

    assert real.python(head, START_ACTOR) == "alive"
    eventually(lambda: all(map(is_ready, admin.pods(real.namespace))), timeout=120)
    added = workers()
    assert len(added) == live()["replicas"] == 1
    assert "No changes" in real.raysync("plan", real.repository.as_uri())

    raysync = Raysync(real.kubeconfig, tmp_path_factory.mktemp("raysync"))
    try:
        flags = ["-n", real.namespace, "--interval=1s", "--listen=127.0.0.1:0"]
        logged(raysync.start("sync", real.repository.as_uri(), flags), "holding the Lease")
        # This makes sync write the group, whose replicas are still 0 in Git.
        group["maxReplicas"] = 2
        real.commit(manifest)
        eventually(lambda: live()["maxReplicas"] == 2)
        assert real.python(head, PING_ACTOR) == "alive"
        assert (workers(), live()["replicas"]) == (added, 1)
    finally:
        raysync.close()
