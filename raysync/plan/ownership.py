"""Whose a cluster is. What an app does not own is never touched."""

from raysync.plan.model import Block, Reason
from raysync.plan.options import Options
from raysync.problems import Problem
from raysync.spec.model import Cluster
from raysync.state import labels
from raysync.state.kinds import SERVICE
from raysync.state.labels import Owner
from raysync.state.pod import Pod
from raysync.state.record import Record
from raysync.state.snapshot import Live


def not_ours(what: str, owner: Owner | None) -> Block:
    if not owner:
        return Block(Reason.OWNER, Problem(f"{what} exists and belongs to no app", "Pass --adopt to take it over."))
    remedy = f"Use --app {owner.app} --state-namespace {owner.state_namespace}, or pass --adopt to take it over."
    return Block(Reason.OWNER, Problem(f"{what} belongs to {owner}", remedy))


def direct_pods(live: Live, options: Options, adopting: bool) -> tuple[Pod, ...]:
    return tuple(pod for pod in live.pods if pod.owner == options.owner or (adopting and pod.group))


def foreign_part(live: Live, wanted: Cluster, options: Options) -> Block | None:
    """The first thing in a direct cluster's way that is somebody else's."""
    owner, record = options.owner, live.record
    if isinstance(record, Record) and record.owner != owner:
        return not_ours("this cluster", record.owner)
    ours = record is not None or any(pod.owner == owner for pod in live.pods)
    for pod in live.pods:
        # A stray worker beside a cluster of ours must not stop it from healing. A stray head must.
        if pod.owner != owner and (pod.is_head or (pod.group and not pod.terminating and (pod.owner or not ours))):
            return not_ours("this cluster" if pod.owner else f"the pod {pod.name}", pod.owner)
    for name in (wanted.service_name, *(each.name for each in live.services if not each.is_companion)):
        service = live.find(SERVICE, name)
        if service and service.owner != owner and (service.owner or name == wanted.service_name):
            return not_ours(f"the Service {name}", service.owner)
    return None


def conflict(live: Live, wanted: Cluster, pods: tuple[Pod, ...]) -> Block | None:
    """What not even --adopt can settle."""
    heads = [pod.name for pod in pods if pod.is_head and not pod.terminating]
    if len(heads) > 1:
        return Block(Reason.CONFLICT, Problem(f"it has several heads: {', '.join(heads)}", "Delete all but one."))
    service = live.find(SERVICE, wanted.service_name)
    user = service.labels.get(labels.RAY_CLUSTER, wanted.key.name) if service else wanted.key.name
    if user != wanted.key.name:
        cause = f"the Service {wanted.service_name} serves the cluster {user}"
        return Block(Reason.CONFLICT, Problem(cause, "Give headService another name, or remove that cluster first."))
    return None
