"""A workload's ready and wanted pods, and since when it drains. These change too often for the app's state."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from raysync.document import Json
from raysync.plan.model import ClusterPlan
from raysync.spec.model import HEAD
from raysync.state.snapshot import ObservedCluster


class Pods(Struct, frozen=True):
    heads: int = 0
    workers: int = 0

    def __add__(self, other: "Pods") -> "Pods":
        return Pods(self.heads + other.heads, self.workers + other.workers)


def ready_pods(clusters: Sequence[ObservedCluster]) -> Pods:
    ready = [pod for cluster in clusters for pod in cluster.pods if pod.alive and pod.ready]
    heads = sum(pod.is_head for pod in ready)
    return Pods(heads, len(ready) - heads)


def planned_pods(plan: ClusterPlan) -> Pods | None:
    """The wanted pods, with overrides and autoscaling. None if the plan does not say, as for a paused cluster."""
    if plan.suspension:
        return Pods()
    if not plan.groups:
        return None
    heads = sum(group.wanted for group in plan.groups if group.name == HEAD)
    return Pods(heads, sum(group.wanted for group in plan.groups) - heads)


def wanted_pods(clusters: Sequence[ObservedCluster]) -> Pods:
    """Where no plan says: what the RayClusters ask of the operator, or else the pods that exist."""
    return sum(map(_wanted_without_plan, clusters), Pods())


def draining_since(clusters: Sequence[ObservedCluster]) -> datetime | None:
    """Of the oldest drain or running drain-timeout. The time is on the pod, so a takeover keeps it."""
    return min((pod.drain.since for each in clusters for pod in each.pods if pod.alive and pod.drain), default=None)


def _wanted_without_plan(cluster: ObservedCluster) -> Pods:
    if not cluster.raycluster:
        heads = sum(pod.is_head for pod in cluster.pods)
        return Pods(min(heads, 1), len(cluster.pods) - heads)
    spec = cluster.raycluster.body.get("spec") or {}
    if spec.get("suspend") or cluster.raycluster.terminating:
        return Pods()
    return Pods(1, sum(map(_wanted_by_operator, spec.get("workerGroupSpecs") or ())))


def _wanted_by_operator(group: Json) -> int:
    if group.get("suspend"):
        return 0
    replicas: int = max(group.get("replicas") or 0, group.get("minReplicas") or 0)
    if group.get("maxReplicas") is not None:
        replicas = min(replicas, group["maxReplicas"])
    return replicas * int(group.get("numOfHosts") or 1)
