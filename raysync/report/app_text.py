"""An app's state for people: what `status` opens with, and what `wait` says."""

from collections.abc import Iterator

from raysync.health.app import AppHealth, SyncPresence
from raysync.report.lines import Line, Tone
from raysync.report.times import time_text
from raysync.state.app_state import AppState, CommitState, Keeper, Phase, Verdict, WorkloadState
from raysync.text import count

_INDENT = "    "
_MOST_ENTRIES = 20
_TONES = {
    Verdict.LIVE: Tone.GOOD,
    Verdict.ROLLING: Tone.CHANGE,
    Verdict.BLOCKED: Tone.BAD,
    Verdict.FAILED: Tone.BAD,
    Verdict.REJECTED: Tone.BAD,
}
_VERBS = {
    Verdict.LIVE: "is live",
    Verdict.ROLLING: "is rolling out",
    Verdict.BLOCKED: "is blocked",
    Verdict.FAILED: "has failed",
    Verdict.REJECTED: "is rejected",
}


def app_lines(app: AppHealth) -> list[Line]:
    return [app_heading(app), *(Line(_INDENT + line.text, line.tone) for line in app_details(app))]


def app_heading(app: AppHealth) -> Line:
    title = f"App {app.owner.app}"
    if app.unreadable:
        return Line(f"{title}: its state is not shown: {app.unreadable}", Tone.QUIET)
    if not app.state:
        return Line(f"{title}: no state has been published", Tone.CHANGE)
    if not (seen := app.state.seen):
        return Line(f"{title}: no commit has been read", Tone.BAD)
    if app.state.kept_by is Keeper.APPLY and seen.verdict is Verdict.ROLLING:
        text = f"{commit_title(seen)} was applied at {time_text(seen.since)}, by a run that ended before it was live"
        return Line(f"{title}: {text}")
    return Line(f"{title}: {verdict_text(seen)} since {time_text(seen.since)}", _TONES[seen.verdict])


def app_details(app: AppHealth) -> Iterator[Line]:
    if app.sync is SyncPresence.STOPPED:
        yield Line(stopped_text(app), Tone.BAD)
    if not (state := app.state):
        return
    if state.live and state.live != state.seen:
        yield Line(f"last fully live: {commit_title(state.live)}, from {time_text(state.live.since)}")
    if state.unreachable_since:
        yield Line(f"the source is unreachable since {time_text(state.unreachable_since)}", Tone.BAD)
    yield from (Line(f"error: {each}", Tone.BAD) for each in state.source_errors)
    yield from _entries(state)


def stopped_text(app: AppHealth) -> str:
    when = f" (the Lease was last renewed at {time_text(app.stopped_at)})" if app.stopped_at else ""
    return f"sync has stopped{when}, so no commit is applied and nothing is healed"


def commit_title(commit: CommitState) -> str:
    if not commit.commit:
        return "the source"
    return f'{commit.commit[:7]} "{commit.subject}"' + (" with uncommitted changes" if commit.uncommitted else "")


def verdict_text(commit: CommitState) -> str:
    return f"{commit_title(commit)} {_VERBS[commit.verdict]}"


def entry_text(entry: WorkloadState) -> str:
    text = f"{entry.title} {_VERBS[Verdict(entry.phase)]}"
    if entry.overrides:
        text += f" ({'; '.join(entry.overrides)})"
    return f"{text}: {entry.reason}" if entry.reason else text


def worth_telling(state: AppState) -> list[WorkloadState]:
    """The worst first."""
    entries = (each for each in (*state.workloads, *state.companions) if each.phase is not Phase.LIVE or each.overrides)
    return sorted(entries, key=lambda each: each.severity, reverse=True)


def _entries(state: AppState) -> Iterator[Line]:
    entries = worth_telling(state)
    if state.kept_by is Keeper.APPLY:
        # Nothing has followed them since.
        entries = [each for each in entries if each.phase is not Phase.ROLLING]
    seen = state.seen
    if seen and seen.verdict is Verdict.BLOCKED and not any(each.title in seen.reason for each in entries):
        yield Line(seen.reason, Tone.BAD)
    yield from (Line(entry_text(each), _TONES[Verdict(each.phase)]) for each in entries[:_MOST_ENTRIES])
    if rest := len(entries) - len(entries[:_MOST_ENTRIES]):
        yield Line(f"and {rest} more, which -o json lists", Tone.QUIET)
    if state.omitted:
        yield Line(f"{count(state.omitted, 'workload')} did not fit into the state", Tone.QUIET)
