"""What holds for any series of edits. Each seed is one series."""

import random
from collections import Counter
from itertools import count, islice

import pytest

from raysync.spec import HEAD
from raysync.state.kinds import POD
from raysync.values import replace
from tests.support.edits import edited, first_shape, seeds
from tests.support.simulator import Simulator

CONSENT = {"replace_head": True}
FAULTS = ("crash", "image-pull", "not-ready")


def ready_replicas(sim, group):
    replicas = {}
    for pod in sim.pods(group):
        replicas.setdefault(pod.replica_name or pod.name, []).append(pod.ready)
    return sum(map(all, replicas.values()))


def run(sim, rng, old, new):
    """Pods start and end in any order."""
    wanted = sim.desired.clusters[0]
    rolls = not new.replaces_head_of(old) or (old.fault_tolerant and new.fault_tolerant)
    floors = {each.name: each.replicas - wanted.policy.batch_size(each.replicas) for each in wanted.workers if rolls}
    steps = sim.rounds(lambda: sim.tick(lambda _: rng.random() < 0.6), **CONSENT)
    for step in steps:
        for pod in step.ends:
            if pod.ready and pod.group in floors:
                assert ready_replicas(sim, pod.group) >= floors[pod.group], f"{pod.name} was one too many"


def assert_converged(sim):
    while sim.tick():
        pass
    wanted, plan = sim.desired.clusters[0], sim.plan()
    expected = Counter({each.template.hash: each.replicas * each.template.hosts for each in wanted.groups})
    assert Counter(pod.hash for pod in sim.pods()) == +expected
    assert not plan.changed
    assert plan.ready
    assert plan.routine


def assert_within(sim, first, before):
    ended = Counter((pod.group, pod.hash) for pod in sim.deleted if pod.alive and pod.uid in before.values())
    assert ended <= first.bounds
    assert all(
        sum(number for (group, _), number in ended.items() if group == each.name) <= len(each.replace + each.delete)
        for each in first.groups
    )


@pytest.mark.parametrize("seed", seeds(60))
def test_apply_converges_within_the_plan_and_keeps_untouched_pods(sim, seed):
    rng = random.Random(seed)
    shape = first_shape(rng)
    sim.up(shape.manifest)
    for _ in range(8):
        old, shape = shape, edited(shape, rng)
        before, kept = sim.uids(), [sim.uids(name) for name in shape.untouched_since(old)]
        first = sim.commit(shape.manifest).plan(**CONSENT)
        sim.deleted.clear()
        run(sim, rng, old, shape)

        assert_converged(sim)
        assert_within(sim, first, before)
        assert len(sim.deleted) == sum(len(each.replace + each.delete) for each in first.groups)
        assert all(each.items() <= sim.uids().items() for each in kept)


@pytest.mark.parametrize("seed", seeds(25))
def test_a_run_that_is_cut_after_any_step_is_finished_by_the_next(seed):
    rng = random.Random(seed)
    old = first_shape(rng)
    new = edited(edited(old, rng), rng)
    for cut in count(1):
        sim = Simulator()
        before = sim.up(old.manifest)
        kept = [sim.uids(name) for name in new.untouched_since(old)]
        first = sim.commit(new.manifest).plan(**CONSENT)
        taken = len(list(islice(sim.rounds(**CONSENT), cut)))
        if rng.random() < 0.5:
            sim.tick()
        # Consent is in the record from the first write on.
        assert sim.plan().bounds <= first.bounds
        sim.apply()

        assert_converged(sim)
        assert_within(sim, first, before)
        assert len(sim.deleted) == first.bounds.total()
        assert all(each.items() <= sim.uids().items() for each in kept)
        if taken < cut:
            break


@pytest.mark.parametrize("seed", seeds(100))
def test_broken_edits_lost_pods_and_crashes_end_no_work_and_are_recovered_from(sim, seed):
    rng = random.Random(seed)
    shape = first_shape(rng)
    sim.up(shape.manifest)
    for _ in range(8):
        # Only a new head may end work here.
        new = edited(shape, rng, FAULTS)
        shape = replace(new, head_memory=shape.head_memory, fault_tolerant=shape.fault_tolerant)
        for pod in sim.pods():
            if rng.random() < 0.08 and not pod.is_head:
                rng.choice((sim.evict, sim.lose))(pod.name)
        takes_work = [pod for pod in sim.pods() if pod.ready and not pod.is_head and pod.name not in sim.ray.cordoned]
        sim.busy = {pod.name for pod in takes_work if rng.random() < 0.2}
        before, working = sim.uids(), {sim.uids()[name] for name in sim.busy}
        first = sim.commit(shape.manifest).plan()
        sim.deleted.clear()
        steps = sim.rounds(lambda: sim.tick(lambda _: rng.random() < 0.6))
        list(islice(steps, rng.choice((None, None, rng.randint(1, 8)))))

        assert working <= set(sim.uids().values())
        assert_within(sim, first, before)

    sim.busy = set()
    mended = {name: replace(each, fault=None) for name, each in shape.groups.items()}
    sim.commit(replace(shape, groups=mended).manifest).apply()
    assert_converged(sim)


@pytest.mark.parametrize("seed", seeds(60))
def test_edits_on_top_of_unfinished_ones_converge(sim, seed):
    rng = random.Random(seed)
    shape = first_shape(rng)
    sim.up(shape.manifest)
    for _ in range(8):
        shape, consent = edited(shape, rng), rng.random() < 0.5
        settled = not sim.record.replacing
        heads = {pod.uid for pod in sim.pods(HEAD) if pod.ready and settled and not consent and not shape.suspended}
        sim.commit(shape.manifest)
        steps = sim.rounds(lambda: sim.tick(lambda _: rng.random() < 0.6), replace_head=consent)
        for step in islice(steps, rng.randint(1, 12)):
            assert step.kind != POD or step.uid not in heads
    sim.apply(**CONSENT)
    assert_converged(sim)
