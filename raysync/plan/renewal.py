"""Deletes a Service to make it again: only if its successor would be accepted, and so that it can be put back.

The record keeps the old Service from before its delete until a later plan finds one standing, so a crash loses nothing.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.driver import DriverPlan, Renewal
from raysync.plan.model import Action, Block, ObjectEffect, Reason
from raysync.plan.preflight.service import why_service_is_refused
from raysync.plan.service_fields import ALLOCATED, replacement_changes
from raysync.plan.steps import Step, Verb, create, delete, key_of
from raysync.problems import Problem, warning
from raysync.state import labels
from raysync.state.kinds import SERVICE
from raysync.state.record import digest
from raysync.state.snapshot import Object
from raysync.values import replace

# Each attempt cuts connections, and costs a load balancer its address.
_RETRY_MINUTES = 10
_REMEDY = "Have it allowed, or change the Service in the manifest."


@dataclass(slots=True)
class Renewals:
    """What came of checking the Services that have to be made."""

    refusals: list[Block] = field(default_factory=list)
    # For the record: by name, the Services that may have to be put back.
    kept: dict[str, Json] = field(default_factory=dict)


def plan_renewals(context: ClusterContext, driver_plan: DriverPlan) -> Renewals:
    """Adds the steps of each renewal that may go ahead to `driver_plan`."""
    found = Renewals(kept=_resume(context, driver_plan))
    for renewal in driver_plan.renewals:
        if refusal := _refusal(context, renewal):
            found.refusals.append(Block(Reason.PREFLIGHT, refusal))
        else:
            found.kept[renewal.old.name] = as_copy(renewal.old.body)
            _renew(renewal, driver_plan)
    if driver_plan.awaited_service and (block := awaited_service_block(context, driver_plan.awaited_service)):
        found.refusals.append(block)
    return found


def awaited_service_block(context: ClusterContext, service: Json) -> Block | None:
    """For a Service that the operator is to make."""
    name = key_of(service).name
    if why := why_service_is_refused(context, service, context.observed.find(SERVICE, name)):
        cause = f"the operator cannot make the Service {name}, and without it makes no pods: {why}"
        return Block(Reason.PREFLIGHT, Problem(cause, _REMEDY))
    return None


def effects_of(renewal: Renewal) -> list[ObjectEffect]:
    old, new = key_of(renewal.old.body), key_of(renewal.successor)
    if old != new:
        return [ObjectEffect(Action.DELETE, SERVICE.name, old), ObjectEffect(Action.CREATE, SERVICE.name, new)]
    changes = replacement_changes(renewal.old.body, renewal.successor)
    return [ObjectEffect(Action.UPDATE, SERVICE.name, new, changes, recreate=True)]


def kept_head_service(context: ClusterContext) -> Json | None:
    return next(filter(_is_for_head, context.record.kept_services.values()), None) if context.record else None


def as_copy(service: Json) -> Json:
    """What makes the same Service again, with the same addresses."""
    old = service["metadata"]
    metadata = {key: old[key] for key in ("name", "namespace", "labels", "annotations") if key in old}
    # Setting blockOwnerDeletion can need a permission on the owner.
    owners = [{k: v for k, v in each.items() if k != "blockOwnerDeletion"} for each in old.get("ownerReferences", ())]
    if owners:
        metadata["ownerReferences"] = owners
    return {"apiVersion": SERVICE.api_version, "kind": SERVICE.name, "metadata": metadata, "spec": service["spec"]}


def _refusal(context: ClusterContext, renewal: Renewal) -> Problem | None:
    old = renewal.old
    needed = f"the Service {old.name} has to be deleted and made again"
    if why := why_service_is_refused(context, renewal.successor, old):
        return Problem(f"{needed}, and Kubernetes would refuse the new one: {why}", _REMEDY)
    if context.options.continuous and _was_just_put_back(context, old, renewal.successor):
        command = f"kubectl annotate service -n {context.key.namespace} {old.name} {labels.REFUSED}-"
        remedy = f"Sync tries again every {_RETRY_MINUTES} minutes, or at once after: {command}"
        return Problem(f"{needed}, but the new one was refused and the old one was put back", remedy)
    return None


def _was_just_put_back(context: ClusterContext, old: Object, successor: Json) -> bool:
    if old.annotations.get(labels.REFUSED) != digest(successor):
        return False
    age = context.lookups.now() - datetime.fromisoformat(old.body["metadata"]["creationTimestamp"])
    return age < timedelta(minutes=_RETRY_MINUTES)


def _renew(renewal: Renewal, driver_plan: DriverPlan) -> None:
    old = renewal.old
    creation = create(SERVICE, renewal.successor, renewal.create_stage)
    driver_plan.steps += [delete(SERVICE, old, renewal.delete_stage), _or_else(creation, as_copy(old.body))]
    driver_plan.objects += effects_of(renewal)
    driver_plan.pending[old.name] = _under_way(old.name)
    if old.body["spec"].get("clusterIP") != "None":
        driver_plan.warnings.append(warning(f"the Service {old.name} gets a new address, which cuts open connections"))


def _resume(context: ClusterContext, driver_plan: DriverPlan) -> dict[str, Json]:
    """Gives each create that follows an earlier round's delete its fallback. Returns what the record still needs."""
    kept = {}
    for name, old in (context.record.kept_services if context.record else {}).items():
        if live := context.observed.find(SERVICE, name):
            if live.terminating:
                kept[name] = old
            continue
        for index, step in enumerate(driver_plan.steps):
            if _creates_successor_of(step, old):
                driver_plan.steps[index] = _or_else(step, old)
                driver_plan.pending[name] = _under_way(name)
                kept[name] = old
    return kept


def _creates_successor_of(step: Step, old: Json) -> bool:
    if step.kind != SERVICE or step.verb is not Verb.CREATE or not step.body:
        return False
    return step.key == key_of(old) or (_is_for_head(step.body) and _is_for_head(old))


def _is_for_head(service: Json) -> bool:
    return bool(service["metadata"].get("labels", {}).get(labels.RAY_NODE_TYPE) == "head")


def _under_way(name: str) -> Problem:
    """Being pending, it earns the round that finds the new Service and clears the record."""
    return Problem(f"the Service {name} is being made again")


def _or_else(creation: Step, old: Json) -> Step:
    """The old Service as it was, and failing that with new addresses, since another may have taken its own."""
    annotations = old["metadata"].get("annotations", {}) | {labels.REFUSED: digest(creation.body)}
    same = old | {"metadata": old["metadata"] | {"annotations": annotations}}
    spec = {key: value for key, value in old["spec"].items() if key not in ALLOCATED or value == "None"}
    spec["ports"] = [{k: v for k, v in port.items() if k != "nodePort"} for port in spec.get("ports", ())]
    fallbacks = tuple(create(SERVICE, body, creation.stage) for body in (same, same | {"spec": spec}))
    return replace(creation, fallbacks=fallbacks)
