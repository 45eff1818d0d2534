"""Clusters under a Kueue queue label. The integration tests make the same edits beside the real Kueue."""

import random

import pytest

from raysync.document import Document, Source
from raysync.plan.drift import cluster_drift
from raysync.plan.lookups import Admission, DryRun
from raysync.plan.model import Action, Reason
from raysync.spec import load
from raysync.state.kinds import POD, RAYCLUSTER
from tests.support.kueue_edits import (
    ELASTIC,
    KEEP_THE_ADMISSION,
    LOSE_THE_ADMISSION,
    NEED_A_NEW_RAYCLUSTER,
    PRIORITY,
    QUEUE,
    SELECTOR,
    is_placed,
    queued,
    templates,
)
from tests.support.manifests import cluster, group, head
from tests.support.simulated_kueue import QueuedSimulator
from tests.support.simulator import KEY, Simulator, in_order

WAITS = "it waits in the Kueue queue team-queue"


@pytest.fixture
def sim():
    return QueuedSimulator()


def waiting(sim, manifest=None):
    sim.has_room = False
    return sim.commit(manifest or queued()).apply()


def all_pods_are_placed(sim):
    return bool(sim.pods()) and all(map(is_placed, sim.kubernetes.all(POD).values()))


def told(plan):
    return " ".join([*plan.notes, *(str(each) for each in plan.warnings), *(str(each.problem) for each in plan.blocks)])


def test_a_waiting_cluster_is_left_suspended_and_nothing_is_unfinished(sim):
    plan = waiting(sim)
    assert (plan.changed, plan.steps, dict(plan.pending), plan.warnings, plan.recheck_seconds) == (
        False,
        (),
        {},
        (),
        None,
    )
    assert (plan.notes, plan.readiness, plan.ready) == ((WAITS,), WAITS, False)
    assert (sim.raycluster["spec"]["suspend"], sim.pods()) == (True, [])


@pytest.mark.parametrize("suspend", [True, False])
def test_an_admitted_cluster_keeps_all_that_kueue_gave_it_whatever_git_says_of_suspend(sim, suspend):
    before = sim.up(queued(suspend=suspend))
    for manifest in (queued(suspend=suspend), queued(suspend=not suspend)):
        plan = sim.commit(manifest).plan()
        assert (plan.changed, plan.changes, plan.objects) == (False, (), ())
    assert (len(before), sim.raycluster["spec"]["suspend"], all_pods_are_placed(sim)) == (3, False, True)


def test_suspend_under_a_queue_label_is_warned_of():
    [problem] = load(Source((Document(queued(suspend=True), "ray.yaml"),)), "ml").problems
    assert (problem.is_error, problem.field, "is Kueue's" in problem.cause) == (False, "spec.suspend", True)


@pytest.mark.parametrize("name", KEEP_THE_ADMISSION)
def test_an_edit_that_kueue_does_not_count_keeps_the_admission_and_the_head(sim, name):
    sim.up(queued())
    first_head = sim.uids("headgroup")
    sim.up(KEEP_THE_ADMISSION[name])
    assert (sim.uids("headgroup"), sim.admissions, sim.surprises, all_pods_are_placed(sim)) == (first_head, 1, 0, True)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("edited", [*LOSE_THE_ADMISSION.values(), *NEED_A_NEW_RAYCLUSTER.values(), cluster(group())])
def test_without_consent_an_edit_that_costs_the_admission_writes_nothing(sim, edited, continuous):
    before, stored = sim.up(queued()), sim.raycluster
    left = sim.commit(edited).apply(interrupt=True, continuous=continuous)
    assert ([block.reason for block in left.blocks], "Kueue" in told(left)) == ([Reason.HEAD], True)
    assert (sim.raycluster, sim.uids(), "Kueue" in sim.record.blocked.summary) == (stored, before, True)


@pytest.mark.parametrize("name", LOSE_THE_ADMISSION)
def test_with_consent_the_cluster_is_queued_again_in_one_write(sim, name):
    before, uid = sim.up(queued()), sim.raycluster["metadata"]["uid"]
    sim.has_room = False
    shown = sim.commit(LOSE_THE_ADMISSION[name]).plan(replace_head=True)
    assert "loses Kueue's admission" in told(shown)
    assert {name for each in shown.groups for name in (*each.replace, *each.delete)} == before.keys()

    written = [step for step in sim.rounds(replace_head=True) if step.kind == RAYCLUSTER]
    sim.settle()
    assert (len(written), sim.pods(), sim.plan().changed, dict(sim.plan().pending)) == (1, [], False, {})
    assert not any("nodeSelector" in each["spec"] for each in templates(sim.raycluster))

    sim.has_room = True
    sim.settle()
    assert (sim.plan().changed, sim.plan().ready, all_pods_are_placed(sim)) == (False, True, True)
    assert (sim.raycluster["metadata"]["uid"], sim.admissions, sim.surprises) == (uid, 2, 0)


