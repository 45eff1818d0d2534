"""Takes the app's Lease, plans, asks for confirmation, and carries the plan out."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from raysync.apply.lock import holding_lease
from raysync.apply.operator_check import check_operator
from raysync.apply.run import Run
from raysync.document import Revision
from raysync.engine.listing import Lister
from raysync.engine.planner import Planner
from raysync.health.model import Cause
from raysync.operations.inputs import ConnectionOptions
from raysync.operations.plan import PlanRequest, checked_plan, connect_lister, read_valid
from raysync.plan.model import ClusterPlan, Plan, Result
from raysync.plan.saved import SavedPlan
from raysync.plan.steps import Step
from raysync.problems import Failure, Problem
from raysync.spec.model import Desired, Key


@dataclass(frozen=True, slots=True)
class SavedPlanRequest:
    connection: ConnectionOptions
    saved: SavedPlan


@dataclass(frozen=True, slots=True)
class ApplyRequest:
    subject: PlanRequest | SavedPlanRequest
    # True to act without asking. A saved plan is never asked about, as it was shown when it was made.
    confirmed: bool
    wait: bool
    timeout: float
    lock_timeout: float


class ProgressListener(Protocol):
    def note(self, plan: ClusterPlan, done: list[Step]) -> None:
        """After each round of a cluster, with the steps that were taken."""

    def found(self, key: Key, cause: Cause) -> None:
        """When it becomes known why a cluster is not coming up."""


@dataclass(frozen=True, slots=True)
class ApplyCallbacks:
    say: Callable[[str], None]
    show_plan: Callable[[Plan], None]
    # Follows `show_plan`. None if there is nobody to ask.
    confirm: Callable[[Plan], bool] | None
    # Entered for as long as steps are being taken.
    progress: AbstractContextManager[ProgressListener]


@dataclass(frozen=True, slots=True)
class ApplyResult:
    plan: Plan
    result: Result
    warnings: tuple[Problem, ...]


def apply(request: ApplyRequest, callbacks: ApplyCallbacks) -> ApplyResult:
    planner, desired, revision = _prepare(request.subject)
    saved = request.subject.saved if isinstance(request.subject, SavedPlanRequest) else None
    must_confirm = not request.confirmed and not saved
    if must_confirm and not callbacks.confirm:
        raise Failure("there is no terminal on which to confirm", "Pass --yes.")

    with holding_lease(planner, "apply", request.lock_timeout, callbacks.say) as (lease, executor):
        plan = checked_plan(planner, desired, revision)
        if saved and (objections := saved.objections(plan)):
            raise Failure(objections)
        callbacks.show_plan(plan)
        has_work = plan.changed or any(each.pending for each in plan.clusters)
        confirm = callbacks.confirm if must_confirm and has_work else None
        with callbacks.progress as progress:
            run = Run(planner, executor, plan, progress.note, progress.found, request.wait)
            if confirm:
                if not confirm(plan):
                    raise Failure("not confirmed, so nothing was changed")
                planner.store.relist()
            try:
                result = run.carry_out(request.timeout, lease.seconds_left, replan=confirm is not None)
            except KeyboardInterrupt:
                raise Failure("interrupted, and what was done stays done", "Apply again to finish.") from None
    warnings = check_operator(planner.store, plan) if result.succeeded else []
    return ApplyResult(plan, result, tuple(warnings))


def _prepare(subject: PlanRequest | SavedPlanRequest) -> tuple[Planner, Desired, Revision]:
    if isinstance(subject, SavedPlanRequest):
        saved = subject.saved
        return Planner(Lister(subject.connection.connect(), saved.options)), saved.desired, saved.revision
    # No prefetch: what is listed before the Lease is held may be another writer's half-done work.
    lister = connect_lister(subject)
    desired, revision = read_valid(subject.source, lister.options.namespace)
    return Planner(lister), desired, revision
