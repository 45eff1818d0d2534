"""The next state of an app, from the last one and from what the holder of the Lease knows by now."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import asdict

from raysync.document import Revision
from raysync.engine.desired import Reading
from raysync.engine.writer import may_pass
from raysync.masking import mask_outside_text
from raysync.problems import Failure, Problem, errors_in
from raysync.state.app_state import AppState, CommitState, Keeper, Phase, Verdict, WorkloadState
from raysync.status.app_state.standing import Standing
from raysync.text import one_line
from raysync.values import replace

# Kind, namespace and name.
Id = tuple[str, str, str]

_REASON_LENGTH = 400
_MOST_ERRORS = 10


@dataclass(frozen=True, slots=True)
class Findings:
    reading: Reading
    # None for one that has had no round since the source last changed it.
    workloads: Mapping[Id, Standing | None] = field(default_factory=dict)
    companions: Mapping[Id, Standing | None] = field(default_factory=dict)
    # Those that are not ready, and whose pods have not been examined in this term.
    unexamined: frozenset[Id] = frozenset()
    # Why the commit could not be taken in, though it was read.
    load_failure: Failure | None = None
    # Why the source could not be read.
    outage: Sequence[Problem] = ()
    # The run concerned only some of the source.
    is_partial: bool = False


def next_state(before: AppState, findings: Findings, keeper: Keeper, now: datetime) -> AppState:
    """What is not known yet stays as it was, so that a takeover changes nothing by itself."""
    reading = findings.reading
    errors = errors_in(findings.outage or (reading.desired.problems if reading.desired else ()))
    workloads = _entries(before, before.workloads, findings.workloads, findings, now)
    companions = _entries(before, before.companions, findings.companions, findings, now)
    after = replace(
        before,
        kept_by=keeper,
        source_errors=tuple(_safe(str(each)) for each in errors[:_MOST_ERRORS]),
        unreachable_since=(before.unreachable_since or now) if reading.is_outage else None,
        workloads=tuple(workloads),
        companions=tuple(each for each in companions if each.phase in (Phase.BLOCKED, Phase.FAILED)),
        omitted=0,
    )
    if reading.refused:
        return replace(after, unreachable_since=None, seen=_refused(reading.refused, after, now))
    # An outage hides a commit's errors, and may leave only the commit before it to go by.
    stays_rejected = reading.is_outage and before.seen is not None and before.seen.verdict is Verdict.REJECTED
    if not reading.desired or stays_rejected:
        return after
    seen = _commit(before, after, findings, now)
    return replace(after, seen=seen, live=seen if seen.verdict is Verdict.LIVE else before.live)


def _refused(revision: Revision, state: AppState, now: datetime) -> CommitState:
    since = state.seen.since if state.seen and state.seen.commit == revision.commit else now
    reason = next(iter(state.source_errors), "")
    return CommitState(revision.commit, revision.subject, Verdict.REJECTED, since, reason=reason, needs_person=True)


def _earlier(before: AppState, reading: Reading) -> CommitState | None:
    """What was last said of the commit that is being worked on."""
    seen, revision = before.seen, reading.revision
    if not seen or not reading.desired:
        return seen
    return seen if (seen.commit, seen.uncommitted) == (revision.commit, revision.uncommitted) else None


def _entries(
    before: AppState,
    listed: Iterable[WorkloadState],
    standings: Mapping[Id, Standing | None],
    findings: Findings,
    now: datetime,
) -> list[WorkloadState]:
    old = {each.id: each for each in listed}
    # Without the source only the records are tended, and what never got one would drop out.
    entries = {} if findings.reading.desired else {id_: each for id_, each in old.items() if _waits_on_source(each)}
    is_same_commit = _earlier(before, findings.reading) is not None
    for id_, standing in standings.items():
        last = old.get(id_)
        may_still_fail = last and last.phase is Phase.FAILED and is_same_commit and id_ in findings.unexamined
        if last and (not standing or may_still_fail):
            entries[id_] = last
        elif id_ not in entries or (standing and standing.pinned_to is not None):
            entries[id_] = _entry(id_, standing or Standing(Phase.ROLLING, "it has yet to be planned"), last, now)
    return [entries[id_] for id_ in sorted(entries)]


def _waits_on_source(entry: WorkloadState) -> bool:
    """Its block is about what the source asks for, so a plan that is made without the source does not show it."""
    return entry.phase is Phase.BLOCKED and not entry.paused and entry.pinned_to is None


def _entry(id_: Id, standing: Standing, last: WorkloadState | None, now: datetime) -> WorkloadState:
    since = last.since if last and last.phase is standing.phase else now
    return WorkloadState(*id_, since=since, **asdict(replace(standing, reason=_safe(standing.reason))))


def _commit(before: AppState, after: AppState, findings: Findings, now: datetime) -> CommitState:
    reading, earlier = findings.reading, _earlier(before, findings.reading)
    revision = reading.revision
    live = CommitState(
        revision.commit,
        revision.subject,
        Verdict.LIVE,
        now,
        uncommitted=revision.uncommitted,
        ancestors=reading.ancestors,
    )
    judged = _judged(live, after, findings)
    if not earlier:
        # An outage hides the commit's errors.
        is_unproven = reading.is_outage and judged.verdict is Verdict.LIVE
        return replace(judged, verdict=Verdict.ROLLING) if is_unproven else judged
    if _stands(earlier, judged, before, findings):
        return earlier
    return replace(judged, since=earlier.since) if judged.verdict is earlier.verdict else judged


def _judged(live: CommitState, after: AppState, findings: Findings) -> CommitState:
    """`live` is the commit as it would be with nothing wrong."""
    if after.source_errors and not findings.reading.is_outage:
        return replace(live, verdict=Verdict.REJECTED, reason=after.source_errors[0], needs_person=True)
    if failure := findings.load_failure:
        reason = _safe(str(failure.problems[0]))
        return replace(live, verdict=Verdict.BLOCKED, reason=reason, needs_person=not may_pass(failure))
    troubled = [each for each in after.workloads if findings.workloads.get(each.id)]
    troubled += [each for each in after.companions if findings.companions.get(each.id)]
    troubled = [each for each in troubled if each.phase in (Phase.BLOCKED, Phase.FAILED)]
    if troubled:
        worst = max(troubled, key=lambda each: each.severity)
        reason = f"{worst.title}: {worst.reason}"
        return replace(live, verdict=Verdict(worst.phase), reason=reason, needs_person=worst.needs_person)
    if all(each and each.phase is Phase.LIVE for each in _standings(findings)):
        return live
    return replace(live, verdict=Verdict.ROLLING)


def _stands(earlier: CommitState, judged: CommitState, before: AppState, findings: Findings) -> bool:
    """Whether what was said of the same commit before still holds."""
    is_no_worse = judged.severity <= earlier.severity
    if earlier.verdict is Verdict.LIVE and judged.verdict is Verdict.ROLLING:
        # A replaced or autoscaled pod is no new deployment. Only the commit can tell that from an edit.
        return bool(earlier.commit) and not earlier.uncommitted
    if None in _standings(findings) and is_no_worse:
        return True
    if not findings.reading.is_outage:
        return False
    # An outage stops pruning, so it cannot show that all of a commit is applied.
    was_live = before.live is not None and before.live.commit == earlier.commit
    return judged.verdict is Verdict.LIVE and not was_live


def _standings(findings: Findings) -> list[Standing | None]:
    standings = [*findings.workloads.values(), *findings.companions.values()]
    return [*standings, None] if findings.is_partial else standings


def _safe(text: str) -> str:
    return one_line(mask_outside_text(text), _REASON_LENGTH) if text else ""
