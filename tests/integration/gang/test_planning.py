"""Gangs against the API server, with no batch scheduler to bind them."""

import json

import pytest

from tests.support.cases import case
from tests.support.changing import words
from tests.support.kuberay import is_write, killed_after
from tests.support.manifests import cluster, group, head
from tests.support.operator import StandInOperator
from tests.support.waiting import eventually

YUNIKORN = {"raysync.dev/batch-scheduler": "yunikorn"}
VOLCANO = {"volcano.sh/queue-name": "research"}
TASK_GROUPS = "yunikorn.apache.org/task-groups"


def applications(app):
    return {pod["metadata"]["labels"].get("applicationId") for pod in app.pods()}


def make_pod_group(app, **spec):
    body = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": {"name": "ray-ray-pg"}}
    app.kube.request("POST", f"/apis/{body['apiVersion']}/namespaces/{app.namespace}/podgroups", body | {"spec": spec})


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
    assert first != second
    assert first[:-5] == second[:-5] == f"ray-{app.namespace}-"


def test_a_cluster_that_is_pruned_and_made_again_is_a_new_application(app):
    app.write(cluster(annotations=YUNIKORN)).apply()
    first = applications(app)
    app.write().apply("--prune", "--allow-empty", "--app", "default")
    app.write(cluster(annotations=YUNIKORN)).apply()
    assert applications(app).isdisjoint(first)


def test_a_failed_gang_starts_again_with_its_head(app, kube, namespace, proxy):
    app.write(cluster(group(), annotations=YUNIKORN)).apply()
    for name in app.uids():
        kube.patch(
            "pods", name, namespace, {"status": {"phase": "Failed", "reason": "ResourceReservationTimeout"}}, "status"
        )
    app.apply()
    pods = sorted(app.pods(), key=lambda pod: int(pod["metadata"]["resourceVersion"]))
    assert [pod["metadata"]["labels"]["ray.io/group"] for pod in pods] == ["headgroup", "workers", "workers"]


def test_the_plan_totals_task_groups_that_were_written_by_hand(app):
    written = json.dumps([{"name": "workers", "minMember": 2, "minResource": {"cpu": 3}}])
    app.write(cluster(group(replicas=9), annotations=YUNIKORN | {TASK_GROUPS: written}))
    assert "gang of 2 pods, 6 cpu; yunikorn" in words(app.plan().out)


def test_a_quota_with_no_room_for_the_placeholders_is_a_warning(app, kube, namespace):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": {"cpu": "5"}}}
    kube.create(quota, namespace)
    assert "6 needed, 5 available" in words(app.write(cluster(group(), annotations=YUNIKORN)).plan().out)
    assert "too small" not in app.write(cluster(group(replicas=1), annotations=YUNIKORN)).plan().out


def test_a_pod_group_comes_before_the_pods_is_resized_and_goes_with_the_cluster(app, proxy):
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


def test_a_cluster_that_leaves_volcano_loses_its_pod_group_though_apply_is_killed(app, proxy):
    app.write(cluster(group(), labels=VOLCANO)).apply()
    app.write(cluster(group()))
    assert killed_after(app, proxy, lambda request: is_write(request, "secrets") and request.method == "PATCH")
    app.apply()
    assert pod_group(app) is None
    assert {pod["spec"]["schedulerName"] for pod in app.pods()} == {"default-scheduler"}


def test_a_pod_group_drops_what_git_has_dropped(app):
    with_gpu, topology = group(), {"volcano.sh/network-topology-mode": "hard"}
    with_gpu["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] = "1"
    app.write(cluster(with_gpu, labels=VOLCANO | topology)).apply()

    app.write(cluster(with_gpu, labels=VOLCANO)).apply()
    assert "networkTopology" not in pod_group(app)["spec"]
    app.write(cluster(group("without-gpu"), labels=VOLCANO)).apply()
    assert pod_group(app)["spec"]["minResources"] == {"cpu": "3", "memory": "3Gi"}
    assert not app.planned()["changed"]


def test_somebody_elses_pod_group_is_taken_only_by_adoption(app):
    make_pod_group(app, minMember=7)
    refused = app.write(cluster(group(), labels=VOLCANO)).apply(expect=1)
    assert "the PodGroup ray-ray-pg exists and belongs to no app" in words(refused.out + refused.err)
    assert (pod_group(app)["spec"], app.pods()) == ({"minMember": 7}, [])
    app.apply("--adopt")
    assert pod_group(app)["spec"]["minMember"] == 3


@pytest.fixture
def operated(app, kube, namespace):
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


def test_what_the_operator_will_not_do_for_a_gang_is_a_warning(operated):
    assert "Call the group gpugroup." in operated.write(cluster(group("gpuGroup"), annotations=YUNIKORN)).plan().out

    operated.write(cluster(group(), labels=VOLCANO)).apply()
    make_pod_group(operated, minMember=3, queue="research")
    assert "kubectl delete podgroups" not in operated.plan().out
    operated.write(cluster(group(), labels={"volcano.sh/queue-name": "other"}))
    assert "kubectl delete podgroups" in words(operated.plan("--replace-head").out)


def test_new_pods_join_the_running_application_after_its_label_was_lost(operated, kube, namespace):
    operated.up(cluster(group(), annotations=YUNIKORN))
    for name in operated.uids():
        kube.patch("pods", name, namespace, {"metadata": {"labels": {"applicationId": "running"}}})
    kube.patch("rayclusters", "ray", namespace, {"metadata": {"labels": {"yunikorn.apache.org/app-id": None}}})
    operated.apply()
    assert kube.get("rayclusters", "ray", namespace)["metadata"]["labels"]["yunikorn.apache.org/app-id"] == "running"
    assert not operated.planned()["changed"]
