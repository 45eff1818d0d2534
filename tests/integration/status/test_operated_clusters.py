"""`raysync status` where the RayCluster CRD is served."""

import pytest

from tests.support.health import causes, only
from tests.support.kuberay import create_by_hand
from tests.support.manifests import cluster, group, head
from tests.support.operator import skip_before
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


def test_a_cluster_that_raysync_does_not_own_is_examined_by_name_only(operator, raysync, kube, namespace):
    create_by_hand(kube, cluster(group(), group("broken", fault="image-pull")), namespace)
    eventually(lambda: causes(raysync, "ray") == ["image-pull"])

    found = only(raysync, "ray", "--timeline")
    assert (found["app"], found["driver"], found["state"]) == (None, "kuberay", "degraded")
    assert [(each["wanted"], each["ready"], each["outdated"]) for each in found["groups"]] == [
        (1, 1, 0),
        (2, 2, 0),
        (2, 0, 0),
    ]
    assert found["timeline"]["criticalPath"].startswith("group broken")
    assert "not managed by raysync" in raysync("status", "ray").out
    assert "No clusters" in raysync("status").out


def test_readiness_follows_the_pods_and_not_the_latched_status(operator, app, raysync, kube, namespace):
    app.driver = "kuberay"
    app.up(cluster(group()))
    assert (only(raysync)["driver"], only(raysync)["state"]) == ("kuberay", "ready")
    unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    kube.patch("pods", next(iter(app.uids("workers"))), namespace, unready, "status")
    assert "1 of 2 ready" in raysync("status", "--check", expect=1).out


def test_wait_stops_on_the_operators_crashing_head(operator, app):
    app.driver = "kuberay"
    result = app.write(cluster(group(), head=head(fault="crash"))).apply("--wait", expect=1)
    assert "the head: ray-head keeps crashing" in result.err
    assert "timed out" not in result.err


def test_with_no_operator_wait_stops_and_status_says_so(app, raysync):
    app.driver = "kuberay"
    result = app.write(cluster(group())).apply("--wait", expect=1)
    assert "no operator acts on this cluster" in result.err
    assert "timed out" not in result.err
    assert causes(raysync) == ["no-operator"]


@pytest.mark.parametrize("operator", ["real"], indirect=True)
def test_a_spec_that_the_operator_refuses_is_the_cause(operator, raysync, kube, namespace):
    skip_before((1, 6))
    kube.create(cluster(group(fields={"minReplicas": 3, "maxReplicas": 1})), namespace)
    eventually(lambda: causes(raysync, "ray") == ["invalid-spec"])
    assert "minReplicas" in raysync("status", "ray").out


def test_a_raycluster_with_a_direct_clusters_name_is_a_conflict(app, raysync, kube, namespace):
    app.up(cluster(group()))
    kube.create(cluster(group()), namespace)
    found = only(raysync)
    assert (found["driver"], found["state"], causes(raysync)) == ("direct", "degraded", ["conflict"])
    assert "a RayCluster has the name of this direct cluster" in found["causes"][0]["summary"]
