"""What the kuberay driver promises when the operator is one write behind."""

from datetime import timedelta

import pytest

from raysync.plan.model import Reason
from raysync.spec import HEAD
from raysync.state.kinds import POD, RAYCLUSTER, SERVICE
from tests.support import stand_in
from tests.support.manifests import cluster, group, head
from tests.support.simulator import KEY, Simulator

SURGE = {"raysync.dev/max-surge": "4", "raysync.dev/max-unavailable": "0"}


@pytest.fixture
def sim():
    return lagging_simulator()


def lagging_simulator(chance=None):
    sim = Simulator(driver="kuberay", lag=chance)
    # Before the date that it gives to every deletion, so that no terminating pod counts as stuck.
    sim.kubernetes.now -= timedelta(days=1)
    return sim


def named_pods(sim):
    groups = sim.raycluster["spec"]["workerGroupSpecs"]
    return {name for each in groups for name in each.get("scaleStrategy", {}).get("workersToDelete", ())}


def catching_up(sim):
    """A tick for `rounds`, in which the operator is behind for the last time."""

    def tick():
        moved = sim.tick()
        sim.operator.behind = False
        return moved

    return tick


def live_replicas(sim):
    return sim.raycluster["spec"]["workerGroupSpecs"][0]["replicas"]


def with_busy_workers(sim, manifest):
    sim.up(manifest)
    sim.busy = set(sim.names("workers"))
    sim.operator.behind = True
    return sim.names("workers")


@pytest.mark.parametrize("has_exec", [True, False])
def test_apply_does_not_end_while_the_operator_can_still_remake_a_removed_groups_pods(sim, has_exec):
    sim.up(cluster(group("stays"), group("goes")))
    sim.ray.has_exec = has_exec

    def tick():
        sim.operator.behind = sim.operator.behind and not sim.deleted[2:]
        return sim.tick()

    # It stays behind until a pod that it made again has been deleted.
    sim.operator.behind = True
    list(sim.commit(cluster(group("stays"))).rounds(tick))
    tick()
    sim.operator.behind = False
    sim.settle()
    assert sim.names("goes") == []


def test_a_removed_groups_pods_are_not_waited_for_once_the_operator_reports_that_it_has_seen_the_removal(sim):
    sim.up(cluster(group("stays"), group("goes")))
    sim.commit(cluster(group("stays"))).drain().round()
    assert list(sim.plan().pending) == ["goes"]
    status = {"observedGeneration": sim.raycluster["metadata"]["generation"]}
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"status": status}, "kuberay-operator")
    assert sim.plan().pending == {}


@pytest.mark.parametrize("hosts", [1, 2])
@pytest.mark.parametrize(("grown", "policy"), [({"replicas": 20}, None), ({"memory": "2Gi"}, SURGE)])
def test_reverting_a_scale_up_or_a_surge_that_the_operator_has_yet_to_act_on_ends_no_busy_worker(
    sim, grown, policy, hosts
):
    before, after = (cluster(group(fields={"numOfHosts": hosts}, **each), annotations=policy) for each in ({}, grown))
    busy = with_busy_workers(sim, before)
    sim.commit(after).round()
    assert live_replicas(sim) > 2

    list(sim.commit(before).rounds(catching_up(sim)))
    sim.tick()
    sim.settle()
    assert (sim.names("workers"), live_replicas(sim), sim.ray.lost) == (busy, 2, [])
    assert not sim.plan().changed


@pytest.mark.parametrize("how", ["lose", "evict"])
def test_a_scale_down_just_after_a_worker_has_ended_ends_no_busy_worker(sim, how):
    *busy, last = with_busy_workers(sim, cluster(group(replicas=12)))
    getattr(sim, how)(last)
    list(sim.commit(cluster(group(replicas=11))).rounds(catching_up(sim)))
    sim.tick()
    sim.settle()
    assert sim.names("workers") == busy


def test_a_group_whose_missing_pods_a_quota_refuses_can_shrink(sim):
    busy = with_busy_workers(sim, cluster(group()))
    sim.commit(cluster(group(replicas=20))).round()
    waiting = sim.commit(cluster(group())).round()
    assert "the 18 pods that it was last asked for" in waiting.pending["workers"].cause

    refused = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreateWorkerPod"}
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"status": {"conditions": [refused]}}, "kuberay-operator")
    assert sim.round().pending == {}
    assert (live_replicas(sim), sim.names("workers")) == (2, busy)


def test_a_pod_that_is_stuck_terminating_does_not_keep_its_group_from_shrinking(sim):
    sim.up(cluster(group(replicas=3)))
    sim.evict(stuck := sim.names("workers")[0])
    sim.kubernetes.delete(POD, KEY._replace(name=stuck))
    sim.kubernetes.now += timedelta(days=2)
    sim.commit(cluster(group(replicas=2))).round()
    assert live_replicas(sim) == 2


def remake_the_old_head(sim, *groups):
    sim.up(cluster(*groups))
    sim.operator.behind = True
    sim.commit(cluster(*groups, head=head(memory="2Gi"))).round(replace_head=True)


def head_memory(sim):
    (name,) = sim.names(HEAD)
    return sim.kubernetes.get(POD, KEY._replace(name=name))["spec"]["containers"][0]["resources"]["limits"]["memory"]


def test_consent_outlives_a_run_that_dies_before_deleting_a_head_remade_from_the_old_template(sim):
    remake_the_old_head(sim, group())
    sim.tick()
    sim.operator.behind = False
    # It writes the record and dies.
    next(sim.rounds(replace_head=True))
    sim.settle()
    assert sim.apply().blocks == ()
    assert head_memory(sim) == "2Gi"


def test_consent_outlives_a_round_that_finds_no_head_at_all(sim):
    remake_the_old_head(sim)
    sim.kubernetes.run_pods(lambda _: True)
    sim.round()
    sim.settle()
    assert head_memory(sim) == "1Gi"
    sim.operator.behind = False
    assert (sim.apply().blocks, head_memory(sim)) == ((), "2Gi")


def test_consent_that_a_remade_head_kept_alive_does_not_outlive_a_revert(sim):
    remake_the_old_head(sim)
    sim.settle()
    sim.operator.behind = False
    sim.commit(cluster()).round()
    left = sim.commit(cluster(head=head(memory="2Gi"))).apply()
    assert ([block.reason for block in left.blocks], head_memory(sim)) == ([Reason.HEAD], "1Gi")


def test_the_plan_bounds_the_named_pods_that_the_operator_overlooks_after_a_change_of_hosts(sim):
    sim.up(cluster(group()))
    old = sim.pods("workers")
    sim.commit(cluster(group(fields={"numOfHosts": 2}))).drain().round()
    next_run = sim.plan()
    (effect,) = (each for each in next_run.groups if each.name == "workers")
    assert next_run.bounds["workers", old[0].hash] == 2
    assert sorted(effect.replace + effect.delete) == [pod.name for pod in old]


def test_a_head_service_that_the_operator_made_again_under_its_old_name_is_deleted(sim):
    """With two, the operator makes no more pods."""
    sim.up(cluster())
    remade = stand_in.service(sim.raycluster)
    sim.up(cluster(head=head() | {"headService": {"metadata": {"name": "other"}}}))
    sim.kubernetes.create(SERVICE, KEY.namespace, remade)
    assert not sim.apply().changed
    assert [key.name for key in sim.kubernetes.all(SERVICE)] == ["other"]
