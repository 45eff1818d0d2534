"""Edits reach exactly the pods that they concern, though the operator rolls nothing."""

import base64

import pytest

from tests.support.cases import case
from tests.support.changing import groups_of, memory_of, words
from tests.support.kuberay import live, lost, named
from tests.support.manifests import cluster, group, head
from tests.support.operator import skip_before
from tests.support.proxy import Reply
from tests.support.waiting import eventually

HOLD, LET_GO = {"metadata": {"finalizers": ["example.com/hold"]}}, {"metadata": {"finalizers": None}}


def test_worker_resources(app, edit, proxy):
    before, etl = edit("worker-resources"), sorted(app.uids("etl"))
    assert "etl 3 replaced, 1 at a time; all idle" in words(app.plan().out)

    assert "3 pods created, 3 deleted" in app.apply().out
    assert lost(app, before) == etl
    assert [memory_of(pod) for pod in app.pods("etl")] == ["2Gi"] * 3
    assert named(app, app.pods()[0]["metadata"]["labels"]["ray.io/cluster"]) == []
    proxy.clear()
    assert "No changes" in app.apply().out
    assert proxy.writes() == []


def test_remove_group(app, edit):
    before, backfill = edit("remove-group"), sorted(app.uids("backfill"))
    app.apply()
    assert lost(app, before) == backfill
    assert len(app.pods()) == 4


def test_cosmetic_noop(app, edit, proxy):
    before = edit("cosmetic-noop")
    app.apply()
    assert (proxy.writes(), app.uids()) == ([], before)


def test_scale_down_one(app, edit, kube, namespace, raysync):
    before = edit("scale-down-one")
    (name,) = groups_of(app.planned())["workers"]["delete"]
    kube.patch("pods", name, namespace, HOLD)

    run = raysync.start(app.words("apply", "--yes"))
    eventually(lambda: name not in app.uids())
    assert app.planned()["pods"]["delete"] == 0
    kube.patch("pods", name, namespace, LET_GO)
    run.wait()
    assert lost(app, before) == [name]
    assert len(app.pods()) == 6


def test_head_change_is_not_written_until_it_is_allowed(app, edit):
    before = edit("head-change")
    name = app.pods()[0]["metadata"]["labels"]["ray.io/cluster"]
    spec = live(app, name)["spec"]
    assert "--replace-head" in app.apply(expect=1).err
    assert (live(app, name)["spec"], app.uids()) == (spec, before)

    app.apply("--replace-head", "--wait")
    assert lost(app, before) == sorted(before)
    assert [memory_of(pod) for pod in app.pods("headgroup")] == ["4Gi"]
    assert len(app.pods()) == 3
    assert not app.planned()["changed"]


def test_version_skew_stops_the_roll_and_a_revert_undoes_it(app, edit, namespace):
    before = edit("version-skew")
    assert "timed out" in app.apply("--timeout", "3s", expect=1).err
    assert len(lost(app, before)) == 1

    app.write(case("version-skew", "before.yaml", namespace)).apply()
    assert len(lost(app, before)) == 1
    app.wait_ready(4)


def test_a_scale_down_holds_busy_workers_and_the_operator_takes_no_other(app, ray):
    skip_before((1, 4))  # Under 1.3 the idle workers are held too.
    before = app.up(cluster(group(replicas=4)))
    busy = sorted(app.uids("workers"))[:2]
    ray.actors = dict.fromkeys(busy, "Trainer")

    app.write(cluster(group(replicas=1, fields={"maxReplicas": 1}))).apply("--timeout", "0.5s", expect=1)
    eventually(lambda: sorted(app.uids("workers")) == busy)
    del ray.actors[busy[0]]
    app.apply()
    assert list(app.uids("workers")) == busy[1:]
    assert app.uids().items() <= before.items()


def test_scaling_down_beside_a_terminating_pod_costs_no_healthy_one(app, kube, namespace, raysync):
    app.up(cluster(group(replicas=3)))
    kube.patch("pods", going := max(app.uids("workers")), namespace, HOLD)
    kube.delete("pods", going, namespace)
    healthy = app.uids()

    run = raysync.start(app.write(cluster(group(replicas=2))).words("apply", "--yes"))
    eventually(lambda: named(app) == [going])
    kube.patch("pods", going, namespace, LET_GO)
    run.wait()
    assert app.uids() == healthy


