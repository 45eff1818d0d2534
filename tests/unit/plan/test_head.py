"""When the head may go, and who goes with it."""

from itertools import islice

import pytest

from raysync.plan.model import Reason
from raysync.spec import HEAD
from raysync.state.activity import Answer
from raysync.state.kinds import RECORD
from tests.support.manifests import cluster, group, head

BIGGER = head(memory="2Gi")
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
NEWER = "rayproject/ray:2.52.1"


def with_policy(policy):
    return cluster(group(), head=BIGGER, annotations={"raysync.dev/replace-head": policy})


def reasons(plan):
    return [block.reason for block in plan.blocks]


def record_only(sim, **flags):
    """A run that dies after its first write."""
    assert [step.kind for step in islice(sim.rounds(**flags), 1)] == [RECORD]


def test_a_blocked_head_blocks_every_template_and_names_the_jobs(sim):
    before = sim.up(cluster(group("a"), group("b")))
    sim.jobs = ["train-7"]

    left = sim.commit(cluster(group("a", memory="2Gi"), group("c"), head=BIGGER)).apply()
    assert sim.uids() == before
    assert "ends 1 running job (train-7). Pass --replace-head." in str(left.blocks[0].problem)
    assert (left.steps, left.pending) == ((), {})


def test_a_blocked_cluster_scales_and_heals_from_its_recorded_templates(sim):
    sim.up(cluster(group()))
    old = sim.pods("workers")[0]
    sim.evict(old.name)

    sim.commit(cluster(group(replicas=4, memory="2Gi"), head=BIGGER))
    assert "recorded templates" in sim.plan().notes[0]
    assert reasons(sim.apply()) == [Reason.HEAD]
    assert [pod.hash for pod in sim.pods("workers")] == [old.hash] * 4


def test_nothing_is_created_while_the_old_head_terminates(sim):
    sim.up(cluster(group()))
    plan = sim.commit(cluster(group(), head=BIGGER)).round(replace_head=True)
    assert "without GCS fault tolerance" in plan.notes[0]

    sim.tick(lambda pod: not pod.is_head)
    waiting = sim.round()
    assert sim.pods() == []
    assert "kubectl delete pod -n ml ray-head --force" in waiting.warnings[0].remedy
    assert not sim.apply().changed


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (cluster(group(), head=BIGGER, **REDIS), None),
        (cluster(group(image=NEWER), head=head(image=NEWER), **REDIS), "Ray changes from 2.52.0 to 2.52.1"),
        (cluster(group(), gcsFaultToleranceOptions={"redisAddress": "other:6379"}), "another place"),
        (cluster(group()), "without GCS fault tolerance"),
    ],
)
def test_with_fault_tolerance_workers_stay_if_they_can_join_the_new_head(sim, edit, why):
    sim.up(cluster(group(), **REDIS))
    plan = sim.commit(edit).round(replace_head=True)

    assert len(sim.deleted) == (3 if why else 1)
    assert (why or "no job is running") in plan.notes[0]
    assert not sim.apply().changed


def test_workers_that_outlive_their_head_are_not_rolled_until_ray_answers(sim):
    sim.up(cluster(group(replicas=4), **REDIS))
    sim.busy = set(sim.names("workers"))
    sim.commit(cluster(group(replicas=4, memory="2Gi"), head=BIGGER, **REDIS)).apply(replace_head=True)
    assert [pod.name for pod in sim.deleted] == ["ray-head"]


def test_losing_a_fault_tolerant_head_lets_no_refused_change_through(sim):
    sim.up(cluster(group(), **REDIS))
    workers, old = sim.uids("workers"), sim.pods(HEAD)[0]
    sim.commit(cluster(group(image=NEWER), head=head(image=NEWER), **REDIS)).apply()
    sim.lose(old.name)

    assert reasons(sim.apply()) == [Reason.HEAD]
    assert (sim.uids("workers"), sim.pods(HEAD)[0].hash) == (workers, old.hash)


@pytest.mark.parametrize(("fault", "expected"), [("image-pull", []), ("crash", []), ("not-ready", [Reason.HEAD])])
def test_only_a_head_that_cannot_hold_work_needs_no_consent(sim, fault, expected):
    sim.up(cluster(group()))
    sim.set_state("ray-head", fault)
    assert reasons(sim.commit(cluster(group(), head=BIGGER)).apply()) == expected
    assert bool(sim.deleted) != bool(expected)


