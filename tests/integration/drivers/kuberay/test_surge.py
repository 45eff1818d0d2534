"""What a surge writes, and what the operator makes of that."""

import pytest

from tests.support.changing import memory_of
from tests.support.kuberay import is_write, live, named
from tests.support.manifests import cluster, group
from tests.support.operator import skip_before
from tests.support.waiting import eventually

SURGE = {"raysync.dev/max-surge": "1", "raysync.dev/max-unavailable": "0"}


def surging(memory):
    return cluster(group(fields={"maxReplicas": 2}, memory=memory), annotations=SURGE)


def workers(app):
    return live(app)["spec"]["workerGroupSpecs"][0]


def test_a_surge_is_recorded_first_raises_both_counts_and_shrinks_only_by_name(app, ray, proxy):
    skip_before((1, 4))  # Under 1.3, raysync names only the last old worker.
    app.up(surging("1Gi"))
    old, writes = set(app.uids("workers")), []

    def note_what_each_write_finds(request):
        keeps_earlier_spec = is_write(request, "secrets") and request.body.get("type") == "raysync.dev/earlier-specs"
        if is_write(request, "secrets", "rayclusters", "pods") and not keeps_earlier_spec:
            writes.append((request.resource, workers(app), set(named(app))))
        return ray(request)

    proxy.intercept = note_what_each_write_finds
    app.write(surging("2Gi")).apply("--wait")

    resources = [resource for resource, _, _ in writes]
    assert (resources[:2], "pods" in resources) == (["secrets", "rayclusters"], False)
    states = [(each["replicas"], each["maxReplicas"], names) for _, each, names in writes]
    counts = [(replicas, most) for replicas, most, _ in states]
    assert (counts[2], set(counts)) == ((3, 3), {(2, 2), (3, 3)})
    shrunk = counts.index((2, 2), 2)
    assert len((states[shrunk][2] - states[shrunk - 1][2]) & old) == 1
    assert set().union(*(names for _, _, names in states)) == old
    assert ([memory_of(pod) for pod in app.pods("workers")], named(app)) == (["2Gi"] * 2, [])
    assert (workers(app)["replicas"], workers(app)["maxReplicas"]) == (2, 2)


@pytest.mark.parametrize("operator", ["real"], indirect=True)
def test_a_scale_up_that_a_quota_refuses_can_be_reverted(app, ray, operator, kube, namespace):
    before = app.up(cluster(group()))
    ray.actors = dict.fromkeys(app.uids("workers"), "Trainer")
    with operator.paused():
        app.write(cluster(group(replicas=5))).apply()
        quota = {"metadata": {"name": "full"}, "spec": {"hard": {"pods": "3"}}}
        kube.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota}, namespace)
        kube.patch("resourcequotas", "full", namespace, {"status": quota["spec"] | {"used": {"pods": "3"}}}, "status")
    eventually(lambda: "exceeded quota" in str(live(app).get("status")))
    app.write(cluster(group())).apply()
    assert (workers(app)["replicas"], app.uids()) == (2, before)
