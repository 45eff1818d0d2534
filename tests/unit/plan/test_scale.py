"""A round's cost grows in step with the number of workers. Lines of Python are counted, since time varies."""

import sys

import pytest

from raysync.drivers.planning import plan_cluster
from raysync.plan.desired import DesiredCluster
from raysync.spec import canonical, cluster_from
from raysync.state import labels
from raysync.state.activity import Activity, RayNode
from raysync.state.kinds import RAYCLUSTER
from raysync.state.pod import Pod
from raysync.state.raycluster import Applied
from raysync.state.record import Driver, Record
from raysync.state.snapshot import Object, ObservedCluster
from raysync.values import replace
from tests.support.manifests import cluster, group
from tests.support.simulator import KEY, OPTIONS, Simulator


class Name(str):
    """Compared in Python, so that a search through a list of names is counted too."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return str.__eq__(self, other)


def spec(replicas, named=(), **pod):
    manifest = cluster(group(replicas=replicas, **pod), annotations={"raysync.dev/max-unavailable": "50%"})
    manifest["spec"]["workerGroupSpecs"][0] |= {"maxReplicas": 10_000, "scaleStrategy": {"workersToDelete": [*named]}}
    return cluster_from(canonical(manifest, KEY.namespace))


def running(recorded, driver, dismissed):
    """Every pod is ready, and the operator has yet to delete those that are `dismissed`."""
    pods = tuple(
        Pod(Name(f"{each.name}-{index}"), f"{each.name}-{index}", KEY, each.name, each.template.hash, index=index)
        for each in recorded.groups
        for index in range(each.replicas)
    )
    made = {"direct": True, "owner": OPTIONS.owner} if driver is Driver.DIRECT else {"made_by_operator": True}
    pods = tuple(replace(pod, ready=True, ray_running=True, **made) for pod in pods)
    record = Record(KEY, OPTIONS.owner, driver, "id", DesiredCluster(KEY).revision, recorded.manifest)
    if driver is Driver.DIRECT:
        return ObservedCluster(record, pods)
    body = spec(recorded.workers[0].replicas, dismissed).manifest | {"status": {"state": "ready"}}
    applied = str(Applied(deleting=tuple(dismissed)))
    body["metadata"] |= {"labels": OPTIONS.owner.labels, "annotations": {labels.APPLIED: applied}}
    return ObservedCluster(record, pods, ((RAYCLUSTER, Object(body, "uid", 1)),))


def a_round(change, driver, workers):
    half = [f"workers-{index}" for index in range(workers // 2)]
    wanted = {
        "roll": spec(workers, image="rayproject/ray:2.52.0-gpu"),
        "shrink": spec(workers // 2),
        "name": spec(workers, half),
        "wait": spec(workers),
    }[change]
    observed = running(spec(workers), driver, half if change == "wait" else [])
    lookups = Simulator()
    nodes = tuple(RayNode(frozenset({pod.name}), id=f"{pod.uid}-0") for pod in observed.pods)
    lookups.activity, lookups.dry_write, lookups.admitted = (
        lambda *_: Activity(nodes=nodes),
        lambda _: "",
        lambda _: None,
    )
    return lambda: plan_cluster(DesiredCluster(KEY, cluster=wanted), observed, OPTIONS, lookups)


def lines_run(function):
    lines, earlier = 0, sys.gettrace()

    def trace(_frame, event, _argument):
        nonlocal lines
        lines += event == "line"
        return trace

    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(earlier)
    return lines


@pytest.mark.parametrize(
    ("driver", "change"),
    [*((driver, change) for driver in Driver for change in ("roll", "shrink", "name")), (Driver.KUBERAY, "wait")],
)
def test_each_further_worker_adds_the_same_cost_to_a_round(driver, change):
    plan = a_round(change, driver, 100)()
    assert not plan.blocks
    assert plan.pending or sum(len(step.ends) for step in plan.steps) == 50
    small, middle, large = (lines_run(a_round(change, driver, workers)) for workers in (100, 200, 300))
    assert large - middle < 1.03 * (middle - small)
