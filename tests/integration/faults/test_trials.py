"""A whole trial fails when raysync really does what its checks forbid."""

import pytest

from raysync.values import replace
from tests.integration.faults.bench import Bench
from tests.integration.faults.changes import CHANGES
from tests.integration.faults.programs import ApplyTrial, SyncTrial
from tests.support.proxy import Drop


@pytest.fixture(scope="module")
def bench(sandbox, kube, tmp_path_factory):
    with Bench(sandbox, kube, tmp_path_factory.mktemp("bench")) as running:
        yield running


@pytest.mark.parametrize("name", ["drain", "prune", "job-edit"])
def test_work_that_is_ended_without_the_witness_having_consented_fails_the_trial(bench, name):
    change = replace(CHANGES[name], flags=(*CHANGES[name].flags, "--interrupt"), job_seconds=None, task_seconds=None)
    with ApplyTrial(bench, change, change.drivers[0]) as trial:
        trial.prepare(change.deletable)
        trial.make_change()
        with pytest.raises(AssertionError, match="was deleted while Ray had work on it"):
            trial.check(change.outcome, seconds=90)


def test_a_trial_still_passes_when_ray_is_too_slow_to_list_its_jobs(bench):
    with ApplyTrial(bench, CHANGES["prune"], "direct") as trial:
        trial.prepare(None)
        trial.make_change(lambda request: Drop if request.path.endswith("/api/jobs/") else None)
        assert any(each.path.endswith("/component_activities") for each in trial.proxy.requests)
        trial.check(trial.change.outcome)


def test_a_second_run_of_a_job_fails_the_trial(bench):
    change = CHANGES["job"]
    with ApplyTrial(bench, change, "kuberay") as trial:
        trial.prepare(change.deletable)
        trial.make_change()
        trial.run(["rerun", "train", "--wait"])
        with pytest.raises(AssertionError, match=r"runs is \['first', 'first'\], not \['first'\]"):
            trial.check(change.outcome, seconds=0)


def test_a_companion_that_is_not_pruned_fails_the_trial(bench):
    change = replace(CHANGES["companions"], settings="")
    with ApplyTrial(bench, change, "direct") as trial:
        trial.prepare({})
        trial.make_change()
        with pytest.raises(AssertionError, match=r"companions is .*'password'"):
            trial.check(change.outcome, seconds=0)


def test_a_sync_that_ends_when_it_should_carry_on_fails_the_trial(bench):
    with SyncTrial(bench, CHANGES["create"], "direct") as trial:
        trial.prepare({})
        with pytest.raises(AssertionError, match="sync ended by itself"):
            trial.make_change(lambda _request: trial.kill())
