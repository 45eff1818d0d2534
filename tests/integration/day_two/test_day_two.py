"""`restart`, `scale`, `pause` and adoption by approval, with no source, beside sync and without it."""

from tests.support.manifests import cluster, group
from tests.support.sync import logged
from tests.support.waiting import eventually


def requests(app):
    return app.kube.list("secrets", app.namespace, "raysync.dev/requests")


def history(app):
    return app.kube.get("configmaps", "raysync.default.history", app.namespace)["data"]["history.json"]


def test_with_no_sync_the_command_restarts_and_scales_by_itself(app, raysync):
    before = app.up(cluster(group(fields={"maxReplicas": 4})))
    assert "Pass --replace-head" in raysync("restart", "ray", "--group", "head", expect=1).err
    scale = ["scale", "ray", "--group", "workers", "--for", "2h", "--replicas"]
    assert "raise maxReplicas in Git" in raysync(*scale, "5", expect=1).err
    assert not requests(app)

    assert "a restart was asked for" in raysync("restart", "ray").out
    app.wait_ready(3)
    assert set(before.values()) & set(app.uids().values()) == {before["ray-head"]}

    raysync(*scale, "3")
    app.wait_ready(4)
    planned = app.plan("--detailed-exitcode").out
    assert "group workers scaled to 3 replicas until" in planned and "(asked by " in planned
    assert "group workers scaled to 3 replicas until" in raysync("status", "ray", "--check").out
    raysync("scale", "ray", "--clear")
    eventually(lambda: len(app.pods("workers")) == 2)
    assert "a restart of group workers, 2 pods" in history(app)


def test_sync_adopts_one_cluster_on_approval_and_ends_an_override_and_a_pause_by_itself(app, sync, raysync):
    before = app.up(cluster(group()), cluster(group(), name="other"), flags=["--app", "old"])
    sync.push(cluster(group()), cluster(group(), name="other"))
    replica = sync.start()
    eventually(lambda: len(requests(app)) == 2)
    shown = raysync("approve", "ray", "--yes").out
    assert "waits for consent to be adopted" in shown and "group workers: 2 pods kept" in shown
    eventually(lambda: len(requests(app)) == 1)
    owners = {(pod["metadata"]["labels"]["ray.io/cluster"], owner_of(pod)) for pod in app.pods()}
    assert owners == {("ray", "default"), ("other", "old")}
    sync.push(cluster(group()))
    eventually(lambda: not requests(app))
    assert app.uids() == before

    assert "Sync carries it out" in raysync("scale", "ray", "--group", "workers", "--replicas", "3", "--for", "4s").out
    logged(replica, "scaled to 3 replicas")
    raysync("pause", "ray", "--for", "3s", "--reason", "disk swap")
    eventually(lambda: not requests(app))
    assert "raysync.dev/paused" not in app.record()["metadata"].get("annotations", {})
    eventually(lambda: len(app.pods("workers")) == 4)
    assert "disk swap" in history(app)


def owner_of(body):
    return body["metadata"]["labels"]["raysync.dev/app"]


def test_the_approval_of_one_request_does_not_pass_for_the_next(app, raysync, ray):
    before = app.up(cluster(group(replicas=1), group("other", 1)))
    ray.actors = dict.fromkeys([*app.uids("workers"), *app.uids("other")], "Trainer")
    raysync("restart", "ray", "--group", "workers", "--timeout", "0.1s", expect=1)
    raysync("approve", "ray", "--yes")
    scale = ["scale", "ray", "--group", "other", "--replicas", "0", "--for", "1h", "--timeout", "0.1s"]
    assert "approval is withdrawn" in raysync(*scale, expect=1).err
    assert app.uids() == before
