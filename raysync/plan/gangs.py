"""What both drivers decide about a gang: its size, and when it is a new application."""

from collections.abc import Collection

from raysync import render
from raysync.plan.model import Block, GangEffect, Reason
from raysync.plan.situation import Situation
from raysync.problems import Problem
from raysync.render.gang import Gang, application_id, gang_of, operators_spec, quantities
from raysync.spec.gang import VOLCANO, scheduling_of
from raysync.spec.model import Cluster
from raysync.state.kinds import POD_GROUP
from raysync.state.record import Driver


def gang_for(situation: Situation, cluster: Cluster, app_id: str = "") -> Gang | None:
    if situation.driver is Driver.KUBERAY:
        return gang_of(cluster, operators_spec, app_id)
    return render.direct_gang(situation.identity, cluster, app_id)


def surviving_id(situation: Situation, doomed: Collection[str]) -> str:
    """The application that new pods join. A pod that was never bound counts too, or each round would start another."""
    staying = (pod for pod in situation.pods if pod.alive and pod.uid not in doomed)
    return next((pod.gang_id for pod in sorted(staying, key=lambda pod: not pod.is_head) if pod.gang_id), "")


def fresh_id(situation: Situation, cluster: Cluster) -> str:
    first_start = not situation.record and not situation.pods
    return application_id(cluster, "" if first_start else situation.world.new_id()[:5])


def missing_scheduler(situation: Situation, cluster: Cluster) -> list[Block]:
    if scheduling_of(cluster.head.template.body).scheduler != VOLCANO or situation.world.serves(POD_GROUP):
        return []
    cause = f"{cluster.key} asks for Volcano, and this Kubernetes has no PodGroup CRD ({POD_GROUP.api_version})"
    return [Block(Reason.INVALID, Problem(cause, "Install Volcano, or remove its labels.", cluster.file))]


def gang_effect(situation: Situation, cluster: Cluster) -> GangEffect | None:
    gang = gang_for(situation, cluster)
    if not gang or not gang.scheduling.gang or not gang.members:
        return None
    return GangEffect(gang.scheduling.scheduler, gang.scheduling.queue, gang.pods, quantities(gang.resources))
