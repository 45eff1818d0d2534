"""A RayCluster and a workload of one name both want the Service NAME-head-svc. The tests write the operator's part."""

import pytest

from tests.support.manifests import cluster, group
from tests.support.operator import StandInOperator
from tests.support.workloads import MANAGE, job, live_workload, make_child, service, set_status

HEAD_SERVICE = "shop-head-svc"
NAMESAKE = cluster(group(replicas=1), name="shop")


def selected(app):
    return app.kube.get("services", HEAD_SERVICE, app.namespace)["spec"]["selector"]["ray.io/cluster"]


def point_at_child(app, kind):
    child = make_child(app, kind, "shop")["metadata"]["name"]
    app.kube.patch("services", HEAD_SERVICE, app.namespace, {"spec": {"selector": {"ray.io/cluster": child}}})
    return child


@pytest.fixture(params=["direct", "kuberay"])
def with_either_driver(request, operated):
    operated.driver = request.param
    operator = StandInOperator(operated.kube, operated.namespace)
    yield operated
    operator.stop()


def test_a_service_that_the_operator_keeps_taking_is_left_to_it_until_its_cluster_is_gone(with_either_driver):
    app = with_either_driver
    app.up(NAMESAKE)
    app.kube.create(service(), app.namespace)
    child = point_at_child(app, "RayService")
    result = app.apply()
    assert selected(app) == child
    assert "leads to the cluster of the RayService shop" in result.out + result.err

    app.kube.delete("rayclusters", child, app.namespace)
    app.apply()
    assert selected(app) == "shop"


def test_a_service_that_a_job_took_is_taken_back_once_the_job_has_ended(operated):
    operated.up(NAMESAKE)
    operated.kube.create(job(name="shop"), operated.namespace)
    set_status(operated, "RayJob", "shop", jobDeploymentStatus="Running")
    child = point_at_child(operated, "RayJob")
    operated.apply()
    assert selected(operated) == child

    set_status(operated, "RayJob", "shop", jobDeploymentStatus="Complete")
    operated.apply()
    assert selected(operated) == "shop"


@pytest.mark.parametrize("workload", [service(), job(name="shop")], ids=["service", "job"])
def test_a_plan_warns_of_taking_the_service_of_a_cluster_that_is_not_in_its_source(app, workload):
    warning = f"the operator will point the Service {HEAD_SERVICE} away from the RayCluster shop"
    assert warning not in app.write(workload).plan(*MANAGE, "--app", "other").out
    app.up(NAMESAKE)
    assert warning in app.write(workload).plan(*MANAGE, "--app", "other").out


def test_a_cluster_never_adopts_the_service_that_the_operator_made_for_a_workload(app):
    app.kube.create(service(), app.namespace)
    uid = live_workload(app, "RayService", "shop")["metadata"]["uid"]
    owner = {"apiVersion": "ray.io/v1", "kind": "RayService", "name": "shop", "uid": uid, "controller": True}
    metadata = {"name": HEAD_SERVICE, "ownerReferences": [owner]}
    spec = {"clusterIP": "None", "selector": {"ray.io/cluster": "shop-abcde"}, "ports": [{"port": 6379}]}
    app.kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}, app.namespace)
    refused = app.write(NAMESAKE).apply("--adopt", expect=1)
    assert f"the Service {HEAD_SERVICE} belongs to the RayService shop" in refused.out + refused.err
    assert selected(app) == "shop-abcde"
