"""What one round adds to the history: the changes that it made, the work that it ended and the drift that it undid."""

from collections.abc import Iterator
from typing import NamedTuple

from raysync.engine.events import RoundFinished
from raysync.plan.diff import describe
from raysync.plan.model import (
    Action,
    ClusterPlan,
    CompanionPlan,
    FieldChange,
    InventoryPlan,
    ObjectEffect,
    WorkloadPlan,
)
from raysync.plan.options import Options
from raysync.plan.requests.pinning import revision_title
from raysync.plan.steps import Verb
from raysync.report.drift_text import describe_undone
from raysync.state.history import Commit, Entry, EntryKind
from raysync.state.kinds import RAYCLUSTER, REQUESTS, WORKLOAD_KINDS
from raysync.state.record import Record
from raysync.status.names import CLUSTER, Named

_COUNTS = ("replicas", "minReplicas", "maxReplicas")
_DONE = {Action.CREATE: "created", Action.UPDATE: "updated", Action.DELETE: "deleted", Action.ADOPT: "adopted"}


class Consent(NamedTuple):
    """What let work be ended."""

    # Completes "ended running work".
    how: str
    by: str = ""


BY_ANNOTATIONS = Consent("as its annotations in Git allow")
GIVEN_EARLIER = Consent("with consent that was given to an earlier run")


def workloads_in(event: RoundFinished) -> tuple[str, ...]:
    """Empty for a round of companions."""
    named = _named(event)
    return (named.full_name,) if named else ()


def changes_in(event: RoundFinished) -> tuple[str, ...]:
    """What the source changes, once a write has been tried. Healing is no change, and a companion shows no value."""
    plan, named = event.plan, _named(event)
    if not event.done and not event.failures:
        return ()
    if isinstance(plan, CompanionPlan):
        return () if event.undone else tuple(_companion_change(plan.effect))
    if isinstance(plan, InventoryPlan):
        deleted = {(step.kind.name, step.key) for step in event.done if step.verb is Verb.DELETE}
        effects = (each.effect for each in plan.objects.values())
        return tuple(line for each in effects if (each.kind, each.key) in deleted for line in _companion_change(each))
    if plan.pin and not plan.pin.ends_because:
        return ()
    lines = [f"{named}: {describe(change)}" for change in plan.changes if not _is_overridden(change, event)]
    is_new = plan.action in (Action.CREATE, Action.ADOPT) and not plan.before
    if not plan.blocks and (is_new or plan.action is Action.DELETE):
        lines.insert(0, f"{named}: {_DONE[plan.action]}")
    return tuple(lines)


def drift_in(event: RoundFinished) -> list[Entry]:
    workloads = workloads_in(event)
    place = f"namespace {event.key.namespace}: " if event.key.namespace and not workloads else ""
    return [Entry(EntryKind.DRIFT, place + describe_undone(drift), workloads) for drift in event.undone]


def rollback_ended_in(event: RoundFinished) -> list[Entry]:
    pin = event.plan.pin if isinstance(event.plan, ClusterPlan | WorkloadPlan) else None
    if not pin or not pin.ends_because or not any(step.kind == REQUESTS for step in event.done):
        return []
    summary = f"the rollback to {revision_title(pin.revision)} ended: {pin.ends_because}"
    return [Entry(EntryKind.ROLLBACK, summary, workloads_in(event))]


def work_ended_in(event: RoundFinished) -> tuple[str, ...]:
    """A plan names all the work that its change will end. This is the part that the steps just taken did end."""
    plan = event.plan
    if isinstance(plan, WorkloadPlan):
        was_written = any(step.kind == WORKLOAD_KINDS[plan.kind] for step in event.done)
        return tuple(plan.interrupted.values()) if was_written else ()
    if not isinstance(plan, ClusterPlan):
        return ()
    pods = [pod for step in event.done for pod in step.ends if pod.alive]
    is_deleted = any(step.kind == RAYCLUSTER and step.verb is Verb.DELETE for step in event.done)
    jobs = list(plan.ends_jobs.values()) if is_deleted or any(pod.is_head for pod in pods) else []
    busy = {name: work for group in plan.groups for name, work in group.interrupted.items()}
    return (*jobs, *(f"on {pod.name}: {', '.join(busy[pod.name])}" for pod in pods if pod.name in busy))


def approval_in(event: RoundFinished) -> Consent | None:
    record, plan = event.record, event.plan
    if not record or not record.approved or not isinstance(plan, ClusterPlan | WorkloadPlan):
        return None
    shown = record.blocked.changes if record.blocked else ()
    if not set(shown) <= set(map(describe, plan.changes)):
        return None  # It was given for a change that another has replaced.
    return Consent("with an approval", record.approved_by)


def consent_without_approval(event: RoundFinished, options: Options, user: str) -> Consent:
    """`user` runs this process."""
    if (pin := event.requests.pin) and (pin.replace_head or pin.interrupt):
        return Consent("for a rollback", pin.asked.by)
    if restart := next((each for each in event.requests.restarts if each.consented_spec), None):
        return Consent("for a restart", restart.asked.by)
    flags = {"--replace-head": options.replace_head, "--interrupt": options.interrupt}
    if given := [flag for flag, is_given in flags.items() if is_given]:
        return Consent(f"with {' and '.join(given)}", user)
    record = event.record
    if isinstance(record, Record):
        return GIVEN_EARLIER if record.replacing and record.replacing.consented else BY_ANNOTATIONS
    return Consent("for a rerun", record.rerun_by) if record and record.rerun else GIVEN_EARLIER


def interruption(event: RoundFinished, work: tuple[str, ...], consent: Consent) -> Entry:
    summary, commit = f"ended running work {consent.how}", Commit.of(event.revision)
    return Entry(EntryKind.INTERRUPTED, summary, workloads_in(event), consent.by, work, commit if commit.id else None)


def _is_overridden(change: FieldChange, event: RoundFinished) -> bool:
    return change.path in _COUNTS and any(each.group == change.group for each in event.requests.scales)


def _named(event: RoundFinished) -> Named | None:
    plan = event.plan
    if isinstance(plan, ClusterPlan):
        return Named(CLUSTER, plan.key)
    return Named(plan.kind, plan.key) if isinstance(plan, WorkloadPlan) else None


def _companion_change(effect: ObjectEffect) -> Iterator[str]:
    if effect.action in _DONE:
        yield f"{effect.kind} {effect.key}: {_DONE[effect.action]}"
