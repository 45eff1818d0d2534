"""When a driver asks for another look although no watch has reported a change."""

import pytest

from raysync.drivers.planning import DRIVERS
from raysync.plan.model import Action, ClusterPlan, GangEffect, GroupEffect
from raysync.spec.annotations import BATCH_SCHEDULER
from raysync.spec.model import Key
from raysync.state.record import Driver
from tests.support.manifests import cluster, group

GANG = GangEffect("yunikorn", "root.ml", 3, {})


@pytest.mark.parametrize(
    ("driver", "gang", "wanted", "ready", "seconds"),
    [
        (Driver.KUBERAY, GANG, 3, 0, 30),
        (Driver.KUBERAY, GANG, 3, 1, None),
        (Driver.KUBERAY, GANG, 0, 0, None),
        (Driver.KUBERAY, None, 3, 0, None),
        (Driver.DIRECT, GANG, 3, 0, None),
    ],
)
def test_only_a_gang_that_waits_under_the_operator_is_planned_again_on_a_timer(driver, gang, wanted, ready, seconds):
    groups = (GroupEffect("gpu", wanted=wanted, ready=ready),)
    plan = ClusterPlan(Key("ml", "ray"), driver, Action.NONE, groups=groups, gang=gang)
    assert DRIVERS[driver].recheck_seconds(plan) == seconds


@pytest.mark.parametrize(("driver", "seconds"), [("kuberay", 30), ("direct", None)])
def test_a_plan_carries_its_drivers_timer(sim, driver, seconds):
    sim.serves, sim.dry_write = lambda kind: True, lambda step: ""
    sim.commit(cluster(group(), annotations={BATCH_SCHEDULER: "yunikorn"}))
    assert sim.plan(driver=driver).recheck_seconds == seconds