def test_a_pending_head_that_starts_in_time_needs_consent_after_all(sim):
    before = sim.up(cluster(group()))
    sim.set_state("ray-head", "image-pull")
    record_only(sim.commit(cluster(group(), head=BIGGER)))
    sim.set_state("ray-head", None)

    assert reasons(sim.apply()) == [Reason.HEAD]
    assert sim.uids() == before


def test_always_replaces_the_head_and_says_what_that_ends(sim):
    sim.up(cluster(group()))
    sim.jobs = ["train-7"]
    plan = sim.commit(with_policy("always")).round()
    assert (len(sim.deleted), list(plan.ends_jobs)) == (3, ["train-7"])
    assert "replacing the head ends 1 running job (train-7)" in plan.notes


def test_when_idle_waits_and_shows_what_it_will_do(sim):
    before = sim.up(cluster(group()))
    sim.jobs = ["train-7"]

    plan = sim.commit(with_policy("when-idle")).plan()
    assert (plan.blocks[0].waits, plan.bounds.total(), sim.questions) == (True, 3, 1)
    sim.apply()
    assert sim.uids() == before
    sim.jobs = []
    assert not sim.apply().changed


@pytest.mark.parametrize("answer", [Answer.FAILED, Answer.UNREACHABLE])
def test_when_idle_needs_rays_word(sim, answer):
    sim.up(cluster(group()))
    sim.answer = answer
    assert reasons(sim.commit(with_policy("when-idle")).apply()) == [Reason.HEAD]
    assert sim.deleted == []


def test_when_idle_asks_again_after_a_run_that_died_before_deleting_the_head(sim):
    before = sim.up(cluster(group()))
    record_only(sim.commit(with_policy("when-idle")))
    sim.jobs = ["train-8"]

    assert reasons(sim.apply()) == [Reason.HEAD]
    assert sim.uids() == before


def test_a_run_that_finishes_a_consented_replacement_says_what_it_ends(sim):
    sim.up(cluster(group()))
    record_only(sim.commit(cluster(group(), head=BIGGER)), replace_head=True)
    sim.jobs = ["train-8"]

    plan = sim.plan()
    assert (plan.blocks, list(plan.ends_jobs)) == ((), ["train-8"])
    assert "an earlier run had consent" in plan.notes[0]


def test_consent_for_one_head_does_not_pass_for_another_and_a_revert_cancels_it(sim):
    before = sim.up(cluster(group()))
    record_only(sim.commit(cluster(group(), head=BIGGER)), replace_head=True)

    assert reasons(sim.commit(cluster(group(), head=head(memory="3Gi"))).apply()) == [Reason.HEAD]
    assert sim.up(cluster(group())) == before
    assert reasons(sim.commit(cluster(group(), head=BIGGER)).apply()) == [Reason.HEAD]


def test_a_lost_record_gives_no_consent(sim):
    before = sim.up(cluster(group(), **REDIS))
    sim.lose_record()

    assert reasons(sim.commit(cluster(group(memory="2Gi"), head=BIGGER, **REDIS)).apply()) == [Reason.HEAD]
    assert sim.uids() == before
    assert "no record of the old head" in sim.plan(replace_head=True).notes[0]


def test_an_approval_is_bound_to_the_change_that_was_shown(sim):
    sim.up(cluster(group()))
    assert "raysync approve ml/ray" in str(sim.commit(with_policy("never")).apply(continuous=True).blocks[0].problem)
    sim.approve()

    assert reasons(sim.commit(cluster(group(), head=head(memory="3Gi"))).plan(continuous=True)) == [Reason.HEAD]
    assert not sim.commit(with_policy("never")).apply(continuous=True).changed
    assert not sim.record.approved


@pytest.mark.parametrize(("jobs", "busy"), [(["train-7"], set()), ([], {"ray-head"})])
def test_suspending_keeps_a_head_that_has_work(sim, jobs, busy):
    sim.up(cluster(group()))
    sim.jobs, sim.busy = jobs, busy

    left = sim.commit(cluster(group(), suspend=True)).apply()
    assert (sim.names(), reasons(left)) == (["ray-head"], [Reason.BUSY])
    assert "suspending ends" in sim.round(interrupt=True).notes[0]
    assert sim.names() == []


def test_a_head_changes_without_consent_while_it_is_suspended(sim):
    sim.up(cluster(group()))
    sim.up(cluster(group(), head=BIGGER, suspend=True))
    assert len(sim.up(cluster(group(), head=BIGGER))) == 3
