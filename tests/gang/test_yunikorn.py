"""The real YuniKorn scheduler, on one node with room for 16 pods of these clusters."""

import pytest

from tests.support.manifests import cluster, group, head
from tests.support.operator import RealOperator
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("yunikorn")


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


def test_a_waiting_gang_that_is_made_smaller_starts(app):
    app.write(gang(group(replicas=20))).apply()
    eventually(lambda: bound(placeholders(app)) == 16)

    assert "reads a gang's definition only once" in app.write(gang(group(replicas=5))).apply("--wait").out
    assert len(app.pods()) == 6


def test_a_hard_gang_that_timed_out_is_explained_and_tried_again_as_a_new_application(app, kube, namespace):
    occupy(app, "14")
    app.write(gang(group(replicas=4), timeout="3s")).apply()
    first = applications(app)
    eventually(lambda: all(pod["status"]["phase"] == "Failed" for pod in app.pods()))
    assert causes(app) == ["gang-timed-out"]

    kube.delete("pods", "other", namespace)
    app.up(gang(group(replicas=4)))
    assert len(applications(app) - first) == len(applications(app)) == 1


def test_a_soft_gang_that_timed_out_is_explained(app):
    app.write(gang(group(replicas=20), timeout="2s", style="soft")).apply()
    eventually(lambda: bound(app.pods()) == 16)
    assert "gang-timed-out" in causes(app)


def test_under_the_real_operator_a_gang_starts_whole_and_a_new_head_is_a_new_application(
    app, sandbox, kuberay_crds, tmp_path
):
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
