"""What the operator makes once and never updates, under the role of deploy/single-namespace and under less."""

from pathlib import Path

import pytest
import yaml

from tests.support.changing import words
from tests.support.manifests import cluster, head
from tests.support.waiting import eventually

ROLE = Path(__file__).parents[4] / "deploy/single-namespace/rbac.yaml"


@pytest.fixture
def run_without(kube, namespace, proxy):
    """From then on raysync has its own role, less the rules for these resources."""

    def restrict(*resources):
        for document in yaml.safe_load_all(ROLE.read_text()):
            if "rules" in document:
                document["rules"] = [rule for rule in document["rules"] if set(rule["resources"]).isdisjoint(resources)]
            kube.create(document, namespace)
        proxy.token = kube.token("raysync", namespace)

    return restrict


def may_scale(app, account):
    asked = {"verb": "patch", "group": "ray.io", "resource": "rayclusters", "namespace": app.namespace}
    spec = {"user": f"system:serviceaccount:{app.namespace}:{account}", "resourceAttributes": asked}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec}
    return app.kube.create(review)["status"]["allowed"]


def test_autoscaler_account_change(app, edit, run_without, raysync, proxy):
    run_without()
    edit("autoscaler-account-change")
    assert "RoleBinding" in app.plan("--replace-head").out

    app.apply("--replace-head", "--wait")
    assert [pod["spec"]["serviceAccountName"] for pod in app.pods("headgroup")] == ["cloud-reader"]
    eventually(lambda: may_scale(app, "cloud-reader") and not may_scale(app, "account"))
    proxy.clear()
    assert not app.planned()["changed"]
    assert "rolebindings" not in {each.resource for each in proxy.requests}
    assert "autoscaling" not in raysync("status").out


def test_a_role_binding_that_raysync_may_not_see_is_told_of_by_plan_and_status(app, edit, run_without, raysync):
    run_without("rolebindings")
    edit("autoscaler-account-change")
    assert "autoscaling will stop" in words(app.plan("--replace-head").out)

    app.apply("--replace-head")
    assert "autoscaling will stop" in words(app.plan().out)
    assert "autoscaler-unbound" in raysync("status", "-o", "json").out


def test_a_role_binding_that_raysync_may_not_grant_holds_up_no_head(app, edit, run_without, raysync, kube):
    run_without("pods/resize")
    before = edit("autoscaler-account-change")
    more = [
        {
            "op": "add",
            "path": "/rules/-",
            "value": {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
        }
    ]
    kube.patch("roles", "account", app.namespace, more)  # Older operators do not grant it.

    assert "RoleBinding" in app.apply("--replace-head").err
    assert before.keys().isdisjoint(app.uids())
    assert "autoscaler-unbound" in raysync("status", "-o", "json").out


def test_ingress_switched_off(app, edit, run_without, kube):
    run_without()
    before = edit("ingress-switched-off")
    deletion = {"action": "delete", "kind": "Ingress", "name": "gate-head-ingress"}
    assert any(deletion.items() <= each.items() for each in app.planned()["clusters"][0]["objects"])

    app.apply()
    assert (kube.list("ingresses", app.namespace), app.uids()) == ([], before)
    assert not app.planned()["changed"]


def test_every_plan_says_that_an_ingress_stays_which_raysync_may_not_delete(app, edit, run_without, raysync):
    run_without("ingresses")
    edit("ingress-switched-off")
    assert "exposes the dashboard" in words(app.plan().out)

    app.apply()
    assert "exposes the dashboard" in words(app.plan().out)
    assert "raysync.dev/outdated" not in raysync("export").out


def test_the_serve_service_changes_its_type_and_goes_with_its_annotation(app, kube, namespace):
    serving = {"ray.io/enable-serve-service": "true"}
    app.up(cluster(annotations=serving))
    app.up(cluster(head=head() | {"serviceType": "NodePort"}, annotations=serving))
    assert kube.get("services", "ray-serve-svc", namespace)["spec"]["type"] == "NodePort"

    app.up(cluster(head=head() | {"serviceType": "NodePort"}))
    assert kube.get("services", "ray-serve-svc", namespace) is None
    assert not app.planned()["changed"]
