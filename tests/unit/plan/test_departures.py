"""A cluster that left the source, and one whose source cannot be trusted."""

from itertools import islice

import pytest

from raysync.plan.model import Action, Reason
from raysync.problems import Problem
from raysync.state.activity import Answer
from raysync.state.kinds import RECORD
from raysync.state.labels import Owner
from raysync.values import replace
from tests.support.manifests import cluster, group
from tests.support.simulator import in_order

OTHER = cluster(name="other")


def test_workers_go_first_and_the_record_last(sim):
    sim.up(cluster(group()))
    steps = in_order(sim.commit(OTHER).drain(prune=True).plan(prune=True))
    assert [step.key.name for step in steps] == [*sim.names("workers"), "ray-head", "ray-head-svc", "raysync.ml.ray"]
    assert steps[-1].kind == RECORD


@pytest.mark.parametrize("cut", range(1, 5))
def test_an_interrupted_prune_is_finished_by_the_next(sim, cut):
    sim.up(cluster(group()))
    list(islice(sim.commit(OTHER).rounds(prune=True), cut))
    assert sim.record
    assert sim.apply(prune=True).action is Action.NONE
    assert (sim.record, sim.pods()) == (None, [])


@pytest.mark.parametrize("work", [{"jobs": ["train-7"]}, {"busy": {"ray-head"}}, {"answer": Answer.FAILED}])
def test_work_holds_a_prune_unless_interrupted(sim, work):
    before = sim.up(cluster(group()))
    vars(sim.ray).update(work)

    assert sim.commit(OTHER).apply(prune=True).blocks[0].waits
    assert sim.uids() == before
    sim.apply(prune=True, interrupt=True)
    assert sim.pods() == []


def test_no_flag_prunes_a_protected_cluster(sim):
    sim.up(cluster(group(), annotations={"raysync.dev/prune": "false"}))
    plan = sim.commit(OTHER).plan(prune=True, interrupt=True, allow_empty=True)
    assert (plan.action, plan.steps) == (Action.ORPHAN, ())
    assert "raysync release ml/ray" in plan.notes[0]


def test_a_source_with_any_error_prunes_nothing(sim):
    sim.up(cluster(group()))
    sim.desired = replace(sim.commit(OTHER).desired, problems=(Problem("a file cannot be read"),))
    assert sim.plan(prune=True).steps == ()


def test_another_app_prunes_nothing(sim):
    sim.up(cluster(group()))
    assert sim.commit(OTHER).plan(prune=True, owner=Owner("staging", "ml")).steps == ()


@pytest.mark.parametrize("source", ["departed", "unreadable"])
def test_sync_heals_from_the_record_and_apply_does_not(sim, source):
    sim.up(cluster(group()))
    sim.lose(sim.names("workers")[0])
    sim.desired = sim.commit(OTHER).desired if source == "departed" else None

    assert sim.plan().steps == ()
    sim.apply(continuous=True)
    assert len(sim.pods()) == 3


def test_an_approval_prunes_beside_sync_and_survives_an_unreadable_source(sim):
    sim.up(cluster(group()))
    sim.commit(OTHER).apply(continuous=True)
    assert sim.record.blocked.code == Reason.PRUNE
    sim.approve()
    sim.desired = None
    sim.apply(continuous=True)
    assert len(sim.pods()) == 3

    sim.commit(OTHER).apply(continuous=True)
    assert (sim.record, sim.pods()) == (None, [])
