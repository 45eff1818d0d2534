from types import SimpleNamespace

import pytest

from raysync.engine.executor import Outcome
from raysync.engine.reconciler import Reconciler
from raysync.plan.model import Action, ClusterPlan, GangEffect, GroupEffect
from raysync.spec.model import Key
from raysync.state.record import Driver
from raysync.state.snapshot import ObservedCluster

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
    planner = SimpleNamespace(store=SimpleNamespace(live=lambda key: ObservedCluster()))
    reconciler = Reconciler(planner, SimpleNamespace(run=lambda steps, skip: Outcome()))
    groups = (GroupEffect("gpu", wanted=wanted, ready=ready),)
    assert reconciler.act(ClusterPlan(Key("ml", "ray"), driver, Action.NONE, groups=groups, gang=gang)).again == seconds
