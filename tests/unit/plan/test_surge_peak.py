"""What a plan says of a surge's peak, and of whether there is room for it."""

import pytest

from raysync.document import Revision
from raysync.plan.model import Plan
from raysync.report.plan_json import plan_json
from raysync.report.plan_text import cluster_lines
from raysync.state.kinds import NODE, QUOTA
from tests.support.manifests import cluster, group
from tests.support.simulator import OPTIONS, Simulator


@pytest.fixture(params=["direct", "kuberay"])
def sim(request):
    return Simulator(request.param)


def spec(memory="1Gi", cpu="2", surge="1"):
    """Three workers with a GPU each, and a head with one CPU."""
    workers = group(replicas=3, memory=memory)
    workers["template"]["spec"]["containers"][0]["resources"]["limits"] |= {"cpu": cpu, "nvidia.com/gpu": "1"}
    return cluster(workers, annotations={"raysync.dev/max-surge": surge})


def node(name, cpu, gpus):
    return {
        "metadata": {"name": name},
        "status": {"allocatable": {"cpu": cpu, "memory": "1Ti", "nvidia.com/gpu": gpus}},
    }


def warnings_of_a_roll(sim, nodes=None, quotas=()):
    sim.up(spec())
    listed = {NODE: nodes or [node("big", "64", "8")], QUOTA: list(quotas)}
    sim.listing = lambda kind, namespace="": listed[kind]
    return [each.cause for each in sim.commit(spec("2Gi")).plan().warnings]


@pytest.mark.parametrize(("cpu", "peak"), [("2", 9), ("500m", 7.5), ("4", 15)])
def test_the_peak_is_the_heaviest_mix_of_old_and_new_pods(sim, cpu, peak):
    sim.up(spec())
    plan = sim.commit(spec("2Gi", cpu)).plan()
    assert f"    at the surge's peak: 5 pods, {peak} CPUs, 4 GPUs" in [line.text for line in cluster_lines(plan)]
    assert plan_json(Plan(OPTIONS, Revision(), (plan,)))["clusters"][0]["peak"] == {"pods": 5, "cpus": peak, "gpus": 4}


def test_only_a_roll_that_surges_has_a_peak(sim):
    assert sim.commit(spec()).plan().peak is None
    sim.up(spec())
    assert sim.commit(spec("2Gi", surge="0")).plan().peak is None


@pytest.mark.parametrize(
    ("hard", "expected"),
    [("9", []), ("8", ["the ResourceQuota team is too small for the surge: 9 cpu needed at its peak, 8 available"])],
)
def test_a_quota_must_hold_the_peak(sim, hard, expected):
    quota = {"metadata": {"name": "team"}, "spec": {"hard": {"cpu": hard}}, "status": {"used": {"cpu": "7"}}}
    assert warnings_of_a_roll(sim, quotas=[quota]) == expected


@pytest.mark.parametrize(
    ("nodes", "shortage"),
    [
        ([node("a", "9", "4")], None),
        ([node("a", "8", "4"), node("for-the-head", "1", "0")], None),
        ([node("a", "64", "3"), node("no-gpu", "64", "0")], "4 pods at its peak, room for 3"),
        ([node(name, "3", "8") for name in "abc"], "4 pods at its peak, room for 3"),
        ([node("a", "8", "4")], "9 cpu needed at its peak, 8 allocatable"),
    ],
)
def test_the_fitting_nodes_must_hold_the_peak(sim, nodes, shortage):
    expected = [f"the nodes that fit group workers cannot hold its surge: {shortage}"] if shortage else []
    assert warnings_of_a_roll(sim, nodes) == expected


def test_the_warning_stays_while_the_roll_waits_for_room(sim):
    before = warnings_of_a_roll(sim, [node("a", "64", "3")])
    sim.round()
    sim.tick(lambda pod: False)
    assert len(sim.pods("workers")) == 4
    assert [each.cause for each in sim.plan().warnings] == before != []
