"""Adds to a plan what its requests need: a line for each, a round when one runs out, and the removal of spent ones."""

from datetime import datetime

from raysync.plan.model import Action, ClusterPlan, Reason
from raysync.plan.options import Options
from raysync.plan.requests.adopting import P
from raysync.plan.requests.describing import standing_requests
from raysync.plan.requests.pausing import PauseState
from raysync.plan.requests.restarting import is_under_way
from raysync.plan.requests.steps import change_requests, forget_requests
from raysync.plan.steps import Stage, Step
from raysync.spec.model import Cluster
from raysync.state.kinds import REQUESTS
from raysync.state.requests import Requests, SlotChanges
from raysync.state.snapshot import ObservedCluster, ObservedWorkload
from raysync.values import replace


def with_requests(
    plan: P,
    observed: ObservedCluster | ObservedWorkload,
    cluster: Cluster | None,
    options: Options,
    now: datetime,
    spent: SlotChanges,
) -> P:
    """`spent` are the slots that are already known to need emptying."""
    requests = observed.requests
    if not requests.uid:
        return plan
    lines = standing_requests(observed, cluster, now)
    steps: tuple[Step, ...]
    if _removes_it(plan):
        steps = (*(step for step in plan.steps if step.kind != REQUESTS), *forget_requests(requests))
    else:
        steps = (*plan.steps, *_tidying(plan, observed, options, now, spent))
    seconds = min(filter(None, [plan.recheck_seconds, _seconds_to_next_end(requests, now)]), default=None)
    return replace(plan, requests=lines, notes=(*plan.notes, *lines), steps=steps, recheck_seconds=seconds)


def _tidying(
    plan: P, observed: ObservedCluster | ObservedWorkload, options: Options, now: datetime, spent: SlotChanges
) -> list[Step]:
    requests = observed.requests
    if any(step.kind == REQUESTS for step in plan.steps):
        return []  # A second write of the Secret would conflict with that one.
    if options.continuous and (steps := PauseState.of(observed, now).steps()):
        return steps
    is_routine = isinstance(plan, ClusterPlan) and plan.routine
    if not options.continuous and (is_routine or not plan.steps):
        return []  # An apply that has nothing else to do writes nothing.
    emptied = dict(spent)
    # While workers are held, the request is what lets a run with no source ask for an approval.
    if not any(block.reason is Reason.BUSY for block in plan.blocks) and not plan.paused:
        emptied |= {each.slot: None for each in requests.scales if each.until <= now and not plan.pending}
        pods = observed.pods if isinstance(observed, ObservedCluster) else ()
        emptied |= {each.slot: None for each in requests.restarts if not is_under_way(each, pods)}
    return change_requests(requests, emptied)


def _removes_it(plan: P) -> bool:
    """One whose record was lost has no step that forgets it."""
    if any(step.stage is Stage.FORGET for step in plan.steps):
        return True
    return plan.action is Action.DELETE and not (plan.blocks or plan.pending or plan.before)


def _seconds_to_next_end(requests: Requests, now: datetime) -> float | None:
    ends = [each.until for each in (requests.pause, *requests.scales) if each and each.until and each.until > now]
    return (min(ends) - now).total_seconds() if ends else None
