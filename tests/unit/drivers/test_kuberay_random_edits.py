"""What holds for any series of edits under an operator that lags at random. Each seed is one series."""

import random
from contextlib import suppress
from itertools import count, islice

import pytest

from raysync.spec import HEAD
from raysync.values import replace
from tests.support.edits import edited, first_shape, seeds
from tests.support.simulator import BeyondThePlan
from tests.unit.drivers.test_kuberay_lag import lagging_simulator, named_pods
from tests.unit.plan.test_random_edits import CONSENT, FAULTS, assert_converged, assert_within, ready_replicas

# A few keep `make unit` quick. Ask for more after changing the driver.
SEEDS = seeds(8)


def running(shape, seed):
    sim = lagging_simulator(random.Random(seed))
    sim.up(shape.manifest)
    return sim


def unhurried_rounds(sim, rng, **flags):
    """Pods start and end in any order. Like a user, it runs again if a pod that no plan could show stops it."""
    for _ in range(3):
        known, shown = set(sim.uids().values()), sim.plan(**flags).bounds
        try:
            yield from sim.rounds(lambda: sim.tick(lambda _: rng.random() < 0.6), **flags)
            return
        except BeyondThePlan:
            ending = [pod for step in sim.plan(**flags).steps for pod in step.ends if pod.alive]
            if all(pod.uid in known or shown[pod.group, pod.hash] for pod in ending):
                raise
    raise AssertionError("apply keeps asking for a new plan")


def finish(sim, rng, **flags):
    """A second run may only clear away what the operator made from the write before the last: see test_kuberay_lag."""
    list(unhurried_rounds(sim, rng, **flags))
    at_the_end = set(sim.uids().values())
    sim.settle()
    if sim.plan().changed:
        deletions = len(sim.deleted)
        list(unhurried_rounds(sim, rng, **flags))
        sim.settle()
        assert sim.deleted[deletions:]
        assert at_the_end.isdisjoint(pod.uid for pod in sim.deleted[deletions:])


def watch_floors(sim, old, new):
    """Checked as each pod is deleted, since the operator does that some time after raysync's write."""
    wanted = sim.desired.clusters[0]
    rolls = not new.replaces_head_of(old) or (old.fault_tolerant and new.fault_tolerant)
    # A group whose number of hosts changes goes all at once.
    same_hosts = {name for name, each in new.groups.items() if old.groups.get(name, each).hosts == each.hosts}
    floors = {
        each.name: each.replicas - wanted.policy.batch_size(each.replicas)
        for each in wanted.workers
        if rolls and each.name in same_hosts
    }

    def check(pod):
        if pod.ready and pod.group in floors:
            assert ready_replicas(sim, pod.group) >= floors[pod.group], f"{pod.name} was one too many"

    sim.kubernetes.on_pod_delete = check


def deleted_of(sim, before):
    """A lagging operator may also make pods from an old template, which then go too."""
    return [pod for pod in sim.deleted if pod.uid in before.values()]


@pytest.mark.parametrize("seed", SEEDS)
def test_apply_converges_within_the_plan_and_keeps_untouched_pods(seed):
    rng = random.Random(seed)
    shape = first_shape(rng)
    sim = running(shape, seed)
    for _ in range(8):
        old, shape = shape, edited(shape, rng)
        before, kept = sim.uids(), [sim.uids(name) for name in shape.untouched_since(old)]
        first = sim.commit(shape.manifest).plan(**CONSENT)
        sim.deleted.clear()
        watch_floors(sim, old, shape)
        finish(sim, rng, **CONSENT)

        assert_converged(sim)
        assert_within(sim, first, before)
        assert len(deleted_of(sim, before)) == sum(len(each.replace + each.delete) for each in first.groups)
        assert all(each.items() <= sim.uids().items() for each in kept)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_that_is_cut_after_any_step_is_finished_by_the_next(seed):
    rng = random.Random(seed)
    old = first_shape(rng)
    new = edited(edited(old, rng), rng)
    for cut in count(1):
        sim = running(old, seed)
        before, kept = sim.uids(), [sim.uids(name) for name in new.untouched_since(old)]
        first = sim.commit(new.manifest).plan(**CONSENT)
        taken = len(list(islice(sim.rounds(**CONSENT), cut)))
        if rng.random() < 0.5:
            sim.tick()
        # Consent is in the record from the first write on.
        finish(sim, rng)

        assert_converged(sim)
        assert_within(sim, first, before)
        assert len(deleted_of(sim, before)) == first.bounds.total()
        assert all(each.items() <= sim.uids().items() for each in kept)
        if taken < cut:
            break


def may_be_given_work(sim, broken_replicas):
    """Not those that Ray has cordoned, or that the operator is bound to delete already."""
    if sim.raycluster["spec"].get("suspend"):
        return []
    leaving = sim.ray.cordoned | named_pods(sim)
    serving = [pod for pod in sim.pods() if pod.ready and not pod.is_head and pod.name not in leaving]
    return [pod for pod in serving if not pod.replica_name or pod.replica_name not in broken_replicas]


@pytest.mark.parametrize("operator_catches_up", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_broken_edits_lost_pods_and_crashes_end_no_work_and_are_recovered_from(seed, operator_catches_up):
    """An operator that is still busy with the last edit makes and deletes pods that no plan can have shown."""
    rng = random.Random(seed)
    shape = first_shape(rng)
    sim, broken_replicas = running(shape, seed), set()
    for _ in range(8):
        # Only a new head may end work here.
        new = edited(shape, rng, FAULTS)
        shape = replace(new, head_memory=shape.head_memory, fault_tolerant=shape.fault_tolerant)
        for pod in sim.pods():
            if rng.random() < 0.08 and not pod.is_head:
                rng.choice((sim.evict, sim.lose))(pod.name)
                broken_replicas.add(pod.replica_name)
        if operator_catches_up:
            sim.settle()
        sim.busy = {pod.name for pod in may_be_given_work(sim, broken_replicas) if rng.random() < 0.2}
        before, working = sim.uids(), {sim.uids()[name] for name in sim.busy}
        first = sim.commit(shape.manifest).plan()
        sim.deleted.clear()
        run = islice(unhurried_rounds(sim, rng), rng.choice((None, None, rng.randint(1, 8))))
        if operator_catches_up:
            list(run)
            sim.settle()
            assert_within(sim, first, before)
        else:
            with suppress(BeyondThePlan):
                list(run)
        assert working <= set(sim.uids().values())

    sim.settle()
    sim.busy = set()
    mended = {name: replace(each, fault=None) for name, each in shape.groups.items()}
    sim.commit(replace(shape, groups=mended).manifest)
    finish(sim, rng)
    assert_converged(sim)


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_on_top_of_unfinished_ones_converge(seed):
    rng = random.Random(seed)
    shape = first_shape(rng)
    sim = running(shape, seed)
    for _ in range(8):
        shape, consent = edited(shape, rng), rng.random() < 0.5
        settled = not sim.record.replacing and not sim.raycluster["spec"].get("suspend")
        heads = {pod.uid for pod in sim.pods(HEAD) if pod.ready and settled and not consent and not shape.suspended}
        sim.commit(shape.manifest)
        list(islice(unhurried_rounds(sim, rng, replace_head=consent), rng.randint(1, 12)))
        assert heads <= set(sim.uids().values())
    finish(sim, rng, **CONSENT)
    assert_converged(sim)
