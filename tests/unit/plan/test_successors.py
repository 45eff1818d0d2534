"""Pods and Services whose successors would be refused stay."""

import pytest

from raysync.plan.lookups import Admission, DryRun
from raysync.plan.model import Reason
from raysync.plan.steps import Verb
from raysync.spec import Key
from raysync.state.kinds import POD, QUOTA, SERVICE
from raysync.values import replace
from tests.support.manifests import cluster, group, head
from tests.support.simulator import KEY, Simulator

REFUSED = DryRun(Admission.REJECTED, "not allowed")


@pytest.fixture(params=["direct", "kuberay"])
def sim(request):
    return Simulator(request.param)


def refuse_workers(sim):
    sim.admit = lambda pod: DryRun(Admission.ADMITTED) if "head" in pod["metadata"]["name"] else REFUSED


def test_a_new_head_waits_if_the_unchanged_workers_that_go_with_it_would_be_refused(sim):
    before = sim.up(cluster(group()))
    refuse_workers(sim)
    left = sim.commit(cluster(group(), head=head(memory="2Gi"))).apply(replace_head=True)
    assert ([block.reason for block in left.blocks], sim.uids()) == ([Reason.PREFLIGHT], before)


def test_a_worker_stays_on_a_cordoned_node_if_its_successor_would_be_refused(sim):
    sim.commit(cluster(group(), annotations={"raysync.dev/protect-work": "true"})).apply()
    before = sim.uids()
    sim.kubernetes.patch(POD, Key(KEY.namespace, sim.names("workers")[0]), {"spec": {"nodeName": "old"}})
    sim.cordoned_nodes = {"old": "2030-01-01T00:00:00Z"}
    refuse_workers(sim)
    assert ([block.reason for block in sim.apply().blocks], sim.uids()) == ([Reason.PREFLIGHT], before)


@pytest.mark.parametrize(
    ("hard", "edited", "blocked"),
    [
        ("4Gi", group(memory="2Gi"), True),
        ("5Gi", group(memory="2Gi"), False),
        ("3Gi", group(replicas=1, memory="2Gi"), False),
        # Pods that are only added have no predecessor.
        ("5Gi", group(replicas=9, memory="2Gi"), False),
        # The quota was lowered under the running pods.
        ("2Gi", group(image="rayproject/ray:2.52.0-py311"), True),
    ],
)
def test_a_roll_begins_only_if_the_quota_holds_every_successor(sim, hard, edited, blocked):
    sim.up(cluster(group()))
    quota = {"metadata": {"name": "team"}, "spec": {"hard": {"memory": hard}}, "status": {"used": {"memory": "3Gi"}}}
    sim.listing = lambda kind, namespace="": [quota] if kind == QUOTA else []
    plan = sim.commit(cluster(edited)).plan()
    assert any("successors cannot be made" in block.problem.cause for block in plan.blocks) == blocked
    assert bool(plan.bounds) != blocked


def test_sync_heals_while_a_services_successor_is_refused(sim):
    before = sim.up(cluster(group()))
    services = sim.kubernetes.all(SERVICE)
    sim.admit_service = lambda service: REFUSED
    sim.lose(sim.names("workers")[0])
    left = sim.commit(cluster(group(), head=head() | {"serviceType": "NodePort"})).apply(continuous=True)
    assert (len(sim.uids()), sim.kubernetes.all(SERVICE)) == (len(before), services)
    assert "not allowed" in left.blocks[0].problem.cause
    assert "not allowed" in sim.record.blocked.summary


def test_the_record_keeps_the_old_service_from_before_its_delete_until_the_new_one_stands(sim):
    sim.up(cluster())
    (old,) = sim.kubernetes.all(SERVICE).values()
    for step in sim.commit(cluster(head=head() | {"serviceType": "NodePort"})).rounds():
        if (step.kind, step.verb) == (SERVICE, Verb.DELETE):
            break
    (creation,) = [step for step in sim.plan().steps if step.kind == SERVICE]
    assert creation.fallbacks[0].body["spec"] == old["spec"]
    sim.apply()
    assert sim.record.kept_services == {}


def test_apply_does_not_end_while_the_operator_has_yet_to_make_a_lost_service():
    sim = Simulator("kuberay")
    sim.up(cluster())
    sim.kubernetes.remove(SERVICE, Key(KEY.namespace, "ray-head-svc"))
    assert sim.plan().pending
    sim.admit_service = lambda service: replace(REFUSED, message="no Services")
    assert "no Services" in sim.plan().blocks[0].problem.cause


def test_the_last_fallback_asks_for_no_address_that_may_have_been_taken(sim):
    def exposed(address):
        spec = {"type": "NodePort", "clusterIP": address, "ports": [{"name": "web", "port": 80, "nodePort": 30080}]}
        return cluster(head=head() | {"headService": {"spec": spec}})

    sim.up(exposed("10.96.0.5"))
    (creation,) = [step for step in sim.commit(exposed("10.96.0.6")).plan().steps if step.fallbacks]
    same, anywhere = (step.body["spec"] for step in creation.fallbacks)
    assert (same["clusterIP"], "30080" in str(same)) == ("10.96.0.5", True)
    assert ("clusterIP" in anywhere, "30080" in str(anywhere)) == (False, False)


def test_a_service_that_was_put_back_goes_if_the_operator_made_its_successor_meanwhile():
    sim = Simulator("kuberay")
    sim.up(cluster())
    renamed = cluster(head=head() | {"headService": {"metadata": {"name": "other"}}})
    creation = next(step for step in sim.commit(renamed).rounds() if step.fallbacks)
    sim.take(creation.fallbacks[0])
    assert not sim.apply().changed
    assert [key.name for key in sim.kubernetes.all(SERVICE)] == ["other"]
