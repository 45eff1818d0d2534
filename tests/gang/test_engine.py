"""Gangs against the API server, with no batch scheduler to bind them."""

import json

import pytest

from tests.changing.helpers import words
from tests.support.cases import case
from tests.support.manifests import cluster, group, head
from tests.support.operator import StandInOperator
from tests.support.waiting import eventually

VOLCANO = {"volcano.sh/queue-name": "research"}
TASK_GROUPS = "yunikorn.apache.org/task-groups"


def pod_group(app):
    listed = app.kube.request("GET", f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{app.namespace}/podgroups")
    return next(iter(listed["items"]), None)


def test_the_plan_shows_the_gang_and_scaling_one_group_restarts_no_pod(app, namespace):
    text = case("gang-yunikorn", "cluster.yaml", namespace)
    assert "gang of 11 pods, 21 cpu, 10740Mi memory; yunikorn, queue root.research" in words(app.write(text).plan().out)
    assert app.planned()["clusters"][0]["gang"]["resources"] == {"cpu": "21", "memory": "10740Mi"}
    app.apply()
    before = app.uids()

    app.write(text.replace("eplicas: 5", "eplicas: 7", 3)).apply()
    assert before.items() < app.uids().items()
    assert {pod["metadata"]["labels"]["applicationId"] for pod in app.pods()} == {"sweep"}
    assert not app.planned()["changed"]


def test_a_new_head_starts_a_new_application(app):
    annotations = {"raysync.dev/batch-scheduler": "yunikorn"}
    app.write(cluster(group(), annotations=annotations)).apply()
    (first,) = {pod["metadata"]["labels"]["applicationId"] for pod in app.pods()}
    app.write(cluster(group(), annotations=annotations, head=head(memory="2Gi"))).apply()
    (second,) = {pod["metadata"]["labels"]["applicationId"] for pod in app.pods()}
    assert second.startswith(f"{first}-")


def test_a_pod_group_comes_before_the_pods_is_resized_and_goes_with_the_cluster(app, proxy, volcano_crd):
    app.write(cluster(group(), labels=VOLCANO)).apply()
    order = [each.resource for each in proxy.writes()]
    assert order.index("podgroups") < order.index("pods")
    before = app.uids()

    app.write(cluster(group(replicas=4), labels=VOLCANO)).apply()
    assert pod_group(app)["spec"] == {
        "minMember": 5,
        "minResources": {"cpu": "5", "memory": "5Gi"},
        "queue": "research",
    }
    assert before.items() < app.uids().items()
    assert not app.planned()["changed"]

    condition = {"type": "Unschedulable", "status": "True", "message": "5/5 tasks in gang unschedulable"}
    path = f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{app.namespace}/podgroups/ray-ray-pg/status"
    app.kube.request(
        "PATCH", path, {"status": {"phase": "Pending", "conditions": [condition]}}, "application/merge-patch+json"
    )
    eventually(lambda: "5/5 tasks in gang unschedulable" in app.raysync("status").out)

    app.write().apply("--prune", "--allow-empty", "--app", "default")
    assert pod_group(app) is None


@pytest.fixture
def operated(app, kube, namespace, kuberay_crds):
    operator = StandInOperator(kube, namespace)
    app.driver = "kuberay"
    yield app
    operator.stop()


def test_gang_autoscaler(operated, kube, namespace, proxy):
    before = operated.up(case("gang-autoscaler", "cluster.yaml", namespace))
    written = kube.get("rayclusters", "bursty", namespace)["metadata"]["annotations"][TASK_GROUPS]
    assert json.loads(written) == [
        {"name": "headgroup", "minMember": 1, "minResource": {"cpu": "1500m", "memory": "2560Mi"}},
        {"name": "steady", "minMember": 2, "minResource": {"cpu": "2", "memory": "4Gi"}},
    ]

    scaling = [
        {"op": "replace", "path": f"/spec/workerGroupSpecs/{i}/replicas", "value": n} for i, n in ((0, 4), (1, 1))
    ]
    kube.patch("rayclusters", "bursty", namespace, scaling)
    operated.wait_ready(6)
    proxy.clear()
    operated.apply()
    assert proxy.writes() == []
    assert before.items() < operated.uids().items()


def test_an_operator_that_is_not_set_up_for_the_scheduler_is_named(operated, raysync):
    annotations = {"raysync.dev/batch-scheduler": "yunikorn", "raysync.dev/gang-timeout": "30s"}
    operated.up(cluster(group(), annotations=annotations))
    assert "--batch-scheduler=yunikorn" in operated.plan().out
    assert "--batch-scheduler=yunikorn" in raysync("status").out
    for pod in operated.pods():
        assert (
            pod["metadata"]["annotations"]["yunikorn.apache.org/schedulingPolicyParameters"]
            == "placeholderTimeoutInSeconds=30"
        )

    exported = raysync("export").out
    assert "yunikorn.apache.org" not in exported
    assert not operated.write(exported).planned()["changed"]
