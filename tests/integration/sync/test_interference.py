"""Other writers, dead watches and late CRDs."""

import pytest

from tests.support.manifests import cluster, group
from tests.support.proxy import Reply
from tests.support.sync import fetch, logged, some_time_passes
from tests.support.waiting import eventually

READS_SETTINGS = {"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}


def settings(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data}


def deletes(proxy):
    return [each for each in proxy.writes() if (each.method, each.resource) == ("DELETE", "pods")]


def test_a_refused_companion_holds_its_roll_through_every_retry(app, sync, proxy, kube, namespace):
    sync.push(cluster(group(**READS_SETTINGS)), settings(a="1"))
    replica = sync.start()
    app.wait_ready(3)
    before = app.uids()

    def refuse_slowly(request):
        if request.method != "PATCH" or not request.path.endswith("/configmaps/settings"):
            return None
        # Something that has the cluster planned while the companion is being tried again.
        kube.patch("pods", "ray-head", namespace, {"metadata": {"annotations": {"n": str(len(proxy.requests))}}})
        some_time_passes(proxy, 1)
        return Reply(403)

    proxy.intercept = refuse_slowly
    sync.push(cluster(group(memory="2Gi", **READS_SETTINGS)), settings(a="2"))
    logged(replica, "which could not be applied")
    eventually(lambda: sum(each.resource == "configmaps" and each.status == 403 for each in proxy.requests) >= 3)
    assert app.uids() == before

    proxy.intercept = None
    eventually(lambda: len(now := app.uids("workers")) == 2 and not now.keys() & before.keys())


@pytest.mark.parametrize("broken", ["data: {a: [2]}", "\tdata: {"], ids=["invalid", "unreadable"])
def test_an_invalid_companion_holds_the_roll_that_uses_it(app, sync, proxy, broken):
    header = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
    sync.push(cluster(group(**READS_SETTINGS)), **{"settings.yaml": header + "data: {a: '1'}"})
    replica = sync.start()
    app.wait_ready(3)
    before = app.uids()

    sync.push(cluster(group(memory="2Gi", **READS_SETTINGS)), **{"settings.yaml": header + broken})
    logged(replica, "nothing is pruned")
    some_time_passes(proxy)
    assert app.uids() == before
    logged(replica, "uses the ConfigMap settings")

    sync.repo.commit({"settings.yaml": header + "data: {a: '2'}"})
    eventually(lambda: len(now := app.uids("workers")) == 2 and not now.keys() & before.keys())


def test_a_service_that_appears_while_the_cluster_is_planned_is_not_taken_over(app, sync, proxy, kube, namespace):
    theirs = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "ray-head-svc"}}
    theirs["spec"] = {"selector": {"app": "theirs"}, "ports": [{"port": 80}]}

    def appear(request):
        if "dryRun" in request.query and not kube.get("services", "ray-head-svc", namespace):
            kube.create(theirs, namespace)
            some_time_passes(proxy, 1)

    proxy.intercept = appear
    sync.push(cluster())
    replica = sync.start()
    eventually(lambda: app.pods() or "belongs to no app" in replica.err)
    assert kube.get("services", "ray-head-svc", namespace)["spec"]["selector"] == {"app": "theirs"}
    assert not app.pods()


def test_a_companion_that_appears_after_it_was_looked_for_is_not_taken_over(app, sync, proxy, kube, namespace):
    def appear(request):
        if request.method == "PATCH" and request.path.endswith("/configmaps/settings"):
            proxy.intercept = None
            kube.create(settings(a="theirs"), namespace)

    proxy.intercept = appear
    sync.push(cluster(), settings(a="ours"))
    replica = sync.start()
    app.wait_ready(1)
    assert kube.get("configmaps", "settings", namespace)["data"] == {"a": "theirs"}
    logged(replica, "belongs to no app")


def test_nothing_is_written_while_the_watch_of_records_is_down(app, sync, proxy, kube, namespace, raysync):
    state = f"{namespace}-state"
    sync.push(cluster(group()))
    replica = sync.start("--state-namespace", state, "--create-namespace")
    app.wait_ready(3)
    some_time_passes(proxy)

    proxy.intercept = lambda request: Reply(500) if request.resource == "secrets" else None
    proxy.cut()
    proxy.restore()
    eventually(lambda: fetch(replica, "/readyz")[0] == 503)
    paused = {"metadata": {"annotations": {"raysync.dev/paused": "2026-01-01T00:00:00Z"}}}
    kube.patch("secrets", f"raysync.{namespace}.ray", state, paused)
    kube.delete("pods", min(app.uids("workers")), namespace)
    some_time_passes(proxy, 6)
    assert len(app.pods()) == 2

    proxy.intercept = None
    logged(replica, "paused")
    assert len(app.pods()) == 2


def test_pods_that_something_keeps_editing_are_deleted_ever_more_slowly(app, sync, proxy, kube, namespace):
    sync.push(cluster(group(replicas=1)))
    sync.start()
    app.wait_ready(2)

    def edit_each_new_pod():
        for pod in app.pods("workers"):
            if pod["spec"]["containers"][0]["image"] != "edited":
                patch = [{"op": "replace", "path": "/spec/containers/0/image", "value": "edited"}]
                kube.patch("pods", pod["metadata"]["name"], namespace, patch)
        return sum(each.resource == "leases" for each in proxy.requests) >= 20

    proxy.clear()
    eventually(edit_each_new_pod)
    assert 3 <= len(deletes(proxy)) <= 8


def test_two_syncs_that_both_adopt_back_off(app, sync, proxy, git_repo):
    sync.push(cluster(group(replicas=1)))
    git_repo.git("branch", "other")
    sync.push(cluster(group(replicas=1, memory="2Gi")))
    sync.start("--app", "one", "--adopt")
    app.wait_ready(2)
    proxy.clear()
    logged(sync.start("--app", "two", "--adopt", "--ref", "other"), "holding the Lease")

    some_time_passes(proxy, 40)
    assert len(deletes(proxy)) <= 14
    assert len(proxy.writes()) <= 150