@pytest.mark.parametrize("whole", [True, False])
def test_a_suspend_waits_for_busy_workers_and_can_be_undone(app, ray, whole):
    # Under 1.3 the idle worker is held too, and before 1.6 a group cannot be suspended.
    skip_before((1, 4) if whole else (1, 6))
    app.up(cluster(group()))
    ray.actors = {(busy := min(app.uids("workers"))): "Trainer"}
    app.write(cluster(group(), suspend=True) if whole else cluster(group(fields={"suspend": True})))
    app.apply("--timeout", "0.5s", expect=1)
    eventually(lambda: list(app.uids("workers")) == [busy])

    ray.actors = {}
    app.apply()
    eventually(lambda: len(app.pods()) == (0 if whole else 1))
    assert not app.planned()["changed"]
    assert len(app.up(cluster(group()))) == 3


def test_a_multi_host_group_rolls_by_replica(app):
    before = app.up(cluster(group(replicas=2, fields={"numOfHosts": 2})))
    app.write(cluster(group(replicas=2, fields={"numOfHosts": 2}, memory="2Gi"))).apply()
    assert len(lost(app, before)) == 4
    assert [memory_of(pod) for pod in app.pods("workers")] == ["2Gi"] * 4


@pytest.mark.parametrize(("old", "new"), [(1, 2), (2, 1)])
def test_another_number_of_hosts_is_not_written_until_the_whole_group_may_go(app, ray, old, new):
    before = app.up(cluster(group(fields={"numOfHosts": old})))
    ray.actors = {min(app.uids("workers")): "Trainer"}
    app.write(cluster(group(fields={"numOfHosts": new}))).apply("--timeout", "0.5s", expect=1)
    assert (app.uids(), live(app)["spec"]["workerGroupSpecs"][0]["numOfHosts"]) == (before, old)

    ray.actors = {}
    app.apply("--wait", "--timeout", "20s")
    assert (len(lost(app, before)), len(app.pods("workers"))) == (2 * old, 2 * new)


def test_a_group_that_comes_back_smaller_keeps_its_busy_workers(app, ray):
    before = app.up(cluster(group(replicas=3)))
    ray.actors = dict.fromkeys(app.uids("workers"), "Trainer")
    app.write(cluster()).apply("--timeout", "0.5s", expect=1)
    app.write(cluster(group(replicas=1))).apply("--timeout", "0.5s", expect=1)
    assert app.uids() == before


def test_a_blocked_head_still_scales_from_the_recorded_templates(app):
    before = app.up(cluster(group(replicas=1)))
    app.write(cluster(group(memory="2Gi"), group("new"), head=head(memory="2Gi"))).apply(expect=1)
    app.wait_ready(3)
    assert ([memory_of(pod) for pod in app.pods()], lost(app, before)) == (["1Gi"] * 3, [])


def test_ray_is_asked_with_the_token_that_the_operator_made(app, ray, proxy, kube, namespace):
    skip_before((1, 5))
    app.up(cluster(group(replicas=1), authOptions={"mode": "token"}))
    app.write(cluster(group(replicas=0), authOptions={"mode": "token"})).plan()
    token = base64.b64decode(kube.get("secrets", "ray", namespace)["data"]["auth_token"]).decode()
    sent = {each.headers.get("X-Ray-Authorization") for each in proxy.requests if "/proxy/" in each.path}
    assert sent == {f"Bearer {token}"}


def test_the_service_selects_a_new_head_that_has_another_name_label(app, kube, namespace):
    app.up(cluster())
    renamed = head()
    renamed["template"]["metadata"]["labels"] = {"app.kubernetes.io/name": "training"}
    app.up(cluster(head=renamed), flags=["--replace-head"])
    (pod,), (service,) = app.pods(), kube.list("services", namespace)
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert not app.planned()["changed"]


