"""A sample of the sweep. `make faults` runs all of it."""

import os

import pytest

from tests.integration.faults.bench import Bench
from tests.integration.faults.changes import CHANGES
from tests.integration.faults.sweep import Choice, Sweep

SEED = int(os.environ.get("RAYSYNC_FAULTS_SEED", "1"))
SAMPLE = 1


@pytest.mark.timeout(1200)
def test_after_any_fault_the_change_is_finished_safely(sandbox, kube, tmp_path):
    with Bench(sandbox, kube, tmp_path) as bench:
        sweep = Sweep(bench, Choice(sample=SAMPLE, seed=SEED), at_once=6)
        sweep.run()
    assert not sweep.failures(), sweep.summary()
    assert {each.case.change for each in sweep.outcomes if each.case.point} == set(CHANGES)


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("change", "driver", "resource"),
    [("prune", "kuberay", "pods"), ("scale", "kuberay", "pods"), ("companions", "direct", "configmaps")],
)
def test_a_list_that_is_wrongly_empty_ends_no_work_and_forgets_nothing(
    sandbox, kube, tmp_path, change, driver, resource
):
    with Bench(sandbox, kube, tmp_path) as bench:
        sweep = Sweep(bench, Choice(("apply",), (change,), (driver,), ("empty-list",), resource), at_once=1)
        sweep.run()
    assert [(each.case.point, each.failure) for each in sweep.outcomes] == [("", None), (resource, None)]
