"""What the kuberay driver promises under KubeRay 1.3 to 1.5, and across an upgrade of the operator."""

from datetime import timedelta

import pytest

from raysync.plan.model import Reason
from raysync.state.crd import release_of
from raysync.state.kinds import POD, RAYCLUSTER, SERVICE
from tests.support.manifests import cluster, group, head
from tests.support.simulator import KEY
from tests.unit.drivers.test_kuberay import deleted, memories, reasons, stored_group, victims
from tests.unit.drivers.test_kuberay_lag import lagging_simulator

LONG = KEY._replace(name="recommendation-model-training-production-europe-west1")


@pytest.fixture
def sim():
    older = lagging_simulator()
    older.operator.release = (1, 5)
    return older


def hosts(replicas=2, number=4, fields=None, annotations=None, **pod):
    return cluster(
        group(replicas=replicas, fields={"numOfHosts": number, **(fields or {})}, **pod), annotations=annotations
    )


def upgrade(sim):
    sim.kubernetes.now += timedelta(seconds=5)
    sim.operator.release = (1, 7)
    sim.settle()


def test_adopting_an_unchanged_multi_host_group_deletes_nothing(sim):
    sim.kubernetes.create(RAYCLUSTER, KEY.namespace, hosts())
    sim.settle()
    before = sim.uids()
    assert not sim.commit(hosts()).plan(adopt=True).bounds
    assert not sim.apply(adopt=True).changed
    assert (sim.uids(), len(before), sim.raycluster["metadata"]["generation"]) == (before, 9, 1)


def test_a_multi_host_group_rolls_one_replicas_worth_of_pods_at_a_time(sim):
    sim.up(hosts(replicas=3, number=2))
    steps = list(sim.commit(hosts(replicas=3, number=2, memory="2Gi")).rounds())
    assert [len(step.ends) for step in steps if step.ends] == [2, 2, 2]
    assert memories(sim, "workers") == ["2Gi"] * 6


def test_a_surge_adds_one_replica_and_takes_it_back(sim):
    surge = {"raysync.dev/max-surge": "1"}
    before = sim.up(hosts(number=2, annotations=surge))
    sim.commit(hosts(number=2, annotations=surge, memory="2Gi"))
    sizes = [stored_group(sim.raycluster)["replicas"] for _ in sim.rounds()]
    sim.settle()
    assert (max(sizes), sizes[-1], memories(sim, "workers")) == (3, 2, ["2Gi"] * 4)
    assert set(deleted(sim)) < before.keys()


def test_a_scale_down_spares_the_busy_host(sim):
    sim.up(hosts())
    sim.busy = {busy := sim.names("workers")[0]}
    assert not sim.commit(hosts(replicas=1)).apply().changed
    assert (len(sim.deleted), busy in sim.names("workers")) == (4, True)


def test_a_lost_host_is_replaced_alone(sim):
    sim.up(hosts())
    sim.lose(sim.names("workers")[0])
    assert not sim.apply().changed
    assert (sim.deleted, len(sim.pods("workers"))) == ([], 8)


def test_a_host_that_git_names_takes_no_other_with_it(sim):
    sim.up(hosts())
    named = sim.names("workers")[0]
    sim.busy = set(sim.names("workers"))
    assert not sim.commit(hosts(fields={"scaleStrategy": {"workersToDelete": [named]}})).apply().changed
    assert deleted(sim) == [named]


def test_the_hosts_of_a_tpu_slice_leave_together(sim):
    sim.up(hosts())
    names = sim.names("workers")
    for position, name in enumerate(names):
        label = {"replicaIndex": f"workers-{position % 2}"}
        sim.kubernetes.patch(POD, KEY._replace(name=name), {"metadata": {"labels": label}})
    sim.commit(hosts(replicas=1)).apply()
    assert deleted(sim) in (names[0::2], names[1::2])


def test_after_an_upgrade_the_pods_that_the_operator_ignores_go_once_idle(sim):
    sim.up(hosts(number=2))
    old = sim.names("workers")
    sim.busy = {old[0]}
    upgrade(sim)
    assert "an older one made for group workers" in str(sim.plan().warnings)

    sim.apply()
    assert (deleted(sim), stored_group(sim.raycluster)["replicas"]) == (old[1:], 2)
    sim.busy = set()
    assert not sim.apply().changed
    assert (deleted(sim), len(sim.pods("workers"))) == (old, 4)


