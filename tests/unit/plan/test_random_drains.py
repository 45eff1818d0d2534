"""No series of edits, surges, crashes and gaps in Ray's lists loses work. Each seed is one series."""

import random

import pytest

from raysync.values import replace
from tests.support.edits import edited, first_shape, seeds
from tests.support.simulator import Simulator, in_order
from tests.unit.drivers.test_kuberay_lag import lagging_simulator, named_pods
from tests.unit.plan.test_random_edits import assert_converged

SEEDS = seeds(12)


def a_second_of_sync(sim, rng):
    """Now and then the process dies between two steps, or is away until a drained container has restarted."""
    steps = in_order(sim.plan(continuous=True))
    if rng.random() < 0.15:
        steps = steps[: rng.randint(0, len(steps))]
        sim.forget()
    for step in steps:
        sim.take(step)
        if sim.operator:
            sim.operator.notice()
    if sim.operator:
        sim.operator.take_turn()
    # An operator that lags is still quicker than Ray's start. For one that is down, see docs/reference/kuberay.md.
    handed_over = named_pods(sim) if sim.operator else set()
    for name in sorted(sim.ray.left & set(sim.names()) - handed_over):
        if rng.random() < 0.05:
            sim.ray.restart(name)
    sim.tick(lambda pod: rng.random() < 0.7 and (pod.terminating or pod.name not in handed_over))


@pytest.mark.parametrize("driver", ["direct", "kuberay"])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_pod_goes_while_ray_has_work_on_it(driver, seed):
    rng = random.Random(seed)
    sim = lagging_simulator(random.Random(seed)) if driver == "kuberay" else Simulator(driver)
    shape = first_shape(rng)
    sim.up(shape.manifest)
    ray = sim.ray
    ray.jobs, ray.task_seconds, ray.miss_chance = ["stream"], 4, rng.choice((0, 0.3))
    for _ in range(6):
        new = replace(edited(shape, rng), surge=rng.choice(("0", "1", "50%")))
        shape = replace(new, head_memory=shape.head_memory, fault_tolerant=shape.fault_tolerant)
        taking_work = [pod.name for pod in ray.joined() if not pod.is_head and pod.name not in ray.cordoned]
        for holders in (ray.busy, ray.bundles, ray.objects):
            holders.clear()
            holders.update(name for name in taking_work if rng.random() < 0.08)
        sim.commit(shape.manifest)
        for _ in range(rng.randint(1, 20)):
            a_second_of_sync(sim, rng)
            assert ray.lost == []
            assert not ray.cordoned & (ray.busy | ray.bundles)

    ray.jobs, ray.task_seconds, ray.busy, ray.bundles, ray.objects = [], 0, set(), set(), set()
    for _ in range(150):
        if not sim.round(continuous=True).changed and sim.plan().ready:
            break
        sim.tick()
    assert_converged(sim)
    assert ray.lost == []
