"""A direct cluster's gang: the application that its pods join, its PodGroup, and starting it afresh."""

from collections.abc import Sequence
from dataclasses import replace

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.diff import field_changes
from raysync.plan.driver import DriverPlan
from raysync.plan.gang.membership import find_pod_group, fresh_id, surviving_id
from raysync.plan.matching import covers_quantities
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.ownership import not_ours
from raysync.plan.rollout.decision import Decision
from raysync.plan.steps import Stage, Step, Verb, delete, key_of
from raysync.render.gang.definitions import Gang, pod_group, pod_group_name
from raysync.spec.gang import VOLCANO, YUNIKORN
from raysync.state.kinds import POD_GROUP
from raysync.state.pod import Ending, Pod

_OPTIONAL = ("minResources", "networkTopology", "priorityClassName")


def with_failed_gangs(pods: Sequence[Pod]) -> tuple[Pod, ...]:
    """YuniKorn fails a gang's pods one by one. A pod that joined those still left would wait for ever."""
    failed = {pod.gang_id for pod in pods if pod.ending is Ending.GANG_FAILED}
    if not failed:
        return tuple(pods)
    return tuple(
        replace(pod, judged_ending=Ending.GANG_FAILED) if pod.gang_id in failed and not pod.node else pod
        for pod in pods
    )


def head_comes_first(context: ClusterContext, decision: Decision, gang: Gang | None) -> bool:
    """A new application's first pod owns its placeholders. A worker could be rolled away while the gang waits."""
    if not gang or not gang.scheduling.is_yunikorn_gang:
        return False
    return any(not pod.alive for pod in context.heads) and not surviving_id(
        context, decision.head_decision.replaced_with_head
    )


def current_gang(context: ClusterContext, decision: Decision) -> Gang | None:
    cluster = decision.cluster
    gang = context.gang_of(cluster)
    if not gang or gang.scheduling.scheduler != YUNIKORN:
        return gang
    app_id = surviving_id(context, decision.head_decision.replaced_with_head) or fresh_id(context, cluster)
    return replace(gang, app_id=app_id)


def plan_pod_group(context: ClusterContext, decision: Decision, gang: Gang | None, driver_plan: DriverPlan) -> None:
    live = context.observed.find(POD_GROUP, pod_group_name(context.key))
    if not gang or gang.scheduling.scheduler != VOLCANO or not gang.members:
        # It would hold its share of the queue for a cluster that has no pods.
        if live and live.owner == context.options.owner and not decision.hold:
            stays = gang and gang.scheduling.scheduler == VOLCANO
            driver_plan.steps.append(delete(POD_GROUP, live, Stage.TIDY if stays else Stage.DISOWN))
            driver_plan.objects.append(ObjectEffect(Action.DELETE, POD_GROUP.name, key_of(live.body)))
        return
    wanted = pod_group(gang, context.identity.labels)
    compared = {part: wanted[part] for part in ("metadata", "spec")}
    if live and covers_quantities(live.body, compared) and _asked(live.body["spec"]) <= _asked(wanted["spec"]):
        return
    found = None if context.options.adopt else live or find_pod_group(context)
    if found and found.owner != context.options.owner:
        driver_plan.blocks.append(not_ours(f"the PodGroup {found.name}", found.owner))
    driver_plan.steps.append(Step(Verb.APPLY, POD_GROUP, key_of(wanted), Stage.SERVICE, wanted))
    changes = field_changes(_comparable(live.body["spec"], wanted["spec"]), wanted["spec"]) if live else []
    driver_plan.objects.append(
        ObjectEffect(Action.UPDATE if live else Action.CREATE, POD_GROUP.name, key_of(wanted), tuple(changes))
    )


def _asked(spec: Json) -> set[str]:
    """What would go on holding the gang back if it stayed after Git has dropped it."""
    return {*spec.get("minResources", ()), *spec.keys() & set(_OPTIONAL)}


def _comparable(live: Json, wanted: Json) -> Json:
    return {field: value for field, value in live.items() if field in wanted or field in _OPTIONAL}
