"""Which workers go, in what order, and what takes their place."""

import pytest

from raysync.plan.lookups import Admission, DryRun
from raysync.plan.model import Action, Reason
from raysync.plan.steps import Verb
from raysync.state.activity import Answer
from raysync.state.kinds import POD
from tests.support.manifests import cluster, group

ALWAYS = {"raysync.dev/replace-workers": "always"}


def workers(replicas=4, annotations=None, **pod):
    return cluster(group(replicas=replicas, **pod), annotations=annotations)


def ended(plan):
    return sorted(pod.name for step in plan.steps for pod in step.ends)


def old_pods(sim, old_hash):
    return [pod for pod in sim.pods("workers") if pod.hash == old_hash]


@pytest.mark.parametrize(
    ("replicas", "setting", "batch"), [(4, None, 1), (5, None, 2), (9, None, 3), (6, "4", 4), (6, "50%", 3)]
)
def test_the_next_batch_starts_when_the_last_is_ready(sim, replicas, setting, batch):
    sim.up(workers(replicas))
    sim.commit(workers(replicas, setting and {"raysync.dev/max-unavailable": setting}, memory="2Gi"))

    first = sim.drain().round()
    assert (len(ended(first)), first.groups[1].batch) == (batch, batch)
    assert ended(sim.drain().round()) == []
    sim.tick()
    assert len(ended(sim.drain().round())) == min(batch, replicas - batch)


@pytest.mark.parametrize("fault", ["crash", "image-pull"])
def test_old_pods_that_do_not_run_ray_go_first_and_at_once(sim, fault):
    sim.up(workers())
    for name in (broken := sim.names("workers")[:3]):
        sim.set_state(name, fault)

    assert ended(sim.commit(workers(memory="2Gi")).round()) == broken
    assert sim.questions == 1


def test_a_fix_is_not_stuck_behind_the_breakage(sim):
    sim.up(workers())
    sim.commit(workers(fault="crash")).apply()
    assert len(sim.deleted) == 1
    assert len(sim.up(workers(memory="2Gi"))) == 5


@pytest.mark.parametrize("fault", ["crash", "image-pull", "not-ready"])
def test_a_stalled_roll_heals_from_the_good_spec_and_a_revert_undoes_it(sim, fault):
    sim.up(workers())
    last_ready = sim.pods("workers")[0].hash
    assert "workers" in sim.commit(workers(fault=fault)).apply().pending
    sim.evict(old_pods(sim, last_ready)[0].name)
    sim.lose(old_pods(sim, last_ready)[1].name)

    sim.apply()
    serving = {pod.name: pod.uid for pod in old_pods(sim, last_ready) if pod.ready}
    assert (len(serving), len(sim.pods("workers"))) == (3, 4)
    assert serving.items() <= sim.up(workers()).items()


def test_the_good_spec_outlives_a_second_broken_edit(sim):
    sim.up(workers())
    last_ready = sim.pods("workers")[0].hash
    sim.commit(workers(fault="crash")).apply()
    sim.commit(workers(fault="image-pull")).apply()
    sim.lose(old_pods(sim, last_ready)[0].name)

    sim.apply()
    assert len(old_pods(sim, last_ready)) == 3


def test_old_pods_are_healed_while_a_quota_refuses_the_new_ones(sim):
    sim.up(workers())
    last_ready = sim.pods("workers")[0].hash
    sim.refuses = lambda pod: pod["metadata"]["labels"]["raysync.dev/hash"] != last_ready
    sim.commit(workers(memory="2Gi")).apply()
    sim.lose(sim.names("workers")[0])

    sim.apply()
    assert len(old_pods(sim, last_ready)) == 3


def test_unready_old_pods_are_not_drained_while_the_new_ones_are_refused(sim):
    sim.up(workers())
    for name in sim.names("workers"):
        sim.set_state(name, "not-ready")
    sim.refuses = lambda pod: True

    sim.commit(workers(memory="2Gi")).apply()
    assert len(sim.pods("workers")) == 3


def test_a_stalled_group_holds_up_no_other(sim):
    sim.up(cluster(group("a", 4), group("b", 4)))
    left = sim.commit(cluster(group("a", 4, fault="crash"), group("b", 4, memory="2Gi"))).apply()
    assert list(left.pending) == ["a"]
    assert [pod.group for pod in sim.deleted].count("b") == 4


def test_a_multi_host_replica_goes_and_is_held_as_one(sim):
    sim.up(workers(2, fields={"numOfHosts": 3}))
    names = sim.names("workers")
    sim.busy = {names[-1]}

    plan = sim.commit(workers(2, fields={"numOfHosts": 3}, memory="2Gi")).drain().round()
    assert (ended(plan), plan.groups[1].batch) == (names[:3], 3)
    sim.apply()
    assert set(names[3:]) <= set(sim.names())