@pytest.mark.parametrize("name", LOSE_THE_ADMISSION)
def test_a_cluster_that_is_admitted_again_before_the_operator_looks_is_not_queued_a_third_time(sim, name):
    before = sim.up(queued())
    for _ in sim.commit(LOSE_THE_ADMISSION[name]).rounds(replace_head=True):
        while sim.kueue_turn():
            pass
    sim.settle()
    assert (sim.plan().changed, sim.plan().ready, sim.admissions, sim.surprises) == (False, True, 2, 0)
    assert set(sim.uids().values()).isdisjoint(before.values())


@pytest.mark.parametrize(
    ("first", "edited"),
    [
        *((queued(), each) for each in NEED_A_NEW_RAYCLUSTER.values()),
        (queued(labels={PRIORITY: "urgent"}), queued()),
        (queued(), queued(annotations={ELASTIC: "true"})),
        (queued(), cluster(group())),
        (cluster(group()), queued()),
    ],
)
def test_with_consent_an_edit_that_kueue_forbids_makes_a_new_raycluster(sim, first, edited):
    sim.up(first)
    uid = sim.raycluster["metadata"]["uid"]
    shown = sim.commit(edited).plan(replace_head=True)
    assert [(each.action, each.recreate) for each in shown.objects] == [(Action.UPDATE, True)]
    sim.up(edited, replace_head=True)
    assert (sim.raycluster["metadata"]["uid"] != uid, len(sim.pods()), sim.surprises) == (True, 3, 0)


def test_a_selector_that_contradicts_the_flavor_is_not_written_onto_the_admission(sim):
    sim.up(queued())
    plan = sim.commit(queued(group(nodeSelector=dict.fromkeys(SELECTOR, "gpu")))).plan()
    assert (len(plan.blocks), "another value of the node selector pool" in told(plan)) == (1, True)


def test_a_selector_that_kueue_will_not_notice_is_warned_of(sim):
    sim.up(queued())
    assert "by its earlier selector" in told(sim.commit(KEEP_THE_ADMISSION["other selector"]).plan())


@pytest.mark.parametrize("labels", [{}, {QUEUE: "other-queue"}], ids=["requeued", "recreated"])
def test_nothing_ends_for_a_spec_that_kueue_refuses(sim, labels):
    before = sim.up(queued())
    sim.commit(queued(labels=labels, enableInTreeAutoscaling=True))
    assert "Kueue refuses the Ray autoscaler" in told(sim.plan())
    assert "denied the request" in told(sim.apply(replace_head=True))
    assert sim.uids() == before


def test_the_admission_needs_consent_even_if_the_head_has_not_started(sim):
    sim.commit(queued(head=head(fault="image-pull"))).apply()
    assert [block.reason for block in sim.commit(queued(head=head(memory="2Gi"))).plan().blocks] == [Reason.HEAD]


def test_an_approval_lets_sync_queue_the_cluster_again(sim):
    sim.up(queued())
    sim.commit(queued(group(replicas=3))).apply(continuous=True)
    sim.approve()
    sim.up(queued(group(replicas=3)), continuous=True)
    assert (len(sim.pods()), sim.admissions, sim.surprises) == (4, 2, 0)


@pytest.mark.parametrize("edited", [*LOSE_THE_ADMISSION.values(), *NEED_A_NEW_RAYCLUSTER.values()])
def test_a_waiting_cluster_is_edited_without_consent_and_goes_on_waiting(sim, edited):
    sim.up(queued())
    sim.preempt()
    uid = sim.raycluster["metadata"]["uid"]
    left = sim.commit(edited).apply()
    assert (left.changed, dict(left.pending), sim.pods(), sim.raycluster["metadata"]["uid"]) == (False, {}, [], uid)
    sim.has_room = True
    sim.settle()
    assert (sim.plan().changed, sim.plan().ready) == (False, True)


