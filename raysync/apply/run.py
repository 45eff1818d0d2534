"""Runs the controller under apply's policy, and says what came of it."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

from msgspec import Struct

from raysync.apply.app_state import leave_state, tracker_for
from raysync.apply.policy import ApplyPolicy, Progress
from raysync.apply.workloads import is_job, shows_log, workload_result
from raysync.backoff import Backoff
from raysync.engine.app import App
from raysync.engine.controller import Controller
from raysync.engine.desired import ABSENT, INVENTORY_KEYS, RECORDING, DesiredState, WorkKey
from raysync.engine.events import Event, RoundFinished
from raysync.engine.handlers.raycluster import work_key
from raysync.engine.handlers.workload import workload_key
from raysync.engine.preview import plans_by_key
from raysync.engine.writer import Writer
from raysync.health.model import Cause
from raysync.history.of_run import RunHistory
from raysync.kube.client import Guard
from raysync.plan.model import (
    ClusterPlan,
    ClusterResult,
    CompanionPlan,
    InventoryPlan,
    Plan,
    Result,
    WorkloadPlan,
    WorkloadResult,
)
from raysync.plan.shown import ShownPlan
from raysync.plan.steps import Verb
from raysync.problems import Failure, Problem, warning
from raysync.state.kinds import INVENTORY, POD, RAYCLUSTER
from raysync.status.collector import HealthCollector
from raysync.status.monitor import HealthMonitor, causes_of
from raysync.values import replace

if TYPE_CHECKING:
    from raysync.status.job_log import JobLogs

_EXAMINING = Backoff(first=2.0, longest=10.0, factor=1.5, jitter=0.0)
# At the timeout, so that a large fleet does not keep the user waiting for yet longer.
_MOST_EXAMINED = 10
_AFTER_DRAIN_SECONDS = 20.0


class RunSettings(Struct, frozen=True):
    # Whether to stay until the pods are ready.
    wait: bool
    timeout: float
    on_event: Callable[[Event], None]
    on_cause: Callable[[WorkKey, Cause], None]
    # The plan as it was saved or confirmed, which bounds the work that is ended. None with --yes.
    agreed: ShownPlan | None = None
    # False for a request, which is planned from the records and so is no commit of the history.
    applies_source: bool = True


def carry_out(
    app: App, desired: DesiredState, plan: Plan, writer: Writer, guard: Guard, settings: RunSettings
) -> Result:
    """`plan` must have been made from `desired` just now. `guard` raises once the Lease is lost."""
    history, result = RunHistory(app, desired.revision if settings.applies_source else None, guard), None

    def heard(event: Event) -> None:
        history.hear(event)
        settings.on_event(event)

    try:
        result = _run(app, desired, plan, writer, guard, replace(settings, on_event=heard))
        return result
    finally:
        history.write(result, waited=settings.wait)


def _run(app: App, desired: DesiredState, plan: Plan, writer: Writer, guard: Guard, settings: RunSettings) -> Result:
    if plan.recording.can_wait and not plan.changed:
        desired = replace(desired, items={key: item for key, item in desired.items.items() if key != RECORDING})
    deadline, shown = time.monotonic() + settings.timeout, plans_by_key(desired, plan)
    collector = HealthCollector(app.client, app.informers)
    logs = _job_logs(app, collector) if settings.wait and any(map(is_job, plan.workloads)) else None
    tracker = tracker_for(desired, shown)

    def heard(event: Event) -> None:
        tracker.hear(event)
        settings.on_event(event)
        if isinstance(event, RoundFinished) and isinstance(event.plan, ClusterPlan | WorkloadPlan):
            if logs and is_job(event.plan):
                logs.note(event.plan.key)
            if event.key in policy.open:
                # Most runs only create, and never need a watch.
                controller.watch()
                monitor.note(event.key, event.plan)
            else:
                monitor.forget(event.key)

    def diagnosed(key: WorkKey, cause: Cause) -> None:
        settings.on_cause(key, cause)
        policy.diagnosed(key, cause)
        controller.wake(key)

    policy = ApplyPolicy(shown, app.informers, settings.wait, settings.agreed, heard)
    controller = Controller(app, policy, writer.take)
    monitor = HealthMonitor(collector, _EXAMINING, diagnosed, tracker.examined)
    with closing(logs) if logs else nullcontext():
        with closing(controller), closing(monitor):
            # What is pruned is planned anew, once the inventory has been written.
            controller.pursue(desired, {key: part for key, part in shown.items() if key != ABSENT})
            controller.start()
            while not policy.finished.wait(0.2):
                guard()
                late = time.monotonic() - deadline
                may_stop = all(_may_be_left(policy.progress[key], late) for key in list(policy.open))
                # With a watch down, no further round would come.
                if late > 0 and (may_stop or app.informers.seconds_behind() > 0):
                    break
        if policy.error:
            raise policy.error
        workloads = tuple(_workload_results(plan, policy, collector, logs, settings.wait))
        result = replace(_result(app, plan, policy, collector), workloads=workloads)
    has_changed_something = any(each.done for each in policy.progress.values())
    if has_changed_something and (problem := leave_state(app, tracker, guard)):
        result = replace(result, warnings=(*result.warnings, problem))
    return result


def _job_logs(app: App, collector: HealthCollector) -> "JobLogs":
    from raysync.status.job_log import JobLogs

    return JobLogs(app.client, app.informers, collector)


def _may_be_left(progress: Progress, seconds_late: float) -> bool:
    """However short the timeout, everything gets its first round, and a worker that was just drained is deleted."""
    if isinstance(progress.plan, WorkloadPlan) and progress.just_wrote and seconds_late <= _AFTER_DRAIN_SECONDS:
        return False  # A job that was created suspended has yet to be released.
    has_begun = bool(progress.rounds or progress.failures)
    return has_begun and (not progress.just_drained or seconds_late > _AFTER_DRAIN_SECONDS)


def _result(app: App, plan: Plan, policy: ApplyPolicy, collector: HealthCollector) -> Result:
    late = [each.key for each in plan.clusters if work_key(each.key) in policy.open]
    faults = {key: _faults(collector, work_key(key)) for key in late[:_MOST_EXAMINED]}
    clusters = []
    for shown in plan.clusters:
        if progress := policy.progress.get(work_key(shown.key)):
            lateness = [*_timed_out(progress), *faults.get(shown.key, ())] if shown.key in late else []
            clusters.append(_cluster_result(app, progress, lateness))
        else:
            clusters.append(ClusterResult(shown.key, blocks=shown.blocks))
    of_companions = [
        problem
        for each in policy.progress.values()
        if isinstance(each.plan, CompanionPlan)
        for problem in (*(block.problem for block in each.plan.blocks), *_problems(each))
    ]
    return _with_inventory(Result(tuple(clusters), tuple(of_companions)), plan, policy)


def _with_inventory(result: Result, shown: Plan, policy: ApplyPolicy) -> Result:
    errors, warnings, deleted = [], [], set()
    for progress in (policy.progress[key] for key in INVENTORY_KEYS if key in policy.progress):
        last = progress.plan
        assert isinstance(last, InventoryPlan)
        for each in last.objects.values():
            title = f"the {each.effect.kind} {each.effect.key}"
            errors += [replace(block.problem, cause=f"{title}: {block.problem.cause}") for block in each.blocks]
        if last.is_needed or last.changed:
            errors += _problems(progress)
        else:
            warnings += [
                warning(f"the inventory is not up to date: {each.cause}", each.remedy) for each in _problems(progress)
            ]
        deleted |= {step.lane for step in progress.done if step.verb is Verb.DELETE and step.kind != INVENTORY}
        for pruned, _ in shown.pruned:
            if (kept := last.objects.get(pruned)) and kept.note:
                warnings.append(
                    warning(f"the {kept.effect.kind} {kept.effect.key}: {kept.note.cause}", kept.note.remedy)
                )
    return replace(
        result, problems=(*result.problems, *errors), warnings=tuple(warnings), pruned_companions=len(deleted)
    )


def _cluster_result(app: App, progress: Progress, lateness: Collection[Problem]) -> ClusterResult:
    plan, done = progress.plan, progress.done
    assert isinstance(plan, ClusterPlan) and progress.budget
    made_here = sum(step.kind == POD and step.verb is Verb.CREATE for step in done)
    # An operator's pods are made by no step.
    appeared = sum(not progress.budget.knew(pod) for pod in app.informers.observe(plan.key).pods)
    return ClusterResult(
        plan.key,
        created=made_here or appeared,
        handed_over=any(step.kind == RAYCLUSTER and step.verb is not Verb.DELETE for step in done),
        deleted=len({pod.uid for step in done for pod in step.ends}),
        blocks=plan.blocks,
        problems=tuple(dict.fromkeys([*_problems(progress), *lateness])),
    )


def _workload_results(
    plan: Plan, policy: ApplyPolicy, collector: HealthCollector, logs: "JobLogs | None", wait: bool
) -> Iterator[WorkloadResult]:
    keys = [workload_key(each.kind, each.key) for each in plan.workloads]
    examined = [key for key in keys if key in policy.open][:_MOST_EXAMINED]
    for key, shown in zip(keys, plan.workloads, strict=True):
        progress = policy.progress.get(key) or Progress(shown, None)
        last = progress.plan
        assert isinstance(last, WorkloadPlan)
        result = workload_result(last, progress.done, _problems(progress), wait=wait, timed_out=key in policy.open)
        if key in examined:
            result = replace(result, problems=tuple(dict.fromkeys([*result.problems, *_faults(collector, key)])))
        if logs and shows_log(shown, last):
            result = replace(result, log=logs.end_of(shown.key))
        yield result


def _problems(progress: Progress) -> list[Problem]:
    return [*progress.given_up.values(), *progress.retrying.values()]


def _timed_out(progress: Progress) -> list[Problem]:
    plan = progress.plan
    assert isinstance(plan, ClusterPlan)
    blocked = {block.problem for block in plan.blocks}
    waiting = list(plan.pending.values()) or [plan.remains or Problem(plan.readiness)]
    return [Problem(f"timed out: {each.cause}", each.remedy) for each in waiting if each not in blocked]


def _faults(collector: HealthCollector, key: WorkKey) -> list[Problem]:
    try:
        return [each.as_problem() for each in causes_of(collector, key) if each.is_fault]
    except Failure:
        return []
