"""The series that the app's state and its pods give."""

from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import CollectorRegistry

from raysync.spec.model import Key
from raysync.state.app_state import AppState, Phase, WorkloadState
from raysync.state.drain import DrainMark
from raysync.state.drain import Phase as DrainPhase
from raysync.state.kinds import POD, RAYCLUSTER
from raysync.state.snapshot import Snapshot, item_from
from raysync.sync.state_metrics import StateMetrics


def hours_ago(hours):
    return datetime.now(UTC) - timedelta(hours=hours)


def metadata(name, **more):
    return {"name": name, "namespace": "ml", "uid": name, "resourceVersion": "1", **more}


def pod(name, cluster, *, ready=True, drains_since=None):
    group, node_type = ("headgroup", "head") if name.endswith("head") else ("cpu", "worker")
    labels = {"ray.io/cluster": cluster, "ray.io/group": group, "ray.io/node-type": node_type}
    marks = {"raysync.dev/drain": DrainMark(DrainPhase.CORDONED, drains_since).text(name)} if drains_since else {}
    return {
        "metadata": metadata(name, labels=labels, annotations=marks, creationTimestamp="2020-01-01T00:00:00Z"),
        "spec": {"containers": [{"name": "ray", "image": "ray"}]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]},
    }


def exported(workload, pods=(), rayclusters=()):
    """As a leader that has just taken over exports them."""
    snapshot, registry = Snapshot(), CollectorRegistry()
    for kind, objects in ((POD, pods), (RAYCLUSTER, rayclusters)):
        for each in objects:
            snapshot.put(kind, Key("ml", each["metadata"]["name"]), item_from(kind, each))
    registry.register(metrics := StateMetrics(snapshot))
    metrics.state_changed(AppState(), AppState(workloads=(workload,)))
    identity = {"kind": workload.kind, "workload": f"ml/{workload.name}"}
    return lambda name, **labels: registry.get_sample_value(f"raysync_workload_{name}", identity | labels)


def test_durations_count_from_the_times_that_kubernetes_holds():
    pods = [pod("a", "ray", drains_since=hours_ago(1)), pod("b", "ray", drains_since=hours_ago(3)), pod("c", "ray")]
    value = exported(WorkloadState("RayCluster", "ml", "ray", Phase.BLOCKED, hours_ago(2)), pods)
    assert value("blocked_seconds") == pytest.approx(2 * 3600, abs=60)
    assert value("draining_seconds") == pytest.approx(3 * 3600, abs=60)


def test_only_a_blocked_workload_has_been_blocked():
    value = exported(WorkloadState("RayCluster", "ml", "ray", Phase.FAILED, hours_ago(2)))
    assert [value("state", state=each) for each in ("live", "rolling", "blocked", "failed")] == [0, 0, 0, 1]
    assert (value("blocked_seconds"), value("draining_seconds")) == (0, 0)


def test_a_service_counts_the_pods_of_all_its_clusters():
    def child(name, *groups, suspend=False):
        owners = [{"kind": "RayService", "name": "serve"}]
        spec = {"workerGroupSpecs": list(groups), "suspend": suspend}
        return {"metadata": metadata(name, ownerReferences=owners), "spec": spec}

    rayclusters = [
        child("old", {"replicas": 9, "maxReplicas": 2, "numOfHosts": 2}, {"replicas": 5, "suspend": True}),
        child("new", {"minReplicas": 1}),
        child("suspended", {"replicas": 7}, suspend=True),
    ]
    pods = [pod("old-head", "old"), pod("a", "old"), pod("b", "old", ready=False), pod("c", "new"), pod("d", "other")]
    value = exported(WorkloadState("RayService", "ml", "serve", Phase.ROLLING, hours_ago(0)), pods, rayclusters)
    assert [value("ready_pods", role=role) for role in ("head", "worker")] == [1, 2]
    assert [value("wanted_pods", role=role) for role in ("head", "worker")] == [2, 5]
