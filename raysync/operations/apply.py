"""Takes the app's Lease, plans, asks for confirmation, and carries the plan out."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import NoReturn, Protocol

from raysync.apply.lock import holding_lease
from raysync.apply.operator_check import check_operator
from raysync.apply.run import RunSettings, carry_out
from raysync.document import Revision
from raysync.engine.app import App
from raysync.engine.desired import ABSENT, Reading, WorkKey
from raysync.engine.events import Event
from raysync.engine.listing import Lister
from raysync.health.model import Cause
from raysync.kube.identity import check_same_cluster
from raysync.operations.inputs import ConnectionOptions
from raysync.operations.plan import PlanRequest, checked_plan, connect_lister, read_valid
from raysync.plan.model import Plan, Result
from raysync.plan.namespaces import declaration_of, with_namespace_warnings
from raysync.plan.saved import SavedPlan
from raysync.plan.shown import ShownPlan
from raysync.problems import Failure, Problem
from raysync.spec.model import Desired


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
    def hear(self, event: Event) -> None: ...

    def found(self, key: WorkKey, cause: Cause) -> None:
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
    app, source, revision = _prepare(request.subject)
    saved = request.subject.saved if isinstance(request.subject, SavedPlanRequest) else None
    confirm = None if request.confirmed or saved else callbacks.confirm or _nobody_to_ask()

    with closing(app):
        # Before the Lease, which is a write too.
        app.check_pins(source.pins)
        if saved and saved.made_for:
            check_same_cluster(app.client, saved.made_for)
        agreed = saved.shown if saved else None
        shown: Plan | None = None

        def show(plan: Plan) -> ShownPlan | None:
            """Returns what the person has agreed to, if they were asked."""
            if agreed:
                _refuse_if_stale(agreed, plan)
            callbacks.show_plan(plan)
            if not confirm or not _has_work(plan):
                return None
            if not confirm(plan):
                raise Failure("not confirmed, so nothing was changed")
            return ShownPlan.of(plan)

        def source_once_shown() -> Desired:
            """The Lease's namespace is missing. To create it as declared is a change, which a plan must show first."""
            nonlocal agreed, shown
            if declaration_of(app.options.owner.state_namespace, source):
                shown = checked_plan(app, app.load(Reading(source, revision)), source.problems)
                agreed = show(shown) or agreed
            return source

        holding = holding_lease(app, "apply", request.lock_timeout, callbacks.say, source=source_once_shown)
        with holding as (lease, writer):
            desired, is_outdated = app.load(Reading(source, revision)), shown is not None
            if not shown:
                shown = plan = checked_plan(app, desired, source.problems)
                if confirmed := show(shown):
                    agreed, is_outdated = confirmed, True
            if ABSENT in desired.items:
                from raysync.engine.inventory import bounded_by

                desired = bounded_by(shown, desired)
            if is_outdated:
                # The question may have stood for hours.
                app.informers.relist()
                app.answers.forget()
                plan = checked_plan(app, desired, source.problems)
                if agreed:
                    _refuse_if_stale(agreed, plan)
            try:
                with callbacks.progress as progress:
                    settings = RunSettings(request.wait, request.timeout, progress.hear, progress.found, agreed)
                    result = carry_out(app, desired, plan, writer, lease.seconds_left, settings)
            except KeyboardInterrupt:
                raise Failure("interrupted, and what was done stays done", "Apply again to finish.") from None
        warnings = check_operator(app.informers, plan) if result.succeeded else []
    return ApplyResult(shown, result, (*result.warnings, *warnings))


def _has_work(plan: Plan) -> bool:
    """A change, or the rest of one that an earlier run began."""
    return plan.changed or any(each.pending for part in (plan.clusters, plan.workloads) for each in part)


def _nobody_to_ask() -> NoReturn:
    raise Failure("there is no terminal on which to confirm", "Pass --yes.")


def _refuse_if_stale(shown: ShownPlan, now: Plan) -> None:
    if objections := shown.objections(now):
        raise Failure(objections)


def _prepare(subject: PlanRequest | SavedPlanRequest) -> tuple[App, Desired, Revision]:
    if isinstance(subject, SavedPlanRequest):
        saved = subject.saved
        return App(Lister(subject.connection.connect(), saved.options)), saved.desired, saved.revision
    # No prefetch: what is listed before the Lease is held may be another writer's half-done work.
    lister = connect_lister(subject)
    desired, revision = read_valid(subject.source, lister.options.namespace)
    return App(lister), with_namespace_warnings(desired, lister.options), revision
