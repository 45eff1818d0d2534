"""Real Ray, kept by a sync that follows a Git URL."""

import pytest

from tests.support.cli import Raysync
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

COUNT_CPUS = """
import ray
ray.init(log_to_driver=False)
print(int(ray.cluster_resources().get("CPU", 0)))
"""


def ready_pods(real):
    columns = "custom-columns=:.metadata.uid,:.status.containerStatuses[0].ready"
    rows = map(str.split, real.kubectl("get", "pods", "--no-headers", "-o", columns).splitlines())
    return {uid for uid, ready in rows if ready == "true"}


def test_a_pushed_commit_scales_a_running_cluster(real, tmp_path_factory):
    manifest = real.example("hello")
    workers = manifest["spec"]["workerGroupSpecs"][0]

    def scale(replicas):
        workers["replicas"] = replicas
        real.commit(manifest)
        eventually(lambda: len(ready_pods(real)) == replicas + 1, timeout=180)
        eventually(lambda: real.python("hello-head", COUNT_CPUS) == str(replicas), timeout=120)
        return ready_pods(real)

    raysync = Raysync(real.kubeconfig, tmp_path_factory.mktemp("raysync"))
    flags = ["-n", real.namespace, "--driver", real.driver, "--interval=1s", "--listen=127.0.0.1:0"]
    raysync.start("sync", real.repository.as_uri(), flags)
    try:
        small = scale(1)
        large = scale(2)
        assert small < large
        assert scale(1) < large
    finally:
        raysync.close()
