"""Leaves the app's state as a one-shot run found it at its end, if the run has changed something."""

from collections.abc import Mapping
from datetime import UTC, datetime

from raysync.document import Revision
from raysync.engine.app import App
from raysync.engine.desired import NOTHING, DesiredState, Reading, WorkKey
from raysync.engine.events import SourceLoaded
from raysync.kube.client import Guard
from raysync.plan.model import ItemPlan
from raysync.plan.options import Options
from raysync.problems import Failure, Problem, warning
from raysync.spec.model import Desired
from raysync.state.app_state import AppState, Keeper
from raysync.status.app_state.store import state_to_build_on, write_state
from raysync.status.app_state.tracker import Tracker
from raysync.status.app_state.verdict import Findings, next_state
from raysync.values import replace


def tracker_for(desired: DesiredState, shown: Mapping[WorkKey, ItemPlan]) -> Tracker:
    tracker = Tracker(is_one_shot=True)
    tracker.hear(SourceLoaded(None, desired.reading, desired))
    for key, plan in shown.items():
        tracker.planned(key, plan, desired.items.get(key))
    return tracker


def leave_state(app: App, tracker: Tracker, guard: Guard) -> Problem | None:
    """Returns a warning if it could not."""
    findings = tracker.findings(without_source=True)
    assert findings
    owner = app.options.owner
    try:
        before = state_to_build_on(app.client, owner)
        after = state_after_run(before, findings, app.options, datetime.now(UTC).replace(microsecond=0))
        if after != before:
            write_state(app.client, owner, after, guard)
    except Failure as failure:
        problem = failure.problems[0]
        return warning(f"the app's state, which `raysync status` shows, was not kept: {problem.cause}", problem.remedy)
    return None


def state_after_run(before: AppState, findings: Findings, options: Options, now: datetime) -> AppState:
    if findings.reading is NOTHING:
        return _after_request(before, findings, now)
    # A scheduled `sync --once` must not hide that the sync which should be running has stopped.
    keeper = before.kept_by if options.continuous and before.seen else Keeper.APPLY
    return next_state(before, _narrowed(findings, before) if options.clusters else findings, keeper, now)


def _after_request(before: AppState, findings: Findings, now: datetime) -> AppState:
    """A request is planned from the records, so it tells of one workload and nothing of the source."""
    if not (seen := before.seen):
        return before
    reading = Reading(Desired(), Revision(seen.commit, seen.subject, seen.uncommitted), ancestors=seen.ancestors)
    after = next_state(before, _narrowed(replace(findings, reading=reading), before), before.kept_by, now)
    return replace(after, source_errors=before.source_errors, unreachable_since=before.unreachable_since)


def _narrowed(findings: Findings, before: AppState) -> Findings:
    """The run knows nothing of what it did not concern."""
    return replace(
        findings,
        workloads={**dict.fromkeys(each.id for each in before.workloads), **findings.workloads},
        companions={**dict.fromkeys(each.id for each in before.companions), **findings.companions},
        is_partial=True,
    )