def test_a_scale_down_spares_busy_workers(sim):
    sim.up(workers())
    names = sim.names("workers")
    sim.busy = set(names[2:])

    plan = sim.commit(workers(2)).drain().round()
    assert (ended(plan), plan.blocks) == (names[:2], ())


@pytest.mark.parametrize(
    "edit",
    [workers(memory="2Gi"), workers(0), cluster(), cluster(group(replicas=4), suspend=True)],
    ids=["roll", "scale-down", "removal", "suspend"],
)
def test_a_busy_worker_is_held_until_it_is_idle(sim, edit):
    before = sim.up(workers())
    sim.busy = {busy := sim.names("workers")[-1]}

    left = sim.commit(edit).apply()
    assert before.items() & sim.uids().items() == {(name, before[name]) for name in (busy, "ray-head")}
    assert left.groups[1].held == {busy: ("actor Trainer",)}
    assert [(block.reason, block.waits) for block in left.blocks] == [(Reason.BUSY, True)]
    sim.busy = set()
    assert not sim.apply().changed
    assert busy not in sim.names()


@pytest.mark.parametrize(("flags", "annotations"), [({"interrupt": True}, None), ({}, ALWAYS)])
def test_with_consent_a_busy_worker_goes_last(sim, flags, annotations):
    sim.up(workers())
    sim.busy = {busy := sim.names("workers")[-1]}

    assert list(sim.commit(workers(4, annotations, memory="2Gi")).plan(**flags).groups[1].interrupted) == [busy]
    assert not sim.apply(**flags).changed
    assert sim.deleted[-1].name == busy


@pytest.mark.parametrize("replicas", [3, 4])
def test_a_worker_named_in_git_goes_though_busy_and_does_not_come_back(sim, replicas):
    sim.up(workers())
    sim.busy = {busy := sim.names("workers")[0]}

    left = sim.commit(workers(replicas, fields={"scaleStrategy": {"workersToDelete": [busy]}})).apply()
    assert [pod.name for pod in sim.deleted] == [busy]
    assert (len(sim.pods("workers")), left.changed) == (replicas, False)
    assert busy not in sim.names()


def test_without_exec_an_error_from_ray_counts_as_busy(sim):
    sim.up(workers())
    sim.answer, sim.ray.has_exec = Answer.FAILED, False
    left = sim.commit(workers(2)).apply()
    assert sim.deleted == []
    assert left.blocks[0].problem.cause == "2 workers held until Ray answers"


def test_where_ray_cannot_be_asked_the_plan_warns_and_goes_on(sim):
    sim.up(workers())
    sim.answer, sim.ray.has_exec = Answer.UNREACHABLE, False
    plan = sim.commit(workers(2)).round()
    assert (len(sim.deleted), plan.groups[1].idle) == (2, False)
    assert "cannot be asked" in plan.warnings[0].cause


def test_ray_is_not_asked_when_no_worker_has_to_go(sim):
    sim.up(workers())
    sim.up(workers(6))
    assert sim.questions == 0


def test_a_worker_that_ray_was_not_asked_about_is_deleted_only_if_unchanged(sim):
    sim.up(workers(2))
    sim.set_state(sim.names("workers")[0], "image-pull")
    steps = [step for step in sim.commit(workers(0)).drain().plan().steps if step.ends]
    assert {step.ends[0].ray_running: bool(step.version) for step in steps} == {False: True, True: False}


def test_labels_and_annotations_reach_no_pod(sim):
    sim.up(workers())
    plan = sim.commit(cluster(group(replicas=4), labels={"team": "a"}, annotations={"note": "b"})).plan()
    assert plan.action is Action.UPDATE
    assert {step.verb for step in plan.steps} == {Verb.PATCH}
    assert POD not in {step.kind for step in plan.steps}


def test_a_rejected_template_blocks_every_template_and_the_cluster_still_scales(sim):
    before = sim.up(cluster(group("a"), group("b")))
    sim.admit = lambda pod: DryRun(Admission.REJECTED if "-a-" in pod["metadata"]["name"] else Admission.ADMITTED)

    left = sim.commit(cluster(group("a", memory="2Gi"), group("b", 3, memory="2Gi"))).apply()
    assert [block.reason for block in left.blocks] == [Reason.PREFLIGHT]
    assert before.items() < sim.uids().items()


def test_an_approval_lasts_through_its_roll_and_no_longer(sim):
    sim.up(workers())
    sim.busy = set(sim.names("workers"))
    sim.commit(workers(memory="2Gi")).apply(continuous=True)
    sim.approve()

    assert not sim.apply(continuous=True).changed
    sim.busy = set(sim.names("workers"))
    assert sim.commit(workers()).apply(continuous=True).blocks
    sim.busy = set()
    sim.up(workers())
    sim.busy = set(sim.names("workers"))
    assert sim.commit(workers(memory="2Gi")).apply(continuous=True).blocks