@pytest.fixture
def long_named(sim):
    """Returns a function that brings a manifest with the long name to rest, and gives its head Services."""
    sim.operator.release = (1, 3)

    def bring_to_rest(*groups, **spec):
        sim.commit(cluster(*groups, name=LONG.name, **spec))
        for _ in range(3):
            sim.round(key=LONG)
            sim.settle()
        assert not sim.plan(LONG).changed
        return list(sim.kubernetes.all(SERVICE).values())

    return bring_to_rest


def test_a_head_service_whose_name_the_operator_shortened_is_kept_and_updated(long_named):
    (before,) = long_named()
    (after,) = long_named(headServiceAnnotations={"team": "ml"})
    assert after["metadata"]["name"] == "on-model-training-production-europe-west1-head-svc"
    assert (after["metadata"]["uid"], after["metadata"]["annotations"]["team"]) == (before["metadata"]["uid"], "ml")


def test_a_shortened_head_service_is_renamed_once_new_workers_look_for_the_full_name(sim, long_named):
    long_named(group(replicas=0))
    upgrade(sim)
    (service,) = long_named(group(replicas=1))
    assert service["metadata"]["name"] == f"{LONG.name}-head-svc"


def with_variable(name, value):
    spec = head()
    spec["template"]["spec"]["containers"][0]["env"] = [{"name": name, "value": value}]
    return spec


@pytest.mark.parametrize(
    ("manifest", "accepts", "rejects"),
    [
        (cluster(group(fields={"rayStartParams": {"labels": "zone=a"}})), (1, 4), (1, 5)),
        (cluster(head=with_variable("RAY_enable_autoscaler_v2", "1")), (1, 4), (1, 5)),
        (cluster(group(fields={"idleTimeoutSeconds": 60})), (1, 5), (1, 6)),
        (cluster(group(fields={"suspend": True})), (1, 6), (1, 5)),
    ],
)
def test_a_rule_of_the_operator_applies_only_to_the_releases_that_have_it(sim, manifest, accepts, rejects):
    sim.commit(manifest)
    sim.operator.release = accepts
    assert reasons(sim.plan()) == []
    sim.operator.release = rejects
    assert reasons(sim.plan()) == [Reason.INVALID]


def test_the_pods_of_a_new_operator_outweigh_a_crd_that_was_never_upgraded(sim):
    sim.operator.release = (1, 7)
    sim.up(cluster(group()))
    sim.crd_release = lambda: (1, 3)
    assert reasons(sim.commit(cluster(group(fields={"idleTimeoutSeconds": 60}))).plan()) == [Reason.INVALID]


def test_a_cluster_that_breaks_no_rule_asks_nothing_about_the_crd(sim):
    sim.crd_release = lambda: pytest.fail("it asked")
    assert len(sim.up(hosts())) == 9


def schema(**fields):
    return {"properties": fields}


@pytest.mark.parametrize(
    ("spec", "release"),
    [
        ({}, None),
        (schema(headGroupSpec=schema(template={})), (1, 1)),
        (schema(gcsFaultToleranceOptions={}, autoscalerOptions=schema(image={})), (1, 3)),
        (schema(gcsFaultToleranceOptions={}, autoscalerOptions=schema(version={})), (1, 4)),
        (schema(gcsFaultToleranceOptions={}, headGroupSpec=schema(labels={})), (1, 5)),
        (schema(upgradeStrategy={}, headGroupSpec=schema(labels={})), (1, 6)),
        (schema(upgradeStrategy={}, headGroupSpec=schema(ingressOptions={})), (1, 7)),
    ],
)
def test_a_crd_is_dated_by_its_newest_field(spec, release):
    assert release_of({"components": {"schemas": {"io.ray.v1.RayCluster": schema(spec=spec)}}}) == release


