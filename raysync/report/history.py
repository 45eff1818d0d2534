"""An app's history as text and as JSON."""

from collections.abc import Iterator, Sequence

from raysync.document import Json
from raysync.health.fleet import AppHistory
from raysync.report.lines import Line, Tone
from raysync.state.history import Commit, Entry, EntryKind, Outcome

_INDENT = " " * 4
_TONES: dict[str, Tone] = {
    Outcome.LIVE: Tone.GOOD,
    Outcome.ROLLING: Tone.CHANGE,
    Outcome.REJECTED: Tone.BAD,
    Outcome.BLOCKED: Tone.BAD,
    Outcome.FAILED: Tone.BAD,
    Outcome.SUPERSEDED: Tone.QUIET,
}


def history_lines(histories: Sequence[AppHistory]) -> Iterator[Line]:
    for index, (owner, entries) in enumerate(histories):
        if index:
            yield Line()
        yield Line(f"History of {owner}, newest first:", Tone.HEADING)
        for entry in entries:
            yield from _commit_lines(entry) if entry.kind == EntryKind.COMMIT else _event_lines(entry)
            yield from (Line(_INDENT + each) for each in entry.details)
            if entry.omits_details:
                yield Line(f"{_INDENT}and more")


def history_json(histories: Sequence[AppHistory]) -> Json:
    apps = [
        {"app": owner.app, "stateNamespace": owner.state_namespace, "entries": list(map(_entry_json, entries))}
        for owner, entries in histories
    ]
    return {"formatVersion": 1, "apps": apps}


def _commit_lines(entry: Entry) -> Iterator[Line]:
    commit = entry.commit or Commit()
    title = f'commit {commit.id[:7]} "{commit.subject}"' if commit.id else "files outside Git"
    if commit.id and commit.uncommitted:
        title += " with uncommitted changes"
    yield Line(f"{entry.time}  {title}: {entry.outcome}", _TONES.get(entry.outcome, Tone.PLAIN))
    if commit.author:
        yield Line(f"{_INDENT}by {commit.author}, committed {commit.time or 'at an unknown time'}", Tone.QUIET)
    if entry.by:
        yield Line(f"{_INDENT}applied by {entry.by}", Tone.QUIET)
    yield from (Line(f"{_INDENT}was {each}", Tone.QUIET) for each in entry.setbacks)
    if entry.summary:
        yield Line(f"{_INDENT}{entry.outcome}: {entry.summary}")


def _event_lines(entry: Entry) -> Iterator[Line]:
    subject = "".join(f"{name}: " for name in entry.workloads)
    times = f" ({entry.times} times)" if entry.times > 1 else ""
    yield Line(f"{entry.time}  {subject}{entry.summary}{times}")
    if entry.by:
        role = "consent of" if entry.kind == EntryKind.INTERRUPTED else "by"
        yield Line(f"{_INDENT}{role} {entry.by}", Tone.QUIET)


def _entry_json(entry: Entry) -> Json:
    return {
        "time": entry.time,
        "kind": entry.kind,
        "summary": entry.summary,
        "workloads": entry.workloads,
        "by": entry.by or None,
        "commit": entry.commit and _commit_json(entry.commit),
        "outcome": entry.outcome or None,
        "outcomeTime": entry.outcome_time or None,
        "setbacks": entry.setbacks,
        "details": entry.details,
        "times": entry.times,
        "truncated": entry.omits_details or entry.omits_workloads,
    }


def _commit_json(commit: Commit) -> Json:
    return {
        "id": commit.id or None,
        "subject": commit.subject,
        "author": commit.author or None,
        "time": commit.time or None,
        "uncommitted": commit.uncommitted,
    }
