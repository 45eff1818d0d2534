"""Edits, reruns, endings, deletions and failed writes in any order: no spec or rerun is ever run twice."""

import random
from collections import Counter

import pytest

from raysync.kube.errors import LeaseLost, Unreachable
from raysync.plan.steps import Verb
from raysync.state.kinds import RAYJOB
from raysync.state.rayjob import Phase
from tests.support.edits import seeds
from tests.support.job_simulator import JobSimulator, refusal
from tests.support.kueue_edits import QUEUE
from tests.support.workloads import job

WAYS = {
    "held": {"shutdownAfterJobFinishes": True},
    "not-held": {},
    "queued": {"shutdownAfterJobFinishes": True, "labels": {QUEUE: "team-queue"}},
}

FAULTS = {
    "crash-before": lambda: LeaseLost("crashed"),
    "crash-after": lambda: LeaseLost("crashed"),
    "refused": lambda: refusal(403),
    "lost": lambda: Unreachable("the request was lost"),
    "no-reply": lambda: Unreachable("the reply was lost"),
}


class Story:
    """Each request, which is an edit or a rerun, is given time to be carried out before the next."""

    def __init__(self, way, seed):
        self.sim, self.chance, self.fields = JobSimulator(), random.Random(seed), WAYS[way]
        self.way, self.may_be_lost, self.restarts_at_deletion = way, False, None

    def meanwhile(self, during_round=False):
        sim, chance = self.sim, self.chance
        if chance.random() < 0.5:
            self.operate()
        if chance.random() < 0.3:
            sim.end(chance.choice(["SUCCEEDED", "FAILED"]))
        if sim.live and chance.random() < 0.08:
            # Without the operator's finalizer, nobody sees whether a release was in time.
            is_being_released = during_round and "status" not in sim.live
            self.lose_if(is_being_released or sim.run is None or sim.run.phase is not Phase.HELD, sim.live)
            if during_round and self.restarts_at_deletion is None:
                self.restarts_at_deletion = sim.restarts
            sim.delete()
        if chance.random() < 0.1:
            sim.restart()

    def lose_if(self, is_past_return, rayjob):
        has_run = any(each["metadata"]["uid"] == rayjob["metadata"]["uid"] for each in self.sim.runs)
        self.may_be_lost |= is_past_return and not has_run

    def operate(self):
        if self.way == "queued" and self.sim.live:
            self.sim.patch({"spec": {"suspend": False}})
        self.sim.operate()

    def disturb(self, step, write):
        self.meanwhile(during_round=True)
        fault = self.chance.choice(list(FAULTS)) if self.chance.random() < 0.4 else None
        is_note = step.verb is Verb.PATCH and "data" not in step.body and step.kind != RAYJOB
        is_single_create = step.if_not_taken is not None
        records_intent = step.kind != RAYJOB and self.way != "held"
        self.may_be_lost |= bool(
            (is_note and fault)
            or (is_single_create and fault in ("crash-before", "lost"))
            or (records_intent and fault == "crash-after")
        )
        if fault in (None, "crash-after", "no-reply"):
            write()
        if fault:
            raise FAULTS[fault]()

    def carry_out(self):
        """Returns how many runs were started."""
        sim, before = self.sim, len(self.sim.runs)
        self.may_be_lost, self.restarts_at_deletion, sim.disturb = False, None, self.disturb
        for _ in range(self.chance.randrange(12)):
            sim.round(continuous=self.chance.random() < 0.5)
            self.meanwhile()
        sim.disturb = lambda _step, write: write()
        for _ in range(3):
            sim.apply()
            self.operate()
            sim.end("SUCCEEDED")
        assert not sim.apply().changed
        # Only the process that saw a job go while it was being released knows that it never ran.
        self.may_be_lost |= self.restarts_at_deletion not in (None, sim.restarts)
        return len(sim.runs) - before


@pytest.mark.parametrize("seed", seeds(15))
@pytest.mark.parametrize("way", WAYS)
def test_each_spec_and_each_rerun_runs_at_most_once_and_exactly_once_unless_it_was_lost(way, seed):
    story, tally = Story(way, seed), Counter()
    for number in range(12):
        if number and story.chance.random() < 0.4:
            story.sim.rerun(f"request-{number}")
        else:
            story.sim.commit(job(entrypoint=f"spec {number}", **story.fields))
        runs = story.carry_out()
        tally[runs] += 1
        assert runs <= 1
        assert runs or story.may_be_lost
        # A run that was missed is never passed off as a success.
        assert runs or story.sim.plan().failure
    assert tally[1] >= 3


@pytest.mark.parametrize("way", WAYS)
def test_a_crash_after_each_write_of_an_edit_starts_no_second_run(way):
    missed = 0
    for writes in range(1, 8):
        story, left = Story(way, 0), iter(range(writes - 1))
        sim = story.sim.commit(job(entrypoint="old", **story.fields))
        sim.apply()
        story.operate()
        sim.end("SUCCEEDED")

        def crash(_step, write, left=left):
            write()
            if next(left, None) is None:
                raise LeaseLost("crashed")

        sim.commit(job(entrypoint="new", **story.fields)).disturb = crash
        for _ in range(8):
            if len(sim.round().steps) and sim.run.phase is Phase.INTENDED and not sim.live:
                break
            story.operate()
            if sim.is_running:
                sim.vanish()
                sim.restart()
        sim.disturb = lambda _step, write: write()
        sim.apply()
        story.operate()
        runs = [each["spec"]["entrypoint"] for each in sim.runs]
        assert runs in (["old"], ["old", "new"])
        missed += runs == ["old"]
    assert (missed == 0) == (way == "held")
