"""Whether a cluster's gang can be scheduled at all, and its size as a plan shows it."""

from raysync.plan.context import ClusterContext
from raysync.plan.model import Block, GangEffect, Reason
from raysync.problems import Problem
from raysync.render.gang.definitions import quantities
from raysync.spec.gang import VOLCANO, scheduling_of
from raysync.spec.model import Cluster
from raysync.state.kinds import POD_GROUP


def missing_scheduler(context: ClusterContext, cluster: Cluster) -> list[Block]:
    if scheduling_of(cluster.head.template.body).scheduler != VOLCANO or context.lookups.serves(POD_GROUP):
        return []
    cause = f"{cluster.key} asks for Volcano, and this Kubernetes has no PodGroup CRD ({POD_GROUP.api_version})"
    return [Block(Reason.INVALID, Problem(cause, "Install Volcano, or remove its labels.", cluster.file))]


def gang_effect(context: ClusterContext, cluster: Cluster) -> GangEffect | None:
    gang = context.gang_of(cluster)
    if not gang or not gang.scheduling.gang or not gang.members:
        return None
    return GangEffect(gang.scheduling.scheduler, gang.scheduling.queue, gang.pods, quantities(gang.resources))
