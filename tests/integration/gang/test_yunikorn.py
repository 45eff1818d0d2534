"""The real YuniKorn scheduler, on one node with room for 16 pods of these clusters."""

import time

import pytest

from raysync.sandbox import Node
from tests.support.control_plane import started_control_plane
from tests.support.manifests import cluster, group, head
from tests.support.operator import RealOperator
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("yunikorn")


@pytest.fixture(scope="module")
def control_plane():
    """Its own, since YuniKorn binds pods in every namespace and these tests fill the node."""
    with started_control_plane(with_crds=True, nodes=[Node("only", cpu="16", memory="64Gi")]) as running:
        yield running


def gang(*groups, timeout="10m", style=None, **spec):
    annotations = {"raysync.dev/batch-scheduler": "yunikorn", "raysync.dev/gang-timeout": timeout}
    annotations |= {"raysync.dev/gang-style": style} if style else {}
    return cluster(*groups, annotations=annotations, labels={"yunikorn.apache.org/queue": "root.research"}, **spec)


def bound(pods):
    return sum("nodeName" in pod["spec"] for pod in pods)


def placeholders(app):
    return [pod for pod in app.kube.pods(app.namespace) if pod["metadata"]["name"].startswith("tg-")]


def applications(app):
    return {pod["metadata"]["labels"]["applicationId"] for pod in app.pods()}


def causes(app):
    return [each["code"] for each in app.raysync("status", "-o", "json").json["clusters"][0]["causes"]]


def occupy(app, cpu):
    container = {"name": "other", "image": "other", "resources": {"requests": {"cpu": cpu}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "other"}, "spec": {"containers": [container]}}
    app.kube.create(pod, app.namespace)
    eventually(lambda: bound(app.kube.pods(app.namespace)) == 1)


def test_with_too_little_room_no_ray_pod_is_bound_and_with_enough_all_are(app, kube, namespace):
    occupy(app, "10")
    app.write(gang(group("a", 4), group("b", 4))).apply()
    eventually(lambda: len(placeholders(app)) == 9 and bound(placeholders(app)) == 6)
    eventually(lambda: causes(app) == ["gang-not-admitted"])
    assert (len(app.pods()), bound(app.pods())) == (9, 0)

    kube.delete("pods", "other", namespace)
    app.wait_ready(9)
    eventually(lambda: not placeholders(app))


def test_a_full_node_deadlocks_neither_a_scaling_nor_a_roll_nor_a_new_head(app):
    before, first = app.up(gang(group("a", 10), group("b", 2))), applications(app)
    assert before.items() <= app.up(gang(group("a", 10), group("b", 5))).items()

    app.up(gang(group("a", 10), group("b", 5, memory="2Gi")))
    assert applications(app) == first

    app.up(gang(group("a", 10), group("b", 5, memory="2Gi"), head=head(memory="2Gi")), flags=["--replace-head"])
    (second,) = applications(app)
    assert second not in first
    assert any(
        "creating placeholders" in each["message"] and second in each["message"]
        for each in app.kube.list("events", app.namespace)
    )
    assert not app.planned()["changed"]


@pytest.fixture(params=["direct", "kuberay"])
def either(request, app, sandbox, tmp_path):
    app.driver = request.param
    if app.driver == "direct":
        yield app
        return
    operator = RealOperator(sandbox.kubeconfig, app.namespace, tmp_path / "log", "-batch-scheduler=yunikorn")
    yield app
    operator.stop()


def test_a_waiting_gang_that_is_made_smaller_starts(either):
    either.write(gang(group(replicas=20))).apply()
    eventually(lambda: len(either.pods()) == 21 and bound(placeholders(either)) == 16)

    assert "reads a gang's definition only once" in either.write(gang(group(replicas=5))).apply("--wait").out
    assert len(either.pods()) == 6
    assert not either.planned()["changed"]


def test_a_waiting_gang_that_loses_its_head_queues_again(either, kube, namespace):
    occupy(either, "14")
    either.write(gang(group(replicas=4))).apply()
    eventually(lambda: len(either.pods()) == 5 and bound(placeholders(either)) == 2)
    first = applications(either)
    time.sleep(1)  # Creation times are whole seconds.
    kube.delete("pods", either.pods("headgroup")[0]["metadata"]["name"], namespace)
    eventually(lambda: either.driver == "direct" or either.pods("headgroup"))

    assert "place in the queue goes with its head" in either.apply().out
    eventually(lambda: len(placeholders(either)) == 5 and applications(either).isdisjoint(first))
    assert bound(either.pods()) == 0
    kube.delete("pods", "other", namespace)
    either.wait_ready(5)


