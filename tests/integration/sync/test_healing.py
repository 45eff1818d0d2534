"""Nothing that goes wrong with a change, or with another cluster, stops sync from replacing a lost pod."""

import time

import pytest

from tests.support.manifests import cluster, group, head
from tests.support.proxy import Reply, Stall
from tests.support.sync import logged, replaced, some_time_passes
from tests.support.waiting import eventually

UNSCHEDULED = {"schedulerName": "nobody"}
# Losing the Lease under the load of a burst would end the burst too.
PATIENT = ("--lease-duration", "30s", "--renew-deadline", "20s")


def pod_creates(proxy):
    return [each for each in proxy.writes() if (each.method, each.resource) == ("POST", "pods")]


def slow_creates(request):
    is_create = (request.method, request.resource) == ("POST", "pods") and "dryRun" not in request.query
    return Stall(0.2) if is_create else None


@pytest.mark.parametrize(
    ("refused", "edit", "said"),
    [
        ("services", {"headServiceAnnotations": {"team": "ml"}}, "failed, and will be retried"),
        ("services", {"head": head() | {"serviceType": "NodePort"}}, "blocked"),
        ("secrets", {"head": head() | {"serviceType": "NodePort"}}, "failed, and will be retried"),
    ],
    ids=["service", "recreated service", "record"],
)
def test_a_change_that_is_refused_leaves_the_cluster_healing_as_it_was(app, sync, proxy, refused, edit, said):
    sync.push(cluster(group()))
    replica = sync.start()
    app.wait_ready(3)
    some_time_passes(proxy)
    names = set(app.uids())

    proxy.intercept = lambda request: Reply(403) if request.method != "GET" and request.resource == refused else None
    sync.push(cluster(group(memory="2Gi"), **edit))
    logged(replica, said)
    replaced(app, min(app.uids("workers")))
    replaced(app, "ray-head")
    assert {name.rpartition("-")[0] for name in app.uids()} == {name.rpartition("-")[0] for name in names}


def test_a_change_that_cannot_be_planned_leaves_the_cluster_healing(app, sync, proxy):
    sync.push(cluster(group()))
    replica = sync.start()
    app.wait_ready(3)

    proxy.intercept = lambda request: Reply(503) if "dryRun" in request.query else None
    sync.push(cluster(group(memory="2Gi")))
    logged(replica, "Service Unavailable")
    replaced(app, min(app.uids("workers")))


def test_a_newer_commit_cancels_the_steps_of_the_one_before(app, sync, proxy):
    sync.push(cluster(group(replicas=1, **UNSCHEDULED)))
    sync.start(*PATIENT)
    eventually(lambda: app.pods("workers"))

    proxy.intercept = slow_creates
    sync.push(cluster(group(replicas=2500, **UNSCHEDULED)))
    eventually(lambda: len(pod_creates(proxy)) > 20)
    sync.push(cluster(group(replicas=1, **UNSCHEDULED)))
    eventually(lambda: len(app.pods("workers")) == 1 and any(each.method == "DELETE" for each in proxy.writes()), 60)
    assert len(pod_creates(proxy)) < 800


def test_lost_workers_are_replaced_ahead_of_another_clusters_burst(app, sync, proxy):
    small = cluster(group("few", 4), name="small")
    sync.push(small)
    sync.start(*PATIENT)
    app.wait_ready(5)

    proxy.intercept = slow_creates
    sync.push(small, cluster(group(replicas=2500, **UNSCHEDULED), name="large"))
    eventually(lambda: len(pod_creates(proxy)) > 40)
    selected = f"/api/v1/namespaces/{app.namespace}/pods?labelSelector=ray.io/group%3Dfew"
    app.kube.request("DELETE", selected, {"gracePeriodSeconds": 0})
    proxy.clear()
    eventually(lambda: len(app.pods("few")) == 4, 90)
    healing = [turn for turn, each in enumerate(pod_creates(proxy)) if "few" in each.body["metadata"]["name"]]
    assert max(healing) < 150


def test_silent_dashboards_hold_up_no_healing(app, sync, proxy):
    def fleet(memory):
        return [cluster(group(f"of-{name}", 2, memory=memory), name=name) for name in ("a", "b", "c", "d")]

    def hang(request):
        if "/proxy/" in request.path:
            asked.append(time.monotonic())
            return Stall()
        return None

    asked = []
    sync.push(*fleet("1Gi"), other := cluster(group(), name="other"))
    sync.start("--concurrency", "2")
    app.wait_ready(15)

    proxy.intercept = hang
    sync.push(*fleet("2Gi"), other)
    eventually(lambda: len(asked) == 2)
    replaced(app, min(app.uids("workers")))
    replaced(app, min(app.uids("of-a")))
    # A further question means that one of the first has timed out.
    assert len(asked) == 2
