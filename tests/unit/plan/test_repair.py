"""What is made again while a change cannot go on, and a record that cannot fit."""

import random

import pytest

from raysync.drivers.planning import plan_repair
from raysync.plan.desired import DesiredCluster
from raysync.plan.model import Reason
from raysync.plan.steps import Verb
from raysync.spec import Key
from raysync.state.kinds import POD, SERVICE
from raysync.values import replace
from tests.support.manifests import cluster, group
from tests.support.simulator import KEY, OPTIONS


def repair(sim, **flags):
    wanted = next(iter(sim.desired.clusters), None)
    desired = DesiredCluster(KEY, cluster=wanted, departed=not wanted)
    options = replace(OPTIONS, **{"continuous": True, **flags})
    return [(step.verb, step.kind) for step in plan_repair(desired, sim.kubernetes.snapshot.observe(KEY), options, sim)]


def noise(kibibytes, seed):
    return {"noise": random.Random(seed).randbytes(kibibytes * 1024).hex()}


def test_a_repair_restores_what_is_lost_and_neither_ends_a_running_pod_nor_asks_ray(sim):
    sim.up(cluster(group(replicas=3)))
    sim.evict(sim.names("workers")[0])
    sim.kubernetes.remove(SERVICE, Key("ml", "ray-head-svc"))
    sim.commit(cluster(group(replicas=3, memory="2Gi")))
    assert sorted(repair(sim)) == [(Verb.CREATE, POD), (Verb.CREATE, SERVICE), (Verb.DELETE, POD)]
    assert sim.questions == 0


@pytest.mark.parametrize("source", [[cluster(group(replicas=1))], [cluster()], [cluster(group(), suspend=True)], []])
def test_a_repair_makes_nothing_that_git_no_longer_wants(sim, source):
    sim.up(cluster(group()))
    sim.lose(sim.names("workers")[0])
    assert repair(sim, prune=True) == [(Verb.CREATE, POD)]
    assert repair(sim.commit(*source), prune=True) == []


def test_apply_repairs_nothing_since_its_plan_did_not_show_that(sim):
    sim.up(cluster(group()))
    sim.lose(sim.names("workers")[0])
    assert repair(sim, continuous=False) == []


@pytest.mark.parametrize(("before", "after"), [(0, 1000), (500, 500)], ids=["alone", "beside the old template"])
def test_a_record_that_cannot_fit_is_refused_and_the_cluster_goes_on_healing(sim, before, after):
    def large(size, seed):
        worker = group()
        worker["template"]["spec"]["containers"][0]["env"] = [{"name": "DATA", "value": noise(size, seed)["noise"]}]
        return cluster(worker)

    sim.up(large(before, 1))
    sim.round(continuous=True)
    sim.commit(large(after, 2)).lose(sim.names("workers")[0])
    plan = sim.round(continuous=True)
    [block] = plan.blocks
    assert (block.reason, block.problem.file) == (Reason.INVALID, "ray.yaml")
    assert "into a ConfigMap" in block.problem.remedy
    assert (len(sim.pods()), sim.deleted) == (3, [])
