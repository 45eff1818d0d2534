"""What both drivers decide about a gang: its size, and when it is a new application."""

from collections.abc import Collection
from contextlib import suppress

from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Forbidden
from raysync.plan.model import Block, GangEffect, Reason
from raysync.problems import Problem
from raysync.render.gang.definitions import application_id, pod_group_name, quantities
from raysync.spec.gang import VOLCANO, scheduling_of
from raysync.spec.model import Cluster
from raysync.state.kinds import POD_GROUP
from raysync.state.snapshot import Object, object_from


def surviving_id(context: ClusterContext, replaced_with_head: Collection[str]) -> str:
    """The application that new pods join. A pod that was never bound counts too, or each round would start another."""
    staying = (pod for pod in context.pods if pod.alive and pod.uid not in replaced_with_head)
    return next((pod.gang_id for pod in sorted(staying, key=lambda pod: not pod.is_head) if pod.gang_id), "")


def fresh_id(context: ClusterContext, cluster: Cluster) -> str:
    """Only an id from Git is ever used as it is. A derived one could be a pruned cluster's, or a namesake's."""
    as_given = scheduling_of(cluster.head.template.body).app_id and not context.record and not context.pods
    return application_id(cluster, "" if as_given else context.lookups.new_id()[:5])


def find_pod_group(context: ClusterContext) -> Object | None:
    """The cluster's PodGroup, whoever made it. None too if these credentials may not look."""
    with suppress(Forbidden):
        for each in context.lookups.listing(POD_GROUP, context.key.namespace):
            if each["metadata"]["name"] == pod_group_name(context.key):
                return object_from(each)
    return None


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