@pytest.mark.parametrize("either", ["kuberay"], indirect=True)
def test_a_worker_that_the_operator_made_for_an_earlier_application_is_replaced(either, kube, namespace):
    occupy(either, "14")
    either.write(gang(group(replicas=4))).apply()
    eventually(lambda: len(either.pods()) == 5 and bound(placeholders(either)) == 2)
    before, first = either.uids(), applications(either)
    straggler = min(either.uids("workers"))
    kube.patch("pods", straggler, namespace, {"metadata": {"labels": {"applicationId": "earlier"}}})

    assert "1 left in an earlier application" in either.apply().out
    eventually(lambda: len(either.pods()) == 5 and applications(either) == first)
    assert before.keys() - either.uids().keys() == {straggler}


def test_a_waiting_gang_with_fault_tolerance_starts_after_its_head_is_edited(app, kube, namespace):
    redis = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
    occupy(app, "14")
    app.write(gang(group(replicas=4), **redis)).apply()
    eventually(lambda: bound(placeholders(app)) == 2)
    app.write(gang(group(replicas=4), head=head(annotations={"edited": "yes"}), **redis)).apply()
    kube.delete("pods", "other", namespace)
    app.wait_ready(5)


def test_a_group_with_capitals_in_its_name_is_part_of_the_gang(app):
    app.write(gang(group("gpuGroup", 20))).apply()
    eventually(lambda: bound(placeholders(app)) == 16)
    assert bound(app.pods()) == 0


@pytest.mark.parametrize(("kind", "replicas"), [("podAffinity", 3), ("podAntiAffinity", 1)])
def test_a_gang_whose_workers_attract_or_repel_each_other_starts(app, kind, replicas):
    term = {"labelSelector": {"matchLabels": {"ray.io/group": "workers"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    app.write(gang(group(replicas=replicas, affinity=affinity))).apply()
    app.wait_ready(replicas + 1)
    assert any("all placeholders are allocated" in each["message"] for each in app.kube.list("events", app.namespace))


def test_a_hard_gang_that_timed_out_is_explained_and_tried_again_as_a_new_application(app, kube, namespace):
    occupy(app, "14")
    app.write(gang(group(replicas=4), timeout="3s")).apply()
    first = applications(app)
    eventually(lambda: all(pod["status"]["phase"] == "Failed" for pod in app.pods()))
    assert causes(app) == ["gang-timed-out"]

    kube.delete("pods", "other", namespace)
    app.up(gang(group(replicas=4)))
    assert len(applications(app) - first) == len(applications(app)) == 1


@pytest.mark.parametrize("either", ["kuberay"], indirect=True)
def test_a_hard_gang_that_timed_out_under_the_operator_is_explained_and_queued_again(either, kube, namespace):
    occupy(either, "14")
    either.write(gang(group(replicas=4), timeout="3s", style="hard")).apply()
    eventually(lambda: len(either.pods()) == 5)
    first, failed = applications(either), set(either.uids())
    eventually(lambda: len(set(either.uids()) - failed) == 5)
    eventually(lambda: causes(either) == ["gang-timed-out"])

    kube.delete("pods", "other", namespace)
    assert "joined its failed application" in either.apply("--wait").out
    assert len(applications(either) - first) == len(applications(either)) == 1


def test_a_soft_gang_that_timed_out_is_explained(app):
    app.write(gang(group(replicas=20), timeout="2s", style="soft")).apply()
    eventually(lambda: bound(app.pods()) == 16)
    assert "gang-timed-out" in causes(app)


def test_under_the_real_operator_a_gang_starts_whole_and_a_new_head_is_a_new_application(app, sandbox, tmp_path):
    operator = RealOperator(sandbox.kubeconfig, app.namespace, tmp_path / "log", "-batch-scheduler=yunikorn")
    try:
        app.driver = "kuberay"
        occupy(app, "10")
        groups = group("a", 9), group("none", 0)
        app.write(gang(*groups)).apply()
        eventually(lambda: len(app.pods()) == len(placeholders(app)) == 10 and bound(placeholders(app)) == 6)
        assert bound(app.pods()) == 0
        app.kube.delete("pods", "other", app.namespace)
        app.wait_ready(10)
        first = applications(app)

        app.up(gang(*groups, head=head(memory="2Gi")), flags=["--replace-head"])
        assert len(applications(app) - first) == len(applications(app)) == 1
        assert not app.planned()["changed"]
    finally:
        operator.stop()


def test_sync_keeps_a_hard_gang_queued_until_there_is_room(either, sync, kube, namespace):
    occupy(either, "14")
    sync.push(gang(group(replicas=4), timeout="3s", style="hard"))
    sync.start()
    first = eventually(lambda: applications(either))
    eventually(lambda: applications(either) - first)
    kube.delete("pods", "other", namespace)
    eventually(lambda: bound(either.pods()) == 5, timeout=60)
    assert len(applications(either)) == 1
