"""A Volcano gang's PodGroup: finding it, and keeping it right where no operator does."""

from contextlib import suppress

from raysync.document import Json
from raysync.plan.consent import not_ours
from raysync.plan.context import ClusterContext
from raysync.plan.diff import field_changes
from raysync.plan.driver import DriverPlan
from raysync.plan.lookups import Forbidden
from raysync.plan.matching import covers_quantities, shaped_like
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.rollout.decision import Decision
from raysync.plan.steps import Stage, Step, Verb, delete, key_of, only_if
from raysync.render.gang.definitions import Gang, pod_group, pod_group_name
from raysync.spec.gang import VOLCANO
from raysync.state.kinds import POD_GROUP
from raysync.state.snapshot import Object, object_from

_OPTIONAL = ("minResources", "networkTopology", "priorityClassName")


def find_pod_group(context: ClusterContext) -> Object | None:
    """The cluster's PodGroup, whoever made it. None too if these credentials may not look."""
    with suppress(Forbidden):
        for each in context.lookups.listing(POD_GROUP, context.key.namespace):
            if each["metadata"]["name"] == pod_group_name(context.key):
                return object_from(each)
    return None


def plan_pod_group(context: ClusterContext, decision: Decision, gang: Gang | None, driver_plan: DriverPlan) -> None:
    live = context.observed.find(POD_GROUP, pod_group_name(context.key))
    if not gang or gang.scheduling.scheduler != VOLCANO or not gang.members:
        # It would hold its share of the queue for a cluster that has no pods.
        if live and live.owner == context.options.owner and not decision.waits_for_workers:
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
    body = wanted if context.options.adopt else {**wanted, "metadata": wanted["metadata"] | only_if(found)}
    driver_plan.steps.append(Step(Verb.APPLY, POD_GROUP, key_of(wanted), Stage.SERVICE, body))
    changes = field_changes(_comparable(live.body["spec"], wanted["spec"]), wanted["spec"]) if live else []
    if live:
        ours = wanted["metadata"]["labels"]
        changes += field_changes({"labels": shaped_like(live.labels, ours)}, {"labels": ours})
    driver_plan.objects.append(
        ObjectEffect(Action.UPDATE if live else Action.CREATE, POD_GROUP.name, key_of(wanted), tuple(changes))
    )


def _asked(spec: Json) -> set[str]:
    """What would go on holding the gang back if it stayed after Git has dropped it."""
    return {*spec.get("minResources", ()), *spec.keys() & set(_OPTIONAL)}


def _comparable(live: Json, wanted: Json) -> Json:
    return {field: value for field, value in live.items() if field in wanted or field in _OPTIONAL}
