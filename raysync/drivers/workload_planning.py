"""Chooses the rules of a workload's kind, and plans the workload with them."""

from datetime import datetime, timedelta
from functools import partial

from raysync.drivers.kuberay.driver import KubeRayDriver
from raysync.drivers.kuberay.tracking import trackers
from raysync.drivers.rayjob.rules import JobRules
from raysync.drivers.rayservice.rules import ServiceRules
from raysync.plan.lookups import Lookups
from raysync.plan.model import Action, Block, Consequence, Reason, WorkloadPlan
from raysync.plan.options import Options
from raysync.plan.requests.adopting import Adopter, foreign_to_workload, is_only_proposed
from raysync.plan.requests.finishing import with_requests
from raysync.plan.requests.pausing import PauseState
from raysync.plan.requests.pinning import Pinning, pinning_of
from raysync.plan.requests.steps import forget_requests
from raysync.plan.shared_head_service import taken_by
from raysync.plan.steps import Step
from raysync.plan.workload.context import Rules, WorkloadContext
from raysync.plan.workload.desired import DesiredWorkload
from raysync.plan.workload.planner import Planner
from raysync.problems import Problem, warning
from raysync.spec.model import WorkloadKind
from raysync.spec.workload import workload_from
from raysync.state.requests import SlotChanges, Subject
from raysync.state.snapshot import ObservedWorkload
from raysync.state.workload_operator import is_seen_by_operator
from raysync.state.workload_record import UnreadableWorkloadRecord, WorkloadRecord
from raysync.values import replace

RULES: dict[WorkloadKind, Rules] = {WorkloadKind.SERVICE: ServiceRules(), WorkloadKind.JOB: JobRules()}

_PATIENCE = timedelta(seconds=30)


def plan_workload(
    desired: DesiredWorkload, observed: ObservedWorkload, options: Options, lookups: Lookups
) -> WorkloadPlan:
    plan_with = partial(_plan, desired, observed, lookups)
    spent: SlotChanges = {}
    if desired.workload:
        foreign, subject = partial(foreign_to_workload, observed, options.owner), Subject(desired.kind, desired.key)
        plan, spent = Adopter(subject, desired.workload.manifest, observed.requests, options, foreign, plan_with).plan()
    elif is_only_proposed(observed, options.owner):
        forgetting = forget_requests(observed.requests) if desired.departed else []
        return WorkloadPlan(desired.kind, desired.key, Action.NONE, steps=tuple(forgetting))
    else:
        plan = plan_with(options)
    return with_requests(plan, observed, None, options, lookups.now(), spent)


def _plan(desired: DesiredWorkload, observed: ObservedWorkload, lookups: Lookups, options: Options) -> WorkloadPlan:
    untouched = WorkloadPlan(desired.kind, desired.key, Action.NONE, desired.workload.file if desired.workload else "")
    if desired.switched_off:
        note = f"{desired.kind} is not switched on, so raysync no longer manages this one, and never prunes it"
        return untouched if desired.source_has_errors else replace(untouched, action=Action.ORPHAN, notes=(note,))
    if problem := _obstacle(desired, observed):
        return replace(untouched, blocks=(Block(Reason.CONFLICT, problem),))
    if options.continuous and not observed.record and PauseState.of(observed, lookups.now()).holds_sync:
        return replace(untouched, paused=True)
    desired, pinning = _with_pin(desired, observed, options, lookups)
    plan = _planner(desired, observed, pinning.options if pinning else options, lookups).plan()
    if pinning:
        plan = pinning.shown_in(plan)
    if not desired.workload:
        return plan
    starts = plan.effect and plan.effect.consequence in (Consequence.START, Consequence.RUN_AGAIN)
    if starts and (taken := taken_by(desired.workload, lookups)):
        plan = replace(plan, warnings=(*plan.warnings, taken))
    return _with_remarks(plan, observed, options, lookups.now())


def plan_workload_repair(
    desired: DesiredWorkload, observed: ObservedWorkload, options: Options, lookups: Lookups
) -> list[Step]:
    if desired.switched_off or _obstacle(desired, observed):
        return []
    desired, _ = _with_pin(desired, observed, options, lookups)
    return _planner(desired, observed, options, lookups).repair()


def _with_pin(
    desired: DesiredWorkload, observed: ObservedWorkload, options: Options, lookups: Lookups
) -> tuple[DesiredWorkload, Pinning | None]:
    in_git = desired.workload.manifest if desired.workload else None
    recorded = observed.record.manifest if isinstance(observed.record, WorkloadRecord) else None
    pinning = pinning_of(observed.requests, in_git, recorded, options, lookups.now(), departed=desired.departed)
    if not pinning or not pinning.manifest:
        return desired, pinning
    pinned = replace(desired, workload=workload_from(pinning.manifest), revision=pinning.pin.revision)
    return replace(pinned, source_has_errors=desired.source_has_errors or not in_git), pinning


def _obstacle(desired: DesiredWorkload, observed: ObservedWorkload) -> Problem | None:
    return observed.record.problem if isinstance(observed.record, UnreadableWorkloadRecord) else desired.unlisted


def _planner(desired: DesiredWorkload, observed: ObservedWorkload, options: Options, lookups: Lookups) -> Planner:
    record = observed.record if isinstance(observed.record, WorkloadRecord) else None
    wanted, recorded = desired.workload, None
    if record and observed.requests.pause:
        pause = PauseState.of(observed, lookups.now())
        record = replace(record, paused=pause.annotation or (record.paused if options.continuous else ""))
    if record:
        # Where Git and the record agree, one object serves for both.
        recorded = wanted if wanted and wanted.manifest == record.manifest else workload_from(record.manifest)
    context = WorkloadContext(
        desired.kind,
        desired.key,
        record,
        recorded,
        observed.live,
        observed.children,
        options,
        lookups,
        observed.departed,
    )
    return Planner(context, desired, RULES[desired.kind], KubeRayDriver())


def _with_remarks(plan: WorkloadPlan, observed: ObservedWorkload, options: Options, now: datetime) -> WorkloadPlan:
    if not (live := observed.live) or plan.paused:
        return plan
    found = trackers(live, plan.kind) if live.owner != options.owner else []
    if not is_seen_by_operator(observed):
        patience = _PATIENCE - (now - datetime.fromisoformat(live.body["metadata"]["creationTimestamp"]))
        if patience <= timedelta():
            cause = f"the {plan.kind} CRD is installed, but no operator has acted on this one"
            found.append(warning(cause, "Start the KubeRay operator for its namespace."))
        elif plan.recheck_seconds is None:
            plan = replace(plan, recheck_seconds=patience.total_seconds())
    return replace(plan, warnings=(*plan.warnings, *found))
