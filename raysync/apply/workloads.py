"""What `apply` waits for, and what it reports, for a RayService or RayJob."""

from collections.abc import Sequence

from raysync.plan.model import Consequence, ItemPlan, WorkloadPlan, WorkloadResult
from raysync.plan.steps import Step
from raysync.problems import Problem
from raysync.spec.model import WorkloadKind
from raysync.state.kinds import WORKLOAD_KINDS


def is_waited_for(plan: WorkloadPlan, *, wait: bool) -> bool:
    return bool(plan.pending or (wait and plan.awaited and not plan.failure))


def is_job(plan: ItemPlan) -> bool:
    return isinstance(plan, WorkloadPlan) and plan.kind is WorkloadKind.JOB


def shows_log(shown: WorkloadPlan, last: WorkloadPlan) -> bool:
    """For a job that has failed, or that this run has waited for. One that succeeded long ago is no news."""
    if not is_job(last) or last.pending or last.awaited:
        return False
    is_started = shown.effect is not None and shown.effect.consequence in (Consequence.START, Consequence.RUN_AGAIN)
    return bool(last.failure or shown.awaited or (is_started and not last.blocks))


def unshown_work(shown: WorkloadPlan, now: WorkloadPlan) -> Problem | None:
    for identifier in now.interrupted.keys() - shown.interrupted.keys():
        return Problem(f"it would now end {now.interrupted[identifier]}, which the plan did not show", "Apply again.")
    return None


def workload_result(
    plan: WorkloadPlan, done: Sequence[Step], problems: Sequence[Problem], *, wait: bool, timed_out: bool
) -> WorkloadResult:
    found = list(problems)
    if wait and plan.failure:
        found.append(plan.failure)
    elif timed_out and (awaited := plan.pending or plan.awaited):
        if awaited not in (block.problem for block in plan.blocks):
            found.append(Problem(f"timed out: {awaited.cause}", awaited.remedy))
    elif timed_out and not found:
        found.append(Problem("timed out before all its steps were taken", "Apply again to finish."))
    written = any(step.kind == WORKLOAD_KINDS[plan.kind] for step in done)
    return WorkloadResult(plan.kind, plan.key, written, plan.blocks, tuple(dict.fromkeys(found)))