def test_a_waiting_cluster_loses_its_place_only_with_consent(sim):
    waiting(sim, queued(labels={PRIORITY: "urgent"}))
    assert "back of its queue" in told(sim.commit(queued()).plan())
    assert "Kueue forbids removing" in told(sim.plan(replace_head=True))
    assert not sim.apply(replace_head=True).changed
    assert PRIORITY not in sim.raycluster["metadata"]["labels"]


def test_what_an_eviction_puts_back_from_an_older_commit_is_removed_again(sim):
    sim.up(queued(group(nodeSelector={"disk": "slow"})))
    sim.up(queued())
    sim.preempt()
    assert templates(sim.raycluster)[1]["spec"]["nodeSelector"] == {"disk": "slow"}
    sim.apply()
    assert (templates(sim.raycluster)[1]["spec"].get("nodeSelector"), sim.raycluster["spec"]["suspend"]) == (None, True)


def test_a_selector_that_leaves_git_is_not_taken_for_kueues_after_a_crash(sim):
    sim.commit(queued(group(nodeSelector={"disk": "typo"}, fault="image-pull"))).apply()
    record_write = in_order(sim.commit(queued()).plan())[0]
    sim.take(record_write)
    sim.up(queued())
    assert templates(sim.raycluster)[1]["spec"]["nodeSelector"] == SELECTOR


def test_a_hand_edit_beside_the_admission_is_still_undone(sim):
    sim.up(queued())
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"spec": {"rayVersion": "2.40.0"}}, "kubectl-edit")
    assert [change.path for each in sim.plan().objects for change in each.changes] == ["rayVersion"]
    sim.up(queued())
    assert (sim.raycluster["spec"]["rayVersion"], all(map(is_placed, templates(sim.raycluster)))) == ("2.52.0", True)


def test_a_label_from_the_namespaces_default_queue_counts_and_rules_out_a_surge(sim):
    sim.default_queue, surging = "default", {"raysync.dev/max-surge": "1"}
    assert waiting(sim, cluster(group(), annotations=surging)).notes == ("it waits in the Kueue queue default",)
    sim.has_room = True
    sim.up(cluster(group(), annotations=surging))
    sim.up(cluster(group(annotations={"team": "a"}), annotations=surging))
    assert (sim.admissions, sim.surprises, all_pods_are_placed(sim)) == (1, 0, True)


def test_an_elastic_cluster_scales_and_rolls_without_consent_and_every_group_has_its_gate(sim):
    elastic = {"annotations": {ELASTIC: "true"}}
    sim.up(queued(**elastic))
    sim.up(queued(group(replicas=3, memory="2Gi"), **elastic))
    assert sim.admissions == 1
    sim.up(queued(group(replicas=3, memory="2Gi"), group("more", 1), **elastic), replace_head=True)
    assert [each["spec"]["schedulingGates"] for each in templates(sim.raycluster)] == [[{"name": ELASTIC}]] * 3


def test_an_admitted_cluster_is_adopted_as_it_is(sim):
    sim.kubernetes.create(RAYCLUSTER, KEY.namespace, queued(suspend=True), "kubectl")
    sim.settle()
    before, spec = sim.uids(), sim.raycluster["spec"]
    assert sim.commit(queued()).plan(adopt=True).changes == ()
    assert (sim.up(queued(), adopt=True), sim.raycluster["spec"], len(before)) == (before, spec, 3)


def test_adopted_containers_keep_the_spelling_that_kueue_admitted(sim):
    def as_helm_renders(**fields):
        workers = group(fields=fields)
        workers["template"]["spec"]["containers"][0]["securityContext"] = {}
        return queued(workers, suspend=True)

    sim.kubernetes.create(RAYCLUSTER, KEY.namespace, as_helm_renders(), "helm")
    sim.settle()
    sim.up(as_helm_renders(), adopt=True)
    first_head = sim.uids("headgroup")
    sim.up(as_helm_renders(rayStartParams={"num-cpus": "1"}))
    assert (sim.surprises, sim.uids("headgroup")) == (0, first_head)


def test_consent_to_one_requeue_does_not_cover_the_next_edit(sim):
    sim.up(queued())
    sim.has_room = False
    sim.commit(queued(group(replicas=3))).apply(replace_head=True)
    assert [block.reason for block in sim.commit(cluster(group(replicas=3))).plan().blocks] == [Reason.HEAD]


