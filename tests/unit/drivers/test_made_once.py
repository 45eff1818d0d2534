"""What the operator makes once and never updates follows Git all the same, or the plan says that it does not."""

from itertools import islice

import pytest

from raysync.plan.model import Action
from raysync.state.kinds import AUTOSCALER_BINDING, HEAD_INGRESS, HEAD_ROUTE, RAYCLUSTER, SERVICE
from tests.support.manifests import cluster, head
from tests.support.simulator import KEY
from tests.support.stand_in import owned_by

CLASS = "kubernetes.io/ingress.class"
SERVING = {"ray.io/enable-serve-service": "true"}
SERVE_SERVICE = KEY._replace(name="ray-serve-svc")


def exposed(annotations=None, **fields):
    return cluster(head=head() | {"enableIngress": True, **fields}, annotations=annotations)


def autoscaled(**pod):
    return cluster(head=head(**pod), enableInTreeAutoscaling=True)


def only(sim, kind):
    (found,) = sim.kubernetes.all(kind).values()
    return found


def forbid(sim, kind, is_forbidden=True):
    sim.kubernetes.snapshot.set_forbidden(kind, KEY.namespace, is_forbidden)


def shown(plan):
    return [(each.action, each.kind) for each in plan.objects if each.kind != "RayCluster"]


def accounts(sim):
    return [each["name"] for each in only(sim, AUTOSCALER_BINDING)["subjects"]]


def test_the_role_binding_follows_the_heads_account_and_keeps_other_subjects(sim):
    sim.up(autoscaled())
    subjects = [*only(sim, AUTOSCALER_BINDING)["subjects"], {"kind": "User", "name": "ann"}]
    sim.kubernetes.patch(AUTOSCALER_BINDING, KEY, {"subjects": subjects})
    sim.commit(autoscaled(serviceAccountName="reader")).apply()
    assert accounts(sim) == ["ray", "ann"], "the old head needs it until its replacement has consent"

    assert shown(sim.plan(replace_head=True)) == [(Action.UPDATE, "RoleBinding")]
    assert not sim.apply(replace_head=True).changed
    assert accounts(sim) == ["reader", "ann"]
    assert "raysync.dev/outdated" not in sim.raycluster["metadata"]["annotations"]


def test_a_role_binding_from_an_earlier_time_of_autoscaling_is_mended_too(sim):
    sim.up(autoscaled())
    sim.up(cluster(head=head(serviceAccountName="reader")), replace_head=True)
    sim.up(autoscaled(serviceAccountName="reader"), replace_head=True)
    assert accounts(sim) == ["reader"]


@pytest.mark.parametrize("cut", [1, 2, 3])
def test_a_run_that_is_cut_leaves_no_ingress_behind(sim, cut):
    sim.up(exposed())
    list(islice(sim.commit(cluster()).rounds(), cut))
    assert not sim.apply().changed
    assert sim.kubernetes.all(HEAD_INGRESS) == {}


def test_every_plan_tells_of_an_ingress_that_stays_until_raysync_may_delete_it(sim):
    sim.up(exposed())
    forbid(sim, HEAD_INGRESS)
    left = sim.commit(cluster()).apply()
    assert not left.changed
    assert "exposes the dashboard" in str(left.warnings)

    forbid(sim, HEAD_INGRESS, False)
    assert shown(sim.plan()) == [(Action.DELETE, "Ingress")]
    assert (sim.apply().warnings, sim.kubernetes.all(HEAD_INGRESS)) == ((), {})


def test_removing_the_annotation_ends_the_warning(sim):
    sim.up(exposed())
    forbid(sim, HEAD_INGRESS)
    sim.commit(cluster()).apply()
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"metadata": {"annotations": {"raysync.dev/outdated": None}}})
    assert sim.apply().warnings == ()


def test_an_ingress_that_the_operator_did_not_make_is_never_deleted(sim):
    sim.up(exposed())
    sim.kubernetes.create(HEAD_INGRESS, "ml", {"metadata": {"name": "mine", "labels": {"ray.io/cluster": "ray"}}})
    sim.up(cluster())
    assert only(sim, HEAD_INGRESS)["metadata"]["name"] == "mine"


def test_before_1_7_the_ingress_gets_its_new_class_annotations_and_backend(sim):
    sim.operator.release = (1, 5)
    sim.up(exposed({CLASS: "public", "old": "1"}))
    sim.up(exposed({CLASS: "private", "new": "1"}, headService={"metadata": {"name": "door"}}))
    ingress = only(sim, HEAD_INGRESS)
    assert ingress["spec"]["ingressClassName"] == "private"
    assert ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"] == "door"
    assert ingress["metadata"]["annotations"].keys() & {"old", "new"} == {"new"}


def test_an_operator_that_updates_the_ingress_is_left_to_it(sim):
    sim.up(exposed({CLASS: "public"}))
    forbid(sim, HEAD_INGRESS)
    plan = sim.commit(exposed({CLASS: "private"})).plan()
    assert (shown(plan), plan.warnings) == ([], ())


def test_on_openshift_the_route_is_updated_and_deleted(sim):
    sim.up(exposed())
    sim.serves = lambda kind: kind in (RAYCLUSTER, HEAD_ROUTE)
    metadata = {"name": "ray-head-route", "labels": {"ray.io/cluster": "ray"}}
    spec = {"to": {"kind": "Service", "name": "ray-head-svc"}, "port": {"targetPort": 8265}}
    route = {"metadata": metadata | {"ownerReferences": owned_by(sim.raycluster)}, "spec": spec}
    sim.kubernetes.create(HEAD_ROUTE, KEY.namespace, route)

    sim.up(exposed(headService={"metadata": {"name": "door"}}))
    assert only(sim, HEAD_ROUTE)["spec"]["to"] == {"kind": "Service", "name": "door"}
    sim.up(cluster())
    assert sim.kubernetes.all(HEAD_ROUTE) == {}


def test_the_serve_service_follows_the_heads_type_and_port_and_goes_with_its_annotation(sim):
    sim.up(cluster(annotations=SERVING))
    moved = head() | {"serviceType": "NodePort"}
    moved["template"]["spec"]["containers"][0]["ports"] = [{"name": "serve", "containerPort": 9000}]
    sim.up(cluster(head=moved, annotations=SERVING), replace_head=True)
    spec = sim.kubernetes.get(SERVICE, SERVE_SERVICE)["spec"]
    assert (spec["type"], spec["ports"]) == ("NodePort", [{"name": "serve", "port": 9000}])

    sim.up(cluster(head=moved))
    assert sim.kubernetes.get(SERVICE, SERVE_SERVICE) is None


def test_a_claim_that_the_operator_will_not_resize_is_a_warning(sim):
    def stored(size):
        return cluster(gcsFaultToleranceOptions={"backend": "rocksdb", "storage": {"size": size}})

    sim.up(stored("1Gi"))
    assert "PersistentVolumeClaim" in str(sim.commit(stored("5Gi")).plan(replace_head=True).warnings)
