"""What raysync.dev/protect-work writes, in which order, and when it lets the head go."""

import pytest

from raysync.plan.steps import Verb
from raysync.problems import Failure
from raysync.spec import Key
from raysync.state import labels
from raysync.state.activity import Answer
from raysync.state.kinds import DISRUPTION_BUDGET, NODE, POD, RAYCLUSTER, RECORD
from raysync.state.node import Node
from tests.support.manifests import cluster, group
from tests.support.simulator import Simulator, in_order
from tests.support.virtual_sync import VirtualSync

PROTECTED = {"raysync.dev/protect-work": "true"}
BUDGET = Key("ml", "ray-raysync")
KARPENTER = "karpenter.sh/do-not-disrupt"


@pytest.fixture(params=["direct", "kuberay"])
def sim(request):
    return Simulator(request.param)


def bring_up(sim):
    """The operator's pods appear after the first run, and the second marks them."""
    sim.commit(cluster(group(), annotations=PROTECTED)).apply()
    assert not sim.apply().changed


def cordon_head(sim):
    bring_up(sim)
    sim.kubernetes.patch(POD, Key("ml", sim.names("headgroup")[0]), {"spec": {"nodeName": "old"}})
    sim.cordoned_nodes = {"old": "2025-01-01T00:06:00Z"}


def head_of(sim):
    return sim.pods("headgroup")[0]


def test_the_budget_is_written_before_anything_that_makes_a_pod(sim):
    steps = in_order(sim.commit(cluster(group(), annotations=PROTECTED)).plan())
    kinds = [step.kind for step in steps if step.kind in (DISRUPTION_BUDGET, POD, RAYCLUSTER)]
    assert kinds in ([DISRUPTION_BUDGET, POD, POD, POD], [DISRUPTION_BUDGET, RAYCLUSTER])
    for step in (each for each in steps if each.kind == POD):
        assert labels.DISRUPTION_MARKS.items() <= step.body["metadata"]["annotations"].items()


def test_the_budget_goes_before_the_record_that_would_hide_it(sim):
    bring_up(sim)
    first, second, *_ = in_order(sim.commit(cluster(group())).plan())
    assert (first.verb, first.kind, second.kind) == (Verb.DELETE, DISRUPTION_BUDGET, RECORD)


def test_a_mark_that_somebody_changed_is_theirs_and_one_that_they_removed_comes_back(sim):
    bring_up(sim)
    changed, removed = (Key("ml", name) for name in sim.names("workers"))
    sim.kubernetes.patch(POD, changed, {"metadata": {"annotations": {KARPENTER: "false"}}})
    sim.kubernetes.patch(POD, removed, {"metadata": {"annotations": {KARPENTER: None}}})

    def values():
        return [sim.kubernetes.get(POD, key)["metadata"]["annotations"].get(KARPENTER) for key in (changed, removed)]

    sim.apply()
    assert values() == ["false", "true"]
    sim.up(cluster(group()))
    assert values() == ["false", None]


@pytest.mark.parametrize(
    ("change", "awaited"),
    [
        (lambda sim: setattr(sim, "jobs", ["train"]), "the end of 1 running job (train)"),
        (lambda sim: sim.busy.add(sim.names("workers")[0]), "the end of actor Trainer"),
        (lambda sim: setattr(sim, "answer", Answer.FAILED), "Ray to confirm that no job runs"),
        (lambda sim: setattr(sim, "answer", Answer.UNREACHABLE), "Ray to confirm that no job runs"),
    ],
    ids=["job", "detached-actor", "silence", "unreachable"],
)
def test_a_head_that_was_let_go_is_protected_again_unless_ray_confirms_it_idle(sim, change, awaited):
    cordon_head(sim)
    assert sim.round().recheck_seconds
    assert (head_of(sim).evictable, head_of(sim).own_marks, sim.plan().steps) == (True, (), ())
    change(sim)
    plan = sim.round()
    assert (head_of(sim).evictable, len(head_of(sim).own_marks)) == (False, 2)
    assert f"its eviction waits for {awaited}" in plan.notes[0]
    assert plan.recheck_seconds


def test_one_apply_moves_the_workers_and_only_then_lets_the_head_go(sim):
    cordon_head(sim)
    old = sim.uids("workers")
    for name in old:
        sim.kubernetes.patch(POD, Key("ml", name), {"spec": {"nodeName": "old"}})
    for _ in sim.rounds():
        still_joined = {pod.uid for pod in sim.ray.joined()} & set(old.values())
        assert not (head_of(sim).evictable and still_joined)
    assert head_of(sim).evictable


def test_no_successor_takes_a_name_that_a_drain_is_asking_to_evict():
    sync = VirtualSync()
    sim, old = sync.sim, Key("", "old")
    sync.push(cluster(group(replicas=3), annotations=PROTECTED)).run(5)
    names = set(sim.names("workers"))
    for name in names:
        sim.kubernetes.patch(POD, Key("ml", name), {"spec": {"nodeName": old.name}})
    sim.kubernetes.snapshot.put(NODE, old, Node("uid", 1, "2025-01-01T00:06:00Z"))
    sync.run(40)
    assert (len(sim.names("workers")), names.intersection(sim.names("workers"))) == (3, set())

    sim.kubernetes.snapshot.put(NODE, old, Node("uid", 2))
    sim.lose(sim.names("workers")[0])
    sync.run(5)
    assert min(names) in sim.names("workers")


def test_a_protected_cluster_on_sound_nodes_asks_ray_nothing(sim):
    bring_up(sim)
    plan = sim.plan(continuous=True)
    assert (sim.questions, plan.recheck_seconds, plan.notes, plan.steps) == (0, None, (), ())


def test_a_change_that_keeps_failing_does_not_stop_protection():
    sync = VirtualSync()
    sim = sync.sim
    sync.push(cluster(group(), annotations=PROTECTED)).run(5)

    def refuse_record(step):
        if step.kind == RECORD:
            raise Failure("refused")

    sync.before_write = refuse_record
    sync.push(cluster(group(memory="2Gi"), annotations=PROTECTED)).run(2)
    sim.kubernetes.remove(DISRUPTION_BUDGET, BUDGET)
    sim.lose(sim.names("workers")[0])
    sim.kubernetes.patch(POD, Key("ml", head_of(sim).name), {"metadata": {"labels": {labels.EVICTABLE: "true"}}})
    sync.run(3)
    assert sim.kubernetes.get(DISRUPTION_BUDGET, BUDGET)
    assert [(pod.evictable, len(pod.own_marks)) for pod in sim.pods()] == [(False, 2)] * 3