def test_consent_to_replace_only_the_head_does_not_cover_a_requeue(sim):
    tolerant = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
    sim.up(queued(**tolerant))
    workers, new_head = sim.uids("workers"), head(annotations={"team": "a"})
    sim.commit(queued(head=new_head, **tolerant)).round(replace_head=True)
    left = sim.commit(queued(group(replicas=3), head=new_head, **tolerant)).apply()
    assert ([block.reason for block in left.blocks], sim.uids("workers")) == ([Reason.HEAD], workers)


@pytest.mark.parametrize("edited", [LOSE_THE_ADMISSION["more replicas"], NEED_A_NEW_RAYCLUSTER["other queue"]])
def test_consent_outlasts_a_crash_once_the_edit_is_recorded(sim, edited):
    sim.up(queued())
    sim.take(in_order(sim.commit(edited).plan(replace_head=True))[0])
    sim.up(edited)
    assert (sim.admissions, sim.surprises) == (2, 0)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_the_raycluster_stays_if_the_next_ones_service_would_be_refused(sim, is_recorded):
    before = sim.up(queued())
    sim.commit(NEED_A_NEW_RAYCLUSTER["other queue"])
    if is_recorded:
        sim.take(in_order(sim.plan(replace_head=True))[0])
    sim.admit_service = lambda service: DryRun(Admission.REJECTED, "no Services")
    assert ("no Services" in told(sim.apply(replace_head=True)), sim.uids()) == (True, before)


def test_a_worker_leaves_a_cordoned_node_while_a_new_size_waits_for_consent(sim):
    protected = {"raysync.dev/protect-work": "true"}
    sim.commit(queued(annotations=protected)).apply()
    leaving = sim.names("workers")[0]
    sim.kubernetes.patch(POD, KEY._replace(name=leaving), {"spec": {"nodeName": "old"}})
    sim.cordoned_nodes = {"old": "2030-01-01T00:00:00Z"}
    left = sim.commit(queued(group(replicas=3), annotations=protected)).apply(continuous=True)
    assert (leaving in sim.names(), len(sim.pods()), sim.admissions, sim.surprises) == (False, 3, 1, 0)
    assert [block.reason for block in left.blocks] == [Reason.HEAD]


def test_what_a_requeue_takes_back_is_not_logged_as_drift(sim):
    sim.up(queued())
    plan = sim.commit(queued(group(replicas=3))).plan(replace_head=True, continuous=True)
    assert cluster_drift(plan, sim.kubernetes.snapshot.observe(KEY), was_in_sync=False) == []


def test_multikueues_managed_by_is_kept(sim):
    waiting(sim)
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"spec": {"managedBy": "kueue.x-k8s.io/multikueue"}}, "kueue")
    assert not sim.commit(queued(group(replicas=3))).apply().changed
    assert sim.raycluster["spec"]["managedBy"] == "kueue.x-k8s.io/multikueue"


def test_a_label_that_no_kueue_acts_on_never_gets_the_cluster_suspended():
    sim = Simulator("kuberay")
    sim.up(queued())
    sim.up(queued(group(replicas=3, memory="2Gi")))
    assert (len(sim.pods()), "suspend" in sim.raycluster["spec"]) == (4, False)


@pytest.mark.parametrize("seed", range(4))
def test_no_series_of_edits_lets_a_cluster_run_beyond_its_admission(seed):
    chance = random.Random(seed)
    sim = QueuedSimulator(lag=chance)
    edits = [*KEEP_THE_ADMISSION.values(), *LOSE_THE_ADMISSION.values(), *NEED_A_NEW_RAYCLUSTER.values()]
    for manifest in chance.choices(edits, k=6):
        if sim.pods() and chance.random() < 0.3:
            sim.preempt()
        sim.commit(manifest).apply(replace_head=True)
        sim.has_room = True
        sim.settle()
        sim.up(manifest, replace_head=True)
        assert (sim.surprises, all_pods_are_placed(sim)) == (0, True)


def test_the_direct_driver_refuses_a_new_queued_cluster_and_warns_of_one_that_runs():
    sim = Simulator("direct")
    refused = sim.commit(queued()).plan()
    [block] = refused.blocks
    assert (block.problem.field, refused.steps, refused.warnings) == (f"metadata.labels.{QUEUE}", (), ())
    assert "ml/ray: the direct driver cannot wait for Kueue" in block.problem.cause

    before = sim.up(cluster(group()))
    assert sim.up(queued()) == before
    assert "its pods run outside the queue team-queue" in told(sim.plan())
    assert sim.up(queued(suspend=True)) == {}