def waiting_gang(sim, **fields):
    """Its pods have no node, and the task groups that KubeRay 1.3 works out whatever the RayCluster says."""
    manifest = cluster(group(fields=fields), annotations={"raysync.dev/batch-scheduler": "yunikorn"})
    sim.commit(manifest).round()
    sim.operator.take_turn()
    application = sim.raycluster["metadata"]["labels"]["yunikorn.apache.org/app-id"]
    own = '[{"minResource":{"cpu":"1","memory":"1Gi"},"name":"headgroup","minMember":1}]'
    metadata = {"labels": {"applicationId": application}, "annotations": {"yunikorn.apache.org/task-groups": own}}
    for name in sim.names():
        sim.kubernetes.patch(
            POD, KEY._replace(name=name), {"metadata": metadata, "spec": {"schedulerName": "yunikorn"}}
        )
    placeholder = {"metadata": {"ownerReferences": [{"uid": uid} for uid in sim.uids().values()]}}
    listing = sim.listing
    sim.listing = lambda kind, *_more, **_named: [placeholder] if kind == POD else listing(kind)
    return manifest


def test_a_waiting_gang_keeps_its_place_although_the_operator_ignores_its_task_groups(sim):
    waiting_gang(sim)
    plan = sim.plan()
    assert (plan.bounds.total(), plan.blocks) == (0, ())
    assert "sizes a gang by minReplicas" in str(plan.warnings)


def test_a_waiting_gang_still_starts_over_when_git_resizes_it(sim):
    manifest = waiting_gang(sim, minReplicas=2)
    assert not sim.plan().warnings
    manifest["spec"]["workerGroupSpecs"][0] |= {"replicas": 3, "minReplicas": 3}
    assert sim.commit(manifest).plan().bounds.total() == 3


def test_under_1_3_a_roll_names_no_worker_so_that_the_operator_never_counts_one_too_many(sim):
    sim.operator.release = (1, 3)
    sim.up(cluster(group(replicas=4)))
    old = sim.names("workers")
    assert sim.commit(cluster(group(replicas=4, memory="2Gi"))).plan().warnings == ()
    for step in sim.rounds():
        assert victims(stored_group(sim.raycluster)) == []
        assert len(sim.pods("workers")) >= 3, step
    assert (deleted(sim), memories(sim, "workers")) == (old, ["2Gi"] * 4)


@pytest.mark.parametrize(
    "edited",
    [cluster(group(replicas=1)), cluster(group(memory="2Gi"), annotations={"raysync.dev/max-surge": "1"})],
    ids=["scale-down", "surge"],
)
def test_under_1_3_the_plan_warns_that_a_lower_count_can_cost_another_worker(sim, edited):
    sim.up(cluster(group()))
    assert sim.commit(edited).plan().warnings == ()
    sim.operator.release = (1, 3)
    assert "can also delete another worker" in str(sim.plan().warnings)
    assert not sim.apply().changed
    assert {pod.name for pod in sim.deleted if not pod.cordoned and not pod.drain} == set()


@pytest.mark.parametrize(
    "edited",
    [cluster(group(replicas=1)), cluster(group(memory="2Gi"), annotations={"raysync.dev/max-surge": "1"})],
    ids=["scale-down", "surge"],
)
@pytest.mark.parametrize("ending", ["the job ends", "consent"])
def test_under_1_3_a_count_falls_only_while_nothing_runs_or_with_consent(sim, edited, ending):
    sim.operator.release = (1, 3)
    before = sim.up(cluster(group()))
    sim.jobs = {"raysubmit_1": "train.py"}
    left = sim.commit(edited).apply()
    assert (reasons(left), sim.uids()) == ([Reason.BUSY], before)
    assert "KubeRay 1.3 can delete any worker" in str(left.groups[1].held)

    if ending == "the job ends":
        sim.jobs = {}
    assert not sim.apply(interrupt=ending == "consent").changed
    assert sim.uids() != before


def test_under_1_3_a_suspend_names_no_worker_while_one_is_busy_and_the_plan_says_why(sim):
    sim.operator.release = (1, 3)
    sim.up(cluster(group()))
    sim.busy = {sim.names("workers")[0]}
    assert "can also delete another worker" in str(sim.commit(cluster(group(), suspend=True)).plan().warnings)
    assert (reasons(sim.apply()), sim.deleted) == ([Reason.BUSY], [])
    sim.busy = set()
    assert (sim.apply().changed, sim.pods()) == (False, [])
