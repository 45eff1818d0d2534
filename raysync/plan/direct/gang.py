"""A direct cluster's gang: the application that its pods join, its PodGroup, and starting it afresh."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from raysync.plan.changes import field_changes
from raysync.plan.decision import Decision, Moves
from raysync.plan.gangs import fresh_id, gang_for, surviving_id
from raysync.plan.matching import covers_quantities, shaped_like
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.situation import Situation
from raysync.plan.steps import Stage, Step, Verb, delete, key_of
from raysync.plan.world import Forbidden
from raysync.render.gang import Gang, pod_group, pod_group_name
from raysync.spec import annotations as keys
from raysync.spec.gang import VOLCANO, YUNIKORN, scheduling_of
from raysync.spec.model import Cluster
from raysync.state.kinds import POD, POD_GROUP
from raysync.state.pod import GANG_FAILED, Pod, checksum


def with_failed_gangs(pods: Sequence[Pod]) -> tuple[Pod, ...]:
    """YuniKorn fails a gang's pods one by one. A pod that joined those still left would wait for ever."""
    failed = {pod.gang_id for pod in pods if pod.finished == GANG_FAILED}
    if not failed:
        return tuple(pods)
    return tuple(replace(pod, finished=GANG_FAILED) if pod.gang_id in failed and not pod.node else pod for pod in pods)


def everything_goes(situation: Situation, wanted: Cluster) -> str:
    """Why a gang that has not started must be made anew: it would go on waiting for room that it no longer needs."""
    pods = [pod for pod in situation.pods if pod.alive]
    head = situation.head
    if not head or not head.alive or not head.gang_checksum or any(pod.node for pod in pods):
        return ""
    gang = gang_for(situation, wanted)
    if not gang or checksum(gang.task_groups) == head.gang_checksum:
        return ""
    with suppress(Forbidden):
        # Without placeholders, YuniKorn is not holding on to the old definition.
        if situation.world.listing(POD, wanted.key.namespace, f"{keys.YUNIKORN_APP}={head.gang_id}"):
            return "none has started, and YuniKorn reads a gang's definition only once"
    return ""


def current_gang(situation: Situation, decision: Decision) -> Gang | None:
    cluster = decision.cluster
    if scheduling_of(cluster.head.template.body).scheduler != YUNIKORN:
        return gang_for(situation, cluster)
    return gang_for(
        situation, cluster, surviving_id(situation, decision.verdict.doomed) or fresh_id(situation, cluster)
    )


def plan_pod_group(situation: Situation, decision: Decision, gang: Gang | None, moves: Moves) -> None:
    live = situation.live.find(POD_GROUP, pod_group_name(situation.key))
    if not gang or gang.scheduling.scheduler != VOLCANO or not gang.members:
        # It would hold its share of the queue for a cluster that has no pods.
        if live and live.owner == situation.options.owner and not decision.hold:
            moves.steps.append(delete(POD_GROUP, live, Stage.TIDY))
            moves.objects.append(ObjectEffect(Action.DELETE, POD_GROUP.name, key_of(live.body)))
        return
    wanted = pod_group(gang, situation.identity.labels)
    compared = {part: wanted[part] for part in ("metadata", "spec")}
    if live and covers_quantities(live.body, compared):
        return
    moves.steps.append(Step(Verb.APPLY, POD_GROUP, key_of(wanted), Stage.SERVICE, wanted))
    changes = field_changes(shaped_like(live.body["spec"], wanted["spec"]), wanted["spec"]) if live else []
    moves.objects.append(
        ObjectEffect(Action.UPDATE if live else Action.CREATE, POD_GROUP.name, key_of(wanted), tuple(changes))
    )
