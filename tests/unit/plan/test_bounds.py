"""What was shown bounds what is done: later in the same run, and from a saved plan."""

from itertools import islice

import pytest

from raysync.document import Revision
from raysync.plan.budget import DeletionBudget
from raysync.plan.model import Plan
from raysync.plan.saved import dump_plan, load_plan
from raysync.problems import Failure
from tests.support.manifests import cluster, group, head
from tests.support.simulator import OPTIONS


def saved_plan(sim, **flags):
    return dump_plan(Plan(OPTIONS, Revision(), (sim.plan(**flags),)), sim.desired)


def objections(sim, data, **flags):
    saved = load_plan(data, "plan.json")
    sim.desired = saved.desired
    return [each.cause for each in saved.shown.objections(Plan(OPTIONS, Revision(), (sim.plan(**flags),)))]


def test_a_run_stops_before_deleting_more_than_it_showed(sim):
    sim.up(cluster(group(replicas=4)))
    shown = sim.commit(cluster(group(replicas=3))).plan()
    budget = DeletionBudget(shown.bounds, set(sim.uids().values()))

    assert budget.objection(shown.steps) is None
    assert "more of group workers" in budget.objection(sim.commit(cluster(group(replicas=2))).plan().steps).cause


def test_a_saved_plan_is_good_after_each_of_its_own_steps(sim):
    sim.up(cluster(group("a", 4), group("b")))
    data = saved_plan(sim.commit(cluster(group("a", 3, memory="2Gi"), group("c"))))
    found = [objections(sim, data) for _ in sim.rounds()]
    assert len(found) > 10
    assert not any(found)


@pytest.mark.parametrize("cut", range(1, 9))
def test_a_saved_head_replacement_is_good_wherever_it_was_cut(sim, cut):
    sim.up(cluster(group()))
    data = saved_plan(sim.commit(cluster(group(), head=head(memory="2Gi"))), replace_head=True)
    list(islice(sim.rounds(replace_head=True), cut))
    assert objections(sim, data, replace_head=True) == []


def test_routine_changes_to_pods_do_not_make_a_plan_stale(sim):
    sim.up(cluster(group(replicas=4)))
    data = saved_plan(sim.commit(cluster(group(replicas=4, memory="2Gi"))))
    evicted, unready, busy, _ = sim.names("workers")
    sim.evict(evicted)
    sim.set_state(unready, "not-ready")
    sim.busy = {busy}
    assert objections(sim, data) == []


def test_a_plan_is_stale_once_it_would_delete_more(sim):
    sim.up(cluster(group(replicas=4)))
    sim.lose(sim.names("workers")[0])
    data = saved_plan(sim.commit(cluster(group(replicas=2))))
    sim.up(cluster(group(replicas=4)))
    assert "would now delete 1 pod of group workers" in objections(sim, data)[0]


def test_a_plan_is_stale_once_it_would_interrupt_more(sim):
    sim.up(cluster(group()))
    data = saved_plan(sim.commit(cluster(group(memory="2Gi"))), interrupt=True)
    sim.busy = {sim.names("workers")[0]}
    assert "would now end work in group workers" in objections(sim, data, interrupt=True)[0]


@pytest.mark.parametrize("edit", [cluster(head=head(memory="2Gi")), cluster(suspend=True), cluster(name="other")])
def test_a_plan_is_stale_once_it_would_end_another_job(sim, edit):
    flags = {"replace_head": True, "interrupt": True, "prune": True, "allow_empty": True}
    sim.up(cluster())
    sim.jobs = ["shown"]
    data = saved_plan(sim.commit(edit), **flags)
    assert objections(sim, data, **flags) == []
    sim.jobs = ["later"]
    assert "would now end a job" in objections(sim, data, **flags)[0]


@pytest.mark.parametrize("data", [b"", b"[]", b'{"kind": "Pod"}', b'{"kind": "raysync.dev/plan", "formatVersion": 1}'])
def test_anything_else_is_not_taken_for_a_plan(data):
    with pytest.raises(Failure, match="not a saved plan"):
        load_plan(data, "plan.json")


def test_a_plan_from_a_later_release_is_refused():
    with pytest.raises(Failure, match="Upgrade raysync"):
        load_plan(b'{"kind": "raysync.dev/plan", "formatVersion": 4}', "plan.json")
