"""Each fault at each point of each change. RAYSYNC_FAULTS is `all` or some faults' names; unset, a sample runs."""

import os
import queue
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import pytest

from tests.integration.faults.changes import CHANGES
from tests.integration.faults.faults import FAULTS, cases, until_reached
from tests.integration.faults.forking import Forker
from tests.integration.faults.trial import Trial
from tests.support.waiting import eventually

CHOSEN = os.environ.get("RAYSYNC_FAULTS", "")
SEED = os.environ.get("RAYSYNC_FAULTS_SEED", "1")
SAMPLE = 3
# Trials mostly wait.
AT_ONCE = 10 if CHOSEN else SAMPLE


@pytest.fixture(scope="module")
def prepared(sandbox, kube, tmp_path_factory):
    idle = queue.LifoQueue()

    @contextmanager
    def prepare(driver, change):
        forker, directory = idle.get()
        try:
            with Trial(sandbox, kube, forker, directory, driver, change) as trial:
                trial.prepare()
                yield trial
        finally:
            idle.put((forker, directory))

    with ExitStack() as stack:
        for _ in range(AT_ONCE):
            directory = tmp_path_factory.mktemp("trials")
            idle.put((stack.enter_context(closing(Forker(directory))), directory))
        yield prepare


@pytest.mark.timeout(900)
@pytest.mark.parametrize("driver", ["direct", "kuberay"])
@pytest.mark.parametrize("name", CHANGES)
def test_after_any_fault_the_next_run_finishes_the_change_safely(prepared, name, driver):
    change = CHANGES[name]
    with prepared(driver, change) as trial:
        deletable = trial.planned_deletions()
        trial.witness.restrict(change.floors, deletable)
        trial.apply(expect=0)
        # The Lease is taken and released in the same way whatever the change.
        possible = cases(trial.proxy, with_lease=name == "create")
        assert (("kill", "drain 2") in possible) == change.under_tasks
        # Deleted pods take a moment to go, and the garbage collector may be yet to learn of the CRD.
        eventually(lambda: len(trial.kube.list("pods", trial.namespace)) == pods_in(change.after), 90)
        wanted = trial.state()
        assert not trial.violations()

    def attempt(case):
        """Says whether the fault was injected. A run that missed it must end well too."""
        fault, point = case
        with prepared(driver, change) as trial:
            trial.witness.restrict(change.floors, deletable)
            hit = FAULTS[fault](trial, point)
            trial.free_lease()
            trial.apply(expect=0)
            with suppress(AssertionError):  # The comparison below says more.
                eventually(lambda: trial.state() == wanted, 15)
            assert trial.state() == wanted
            assert not trial.violations()
            return hit

    chosen = choose(possible, random.Random(f"{SEED} {name} {driver}"))
    if not chosen:
        pytest.skip(f"this change has no point for RAYSYNC_FAULTS={CHOSEN}")
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        outcomes = {case: pool.submit(until_reached, partial(attempt, case)) for case in chosen}
        failures = [f"{case}: {outcome.exception()}" for case, outcome in outcomes.items() if outcome.exception()]
    finally:
        pool.shutdown(cancel_futures=True)
    repeated = [case for case, outcome in outcomes.items() if not outcome.exception() and outcome.result() > 1]
    print(f"\n{name}, {driver}: {len(chosen)} trials, {len(failures)} failed; repeated to reach the point: {repeated}")
    if failures:
        print(*failures, sep="\n")  # Now, since the whole sweep takes minutes.
        pytest.fail("\n\n".join(failures), pytrace=False)


def choose(possible, chance):
    unknown = set(CHOSEN.split(",")) - {"", "all", *FAULTS}
    assert not unknown, f"RAYSYNC_FAULTS: there is no fault {min(unknown)}. Choose from: {', '.join(FAULTS)}"
    if not CHOSEN:
        return chance.sample(possible, SAMPLE)
    return [(fault, point) for fault, point in possible if CHOSEN == "all" or fault in CHOSEN.split(",")]


def pods_in(documents):
    specs = [each["spec"] for each in documents if each["kind"] == "RayCluster"]
    return sum(1 + sum(group["replicas"] for group in spec["workerGroupSpecs"]) for spec in specs)
