"""Real Ray loses no work while its workers are replaced, under either driver.

RAYSYNC_E2E_ROLLS says how many changes are made under the stream. Ray 2.61 and later run with token auth.
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli import Raysync
from tests.support.kube import KubeError, is_ready
from tests.support.real_cluster import Hello
from tests.support.sync import logged
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(2400)]

ROLLS = int(os.environ.get("RAYSYNC_E2E_ROLLS", "20"))
# As Ray Data leaves it on the node of its first driver.
HOUSEKEEPING = """
import ray
ray.init(log_to_driver=False)

@ray.remote(num_cpus=0)
class _StatsActor:
    def ping(self):
        return "alive"

here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), False)
options = {"name": "datasets_stats_actor", "namespace": "_dataset_stats_actor", "lifetime": "detached"}
print(ray.get(_StatsActor.options(scheduling_strategy=here, **options).remote().ping.remote()))
"""


@pytest.fixture(params=["direct", "kuberay"])
def hello(request, real, admin, tmp_path_factory):
    real.driver = request.param
    if real.driver == "kuberay":
        request.getfixturevalue("operator")
    raysync = Raysync(real.kubeconfig, tmp_path_factory.mktemp("raysync"))
    yield Hello(real, admin, raysync)
    raysync.close()


def roll_and_scale_down(hello, scale):
    """Two of each three changes are rolls."""
    hello.up()
    hello.start_stream()
    for number in range(ROLLS):
        before = hello.workers()
        if number % 3 == 1:
            scale(1)
            assert len(hello.up() & before) == len(hello.workers()) == 1
            scale(2)
        else:
            hello.edit_workers()
            hello.real.apply()
            assert (len(hello.workers()), hello.workers() & before) == (2, set())
        assert hello.tally()["lost"] == []
    hello.end_stream()


def test_rolls_and_scale_downs_under_a_saturating_stream_lose_no_task(hello):
    roll_and_scale_down(hello, lambda replicas: hello.group.update(replicas=replicas))


@pytest.mark.parametrize("hello", ["kuberay"], indirect=True)
def test_no_task_is_lost_under_the_ray_autoscaler_either(hello):
    def bound(replicas):
        hello.group.update(minReplicas=replicas, maxReplicas=replicas, replicas=replicas)

    small = {"requests": {"cpu": "50m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    hello.spec |= {"enableInTreeAutoscaling": True, "autoscalerOptions": {"resources": small}}
    bound(2)
    roll_and_scale_down(hello, bound)


def test_workers_with_only_an_object_or_only_a_bundle_are_kept_until_the_job_ends(hello):
    before = hello.up()
    hello.submit("keep")
    eventually(lambda: hello.shell("ls /tmp").count("placed"), 120)

    hello.edit_workers()
    applying = hello.start("apply", "--yes", "--wait", "--timeout", "6m")
    eventually(lambda: re.fullmatch(r"5 MiB of objects, .*bundle.*reserved.*", ", ".join(hello.held())), 60)
    eventually(lambda: "2 held pods" in applying.err, 60)
    assert (hello.workers(), hello.cordoned(), applying.running) == (before, 0, True)

    hello.end_job()
    applying.wait(timeout=400)
    assert (len(hello.workers()), hello.workers() & before) == (2, set())


def test_killing_raysync_between_cordon_and_delete_loses_nothing(hello):
    def kill_lands_between():
        """A worker whose task ends at once can be deleted before the kill."""
        hello.real.apply()
        before = hello.workers()
        hello.edit_workers()
        killed = hello.start("apply", "--yes")
        eventually(hello.cordoned, 60)
        killed.kill()
        return hello.workers() == before and hello.cordoned()

    hello.up()
    hello.start_stream()
    eventually(kill_lands_between, 240)
    before = hello.workers()

    hello.real.apply()
    assert (len(hello.workers()), hello.workers() & before) == (2, set())
    hello.end_stream()


def test_a_roll_with_surge_never_has_fewer_joined_workers_than_wanted(hello):
    hello.annotate("max-surge", "1")
    before = hello.up()
    hello.start_stream()
    hello.edit_workers()
    hello.real.apply()
    assert (len(hello.workers()), hello.workers() & before) == (2, set())
    assert hello.end_stream()["fewest_workers"] == 2


def test_a_worker_with_only_housekeeping_actors_rolls(hello):
    hello.group["replicas"] = 1
    before = hello.up()
    assert hello.real.python(hello.pods()[0]["metadata"]["name"], HOUSEKEEPING) == "alive"
    hello.edit_workers()
    assert "asked Ray to cordon" in hello.start("apply", "--yes", "--timeout", "3m").wait(timeout=240).err
    assert (len(hello.workers()), hello.workers() & before) == (1, set())


def test_kubectl_drain_waits_for_the_work_and_then_ends(hello):
    real, admin = hello.real, hello.admin
    hello.annotate("protect-work", "true")
    # The cluster may have only this one node, so successors must be allowed on it.
    hello.group["template"]["spec"]["tolerations"] = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]
    hello.group["template"]["metadata"] = {"labels": {"drained-by": real.namespace}}
    before = hello.up()
    hello.start_stream()
    logged(hello.start("sync", "--interval=1s", "--listen=127.0.0.1:0"), "holding the Lease")
    originals = hello.pods()

    def is_evictable(pod):
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        try:
            admin.request("POST", f"/api/v1/namespaces/{real.namespace}/pods/{name}/eviction?dryRun=All", eviction)
        except KubeError as error:
            assert error.status in (404, 429), error
            return False
        # Kubernetes lets any terminating pod be evicted.
        return pod["metadata"]["uid"] in hello.workers()

    node = originals[0]["spec"]["nodeName"]
    flags = [f"--pod-selector=drained-by={real.namespace}", "--force", "--delete-emptydir-data", "--timeout=5m"]
    assert not any(map(is_evictable, originals))
    try:
        with ThreadPoolExecutor() as pool:
            draining = pool.submit(real.kubectl, "drain", node, *flags)
            eventually(lambda: draining.done() or any(map(is_evictable, originals)), 320)
            assert draining.done()
            draining.result()
        assert not {pod["metadata"]["uid"] for pod in hello.pods() if pod["spec"].get("nodeName") == node} & before
        eventually(lambda: sum(map(is_ready, hello.pods())) == 2, 120)
    finally:
        real.kubectl("uncordon", node)
    hello.end_stream()