def test_a_name_that_is_not_this_clusters_worker_is_never_passed_on(app, kube, namespace):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "database"}, "spec": head()["template"]["spec"]}
    kube.create(pod, namespace)
    before = app.up(cluster(group()))
    names = ["database", *app.uids("headgroup"), worker := min(app.uids("workers"))]

    app.up(cluster(group(fields={"scaleStrategy": {"workersToDelete": names}})))
    assert lost(app, before) == [worker]
    assert "database" in kube.uids(namespace)
    assert not app.planned()["changed"]


def test_the_head_service_is_brought_up_to_date(app, kube, namespace):
    before = app.up(cluster(group(), headServiceAnnotations={"old": "1"}))
    app.write(cluster(group(), headServiceAnnotations={"new": "1"})).apply()
    annotations = kube.get("services", "ray-head-svc", namespace)["metadata"]["annotations"]
    assert ("old" in annotations, "new" in annotations) == (False, True)

    app.write(cluster(group(), head=head() | {"serviceType": "NodePort"})).apply()
    assert kube.get("services", "ray-head-svc", namespace)["spec"]["type"] == "NodePort"
    assert app.uids() == before
    assert not app.planned()["changed"]

    app.write(cluster(group(), head=head() | {"headService": {"metadata": {"name": "other"}}})).apply()
    assert [each["metadata"]["name"] for each in kube.list("services", namespace)] == ["other"]
    assert not app.planned()["changed"]


def test_a_kubectl_edit_is_drift_and_pods_made_from_it_are_replaced(app, kube, namespace):
    app.up(cluster(group(replicas=2)))
    eventually(lambda: later_than(app))
    container = "/spec/workerGroupSpecs/0/template/spec/containers/0"
    edits = [
        {"op": "replace", "path": f"{container}/resources/limits/memory", "value": "9Gi"},
        {"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3},
        {"op": "add", "path": "/spec/headServiceAnnotations", "value": {"by": "hand"}},
    ]
    kube.patch("rayclusters", "ray", namespace, edits)
    app.wait_ready(4)

    assert "memory 9Gi -> 1Gi" in words(app.plan().out)
    app.apply()
    assert [memory_of(pod) for pod in app.pods("workers")] == ["1Gi"] * 2
    assert "headServiceAnnotations" not in live(app)["spec"]
    assert not app.planned()["changed"]


def later_than(app):
    """Whether the server's clock, which counts whole seconds, has passed the creation of every pod."""
    probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "clock-"}}
    now = app.kube.create(probe, app.namespace)["metadata"]["creationTimestamp"]
    return all(pod["metadata"]["creationTimestamp"] < now for pod in app.pods())


def test_a_lost_record_is_rebuilt_and_no_pod_restarts(app, kube, namespace):
    before = app.up(cluster(group()))
    generation = live(app)["metadata"]["generation"]
    kube.delete("secrets", app.record()["metadata"]["name"], namespace)

    app.apply()
    assert app.record()
    assert (app.uids(), live(app)["metadata"]["generation"]) == (before, generation)


def test_prune_is_guarded_and_deletes_the_record_last(app, ray, proxy):
    app.up(cluster(group()), cluster(name="stays"))
    ray.jobs = ["week-long"]
    prune = ("--prune", "--app", "default")
    assert "week-long" in app.write(cluster(name="stays")).apply(*prune, "--timeout", "1s", expect=1).err

    proxy.clear()
    app.apply(*prune, "--interrupt")
    assert [each.resource for each in proxy.writes() if each.method == "DELETE"] == ["rayclusters", "secrets"]
    assert live(app) is None


def test_a_saved_plan_and_preflight_hold(app, raysync, proxy, tmp_path):
    before = app.up(cluster(group()))
    app.write(cluster(group(memory="2Gi"))).plan("--out", saved := tmp_path / "plan.json")

    proxy.intercept = lambda request: Reply(422) if request.resource == "pods" and "dryRun" in request.query else None
    raysync("apply", "--plan", saved, expect=1)
    assert app.uids() == before
    proxy.intercept = None
    raysync("apply", "--plan", saved)
    assert len(lost(app, before)) == 2
