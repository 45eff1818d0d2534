"""Which pods and Services are a direct cluster's own, and what stands in its way."""

from dataclasses import replace

from raysync.drivers.direct.gang import with_failed_gangs
from raysync.plan.context import ClusterContext
from raysync.plan.model import Block, Reason
from raysync.plan.ownership import not_ours
from raysync.problems import Problem
from raysync.spec.model import Cluster
from raysync.state import labels
from raysync.state.kinds import SERVICE
from raysync.state.raycluster import NAMESAKE


def observe(context: ClusterContext) -> ClusterContext:
    owner, adopting = context.options.owner, context.options.adopt and context.wanted
    pods = tuple(
        pod for pod in context.observed.pods if pod.owner == owner or (adopting and pod.group and not pod.operated)
    )
    return replace(context, pods=with_failed_gangs(pods), operated=None)


def foreign_part(context: ClusterContext, wanted: Cluster) -> Block | None:
    live, owner, record = context.observed, context.options.owner, context.record
    if record and record.owner != owner:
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


def conflict(context: ClusterContext, wanted: Cluster) -> Block | None:
    live = context.observed
    if live.raycluster or any(pod.operated for pod in live.pods):
        return Block(Reason.CONFLICT, NAMESAKE)
    service = live.find(SERVICE, wanted.service_name)
    user = service.labels.get(labels.RAY_CLUSTER, wanted.key.name) if service else wanted.key.name
    if user != wanted.key.name:
        cause = f"the Service {wanted.service_name} serves the cluster {user}"
        return Block(Reason.CONFLICT, Problem(cause, "Give headService another name, or remove that cluster first."))
    return None


def remarks(_context: ClusterContext) -> list[Problem]:
    return []
