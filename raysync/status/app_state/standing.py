"""Judges one round: whether its workload or companion is live, rolling, blocked or failed, and why."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from raysync.engine.events import RoundFinished
from raysync.engine.writer import may_pass
from raysync.health.model import Cause, Code
from raysync.kube.errors import ApiError
from raysync.plan.lookups import Stale
from raysync.plan.model import ClusterPlan, InventoryPlan, ItemPlan, PinEffect, WorkloadPlan
from raysync.problems import Failure
from raysync.spec.model import WorkloadKind
from raysync.state.app_state import Phase
from raysync.values import replace

# These may still pass, but no pod starts until they do.
_KEEP_PODS_FROM_STARTING = (Code.IMAGE_PULL, Code.MISSING_REFERENCE, Code.CANNOT_START)


class Standing(Struct, frozen=True):
    """A WorkloadState without its name and its time."""

    phase: Phase
    reason: str = ""
    needs_person: bool = False
    paused: bool = False
    pinned_to: str | None = None
    overrides: tuple[str, ...] = ()


def of_round(event: RoundFinished, before: Standing | None, *, may_be_last: bool = False) -> Standing:
    """`may_be_last` is for apply, which plans no more once a cluster is ready and its steps are taken."""
    plan = event.plan
    failures = [each for each in event.failures.values() if not isinstance(each, Stale)]
    if isinstance(plan, InventoryPlan) and not (plan.is_needed or plan.changed):
        return Standing(Phase.LIVE)
    if failures:
        return of_failure(failures[0])
    # A round that only sits out a pause has not shown that the failure is over.
    if event.unfinished and not event.done and before and before.phase is Phase.FAILED:
        return before
    if may_be_last and isinstance(plan, ClusterPlan) and len(event.done) == len(plan.steps):
        plan = replace(plan, steps=())
    return of_plan(plan, all_steps_taken=not event.unfinished)


def of_failure(failure: Failure) -> Standing:
    reason = str(failure.problems[0])
    if may_pass(failure):
        return Standing(Phase.ROLLING, reason)
    quota_may_free = isinstance(failure, ApiError) and failure.over_quota
    return Standing(Phase.FAILED, reason, needs_person=not quota_may_free)


def of_plan(plan: ItemPlan, *, all_steps_taken: bool = False) -> Standing:
    if isinstance(plan, ClusterPlan | WorkloadPlan) and plan.paused:
        return Standing(Phase.BLOCKED, "it is paused. To end that, run `raysync resume`.", True, paused=True)
    if plan.blocks:
        block = min(plan.blocks, key=lambda each: each.waits)
        return Standing(Phase.BLOCKED, str(block.problem), needs_person=not block.waits)
    if isinstance(plan, ClusterPlan):
        return _of_cluster(plan)
    if isinstance(plan, WorkloadPlan):
        return _of_workload(plan)
    if plan.changed and not all_steps_taken:
        return Standing(Phase.ROLLING, "it is being written")
    return Standing(Phase.LIVE)


def with_causes(standing: Standing, causes: Sequence[Cause], going: Collection[str], *, new_config: bool) -> Standing:
    """`going` are the pods that the change replaces anyway. `new_config` may mend a crash at the next restart."""
    faults = [each for each in causes if each.is_fault and not (each.pods and set(each.pods) <= set(going))]
    if standing.phase is not Phase.ROLLING or not faults:
        return standing
    fatal = [each for each in faults if each.final or each.code in _KEEP_PODS_FROM_STARTING]
    if not fatal:
        return replace(standing, reason=_in_words(faults[0]))
    worst = max(fatal, key=lambda each: each.final)
    is_hopeless = worst.final and not (worst.code is Code.CRASH and new_config)
    return replace(standing, phase=Phase.FAILED, reason=_in_words(worst), needs_person=is_hopeless)


def with_pin(standing: Standing, pin: PinEffect | None) -> Standing:
    """However well it runs, what is pinned is not as Git says."""
    if not pin or pin.ends_because:
        return standing
    pinned = replace(standing, pinned_to=pin.revision.commit, needs_person=True)
    spec = f"the spec of {pin.revision.commit[:7]}" if pin.revision.commit else "an earlier spec"
    if standing.phase in (Phase.BLOCKED, Phase.FAILED):
        return replace(pinned, reason=f"it is pinned to {spec}, and {standing.reason}")
    remedy = "To end that, correct the spec in Git. If Git is right already, run `raysync rollback` with --clear."
    reason = f"it is pinned to {spec} by a rollback. {remedy}"
    return replace(pinned, phase=Phase.BLOCKED, reason=reason)


def _in_words(cause: Cause) -> str:
    """Without the evidence, which is from logs that a reader of the state may have no right to."""
    return str(replace(cause, evidence=()).as_problem())


def _of_cluster(plan: ClusterPlan) -> Standing:
    if plan.suspension:
        return Standing(Phase.ROLLING, str(plan.suspension))
    if waited_for := next(iter(plan.pending.values()), plan.remains):
        return Standing(Phase.ROLLING, waited_for.cause)
    if not plan.ready:
        return Standing(Phase.ROLLING, "its pods are not all ready")
    if plan.awaited_config or (plan.steps and not plan.routine):
        return Standing(Phase.ROLLING, "it is being changed")
    return Standing(Phase.LIVE)


def _of_workload(plan: WorkloadPlan) -> Standing:
    if plan.pending:
        return Standing(Phase.ROLLING, plan.pending.cause)
    if plan.steps:
        return Standing(Phase.ROLLING, "it is being changed")
    if plan.failure:
        return Standing(Phase.FAILED, str(plan.failure), needs_person=True)
    if plan.not_live:
        return Standing(Phase.BLOCKED, str(plan.not_live[0]), needs_person=True)
    if plan.awaited and not _is_running_job(plan):
        return Standing(Phase.ROLLING, plan.awaited.cause)
    return Standing(Phase.LIVE)


def _is_running_job(plan: WorkloadPlan) -> bool:
    # Imported late, since most sources have no workload.
    from raysync.drivers.rayjob.progress import RUNNING

    return plan.kind is WorkloadKind.JOB and plan.awaited == RUNNING
