"""What `status` and `approve` say of busy workers that have to go."""

import pytest

from tests.support.health import only
from tests.support.manifests import cluster, group, head
from tests.support.proxy import Reply

FORBIDDEN = Reply(403, {"kind": "Status", "reason": "Forbidden", "message": 'User "reader" cannot get that'})


@pytest.fixture
def held(app, ray):
    """A job has an actor in each of two groups, and a roll of one is held. The name of that group's worker."""
    app.up(cluster(group("rolls", 1), group("stays", 1)))
    (rolling,), (staying,) = app.uids("rolls"), app.uids("stays")
    ray.jobs, ray.actors = ["training"], {rolling: "Trainer", staying: "Server"}
    app.write(cluster(group("rolls", 1, memory="2Gi"), group("stays", 1))).apply("--timeout", "1s", expect=None)
    return rolling


def test_status_names_a_held_worker_and_writes_nothing(raysync, held, ray, proxy):
    methods = set()
    proxy.intercept = lambda request: methods.add(request.method) or ray(request)
    (worker,) = only(raysync)["leaving"]
    assert (worker["pod"], worker["state"], worker["work"]) == (held, "held", ["actor Trainer"])
    assert f"leaving: {held} is held: actor Trainer" in raysync("status").out
    assert methods == {"GET"}


def test_approving_busy_workers_shows_only_the_work_on_the_pods_that_go(raysync, held):
    shown = raysync("approve", "ray", "--yes").out
    assert f"at stake on {held}: actor Trainer" in shown
    assert [each for each in ("training", "Server") if each in shown] == []


@pytest.mark.parametrize("change", [{"head": head(memory="2Gi")}, {"suspend": True}], ids=["new-head", "suspend"])
def test_approving_the_end_of_the_head_shows_every_job(app, raysync, ray, change):
    app.up(cluster(group(replicas=0)))
    ray.jobs = ["training"]
    app.write(cluster(group(replicas=0), **change)).apply("--timeout", "1s", expect=None)
    assert "at stake: 1 running job (training" in raysync("approve", "ray", "--yes").out


def test_where_unknown_work_holds_approve_counts_it_as_at_stake(app, raysync, ray):
    holds = {"raysync.dev/unknown-work": "hold"}
    app.up(cluster(group(replicas=1), annotations=holds))
    (worker,) = app.uids("workers")
    ray.failure = FORBIDDEN
    app.write(cluster(group(replicas=0), annotations=holds)).apply("--timeout", "1s", expect=None)
    assert f"at stake on {worker}: whatever may be running" in raysync("approve", "ray", "--yes").out


def test_status_says_what_a_node_drain_waits_for_if_it_may_list_nodes(app, raysync, ray, kube, proxy):
    app.up(cluster(group(replicas=1), annotations={"raysync.dev/protect-work": "true"}))
    (worker,) = app.pods("workers")
    name, node = worker["metadata"]["name"], worker["spec"]["nodeName"]
    ray.actors = {name: "Trainer"}
    kube.patch("nodes", node, None, {"spec": {"unschedulable": True}})
    try:
        assert f"{name} on the cordoned node {node} is held: actor Trainer" in raysync("status").out
        proxy.intercept = lambda request: FORBIDDEN if request.resource == "nodes" else ray(request)
        assert "no permission to read Nodes" in raysync("status").out
    finally:
        kube.patch("nodes", node, None, {"spec": {"unschedulable": None}})
