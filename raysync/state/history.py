"""An app's history as it is stored, and how a new entry joins it. It is a ConfigMap, so it must hold no secret."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from raysync import json_codec
from raysync.document import Json, Revision
from raysync.masking import mask_text
from raysync.problems import Failure
from raysync.state.labels import Owner
from raysync.text import one_line
from raysync.values import replace

FORMAT = 1
LABEL = "raysync.dev/history"
DATA_KEY = "history.json"
MOST_ENTRIES = 50
# Of drift, and of commits that changed nothing. Either could otherwise crowd out the rest.
MOST_OF_A_ROUTINE = 10
MOST_DETAILS = 20
MOST_WORKLOADS = 40
MOST_BYTES = 400_000

_LINE_LENGTH = 200
_SUMMARY_LENGTH = 500
_WRITES_REMEMBERED = 10
_MOST_SETBACKS = 3


class EntryKind(StrEnum):
    COMMIT = "commit"
    INTERRUPTED = "interrupted"
    DRIFT = "drift"
    APPROVAL = "approval"
    WITHDRAWAL = "withdrawal"
    PAUSE = "pause"
    RESUME = "resume"
    RERUN = "rerun"
    ROLLBACK = "rollback"
    RESTART = "restart"
    OVERRIDE = "override"


class Outcome(StrEnum):
    ROLLING = "rolling"
    # A command wrote everything, and did not stay to see it become ready.
    APPLIED = "applied"
    LIVE = "live"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    FAILED = "failed"
    SUPERSEDED = "superseded"


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True, slots=True)
class Commit:
    # Empty for a source that is not in Git.
    id: str = ""
    subject: str = ""
    author: str = ""
    time: str = ""
    uncommitted: bool = False

    @classmethod
    def of(cls, revision: Revision) -> "Commit":
        return cls(revision.commit, revision.subject, revision.author, revision.time, revision.uncommitted)


@dataclass(frozen=True, slots=True)
class Entry:
    # An EntryKind, as `outcome` is an Outcome. Both are kept as text, since a later release may know more of them.
    kind: str
    # Such as "paused for 2 h: disk swap". For a commit, why it is not live.
    summary: str = ""
    # What it is about, each as KIND/NAMESPACE/NAME with the kind in lower case.
    workloads: tuple[str, ...] = ()
    # Who asked for it, or consented to it. Empty for what sync does by itself.
    by: str = ""
    # One line for each field that changed, or each piece of work that was ended.
    details: tuple[str, ...] = ()
    commit: Commit | None = None
    outcome: str = ""
    time: str = field(default_factory=now)
    # When a commit came to its outcome.
    outcome_time: str = ""
    # How a commit was blocked or failed before that, the latest last.
    setbacks: tuple[str, ...] = ()
    # How often this drift has been undone.
    times: int = 1
    # There were more details, or more workloads, than an entry holds.
    omits_details: bool = False
    omits_workloads: bool = False


@dataclass(frozen=True, slots=True)
class CommitNews:
    """More about a commit that sync has begun. It goes into the entry that the commit has."""

    commit: Commit
    outcome: Outcome | None = None
    reason: str = ""
    workloads: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    time: str = field(default_factory=now)


Note = Entry | CommitNews


@dataclass(frozen=True, slots=True)
class StoredHistory:
    # The oldest first.
    entries: tuple[Entry, ...] = ()
    # The ids of the last writes, so that one whose answer was lost is not made twice.
    writes: tuple[str, ...] = ()


class NewerHistory(Failure):
    """A later release wrote it, so it is left alone."""


class DamagedHistory(Failure):
    """The next write replaces it."""


def concerns(entry: Entry, full_name: str | None) -> bool:
    """What a rejected commit would have changed is not known."""
    return full_name in entry.workloads or entry.omits_workloads or entry.outcome == Outcome.REJECTED


def history_name(app: str) -> str:
    return f"raysync.{app}.history"


def history_from(config_map: Json) -> StoredHistory:
    metadata = config_map["metadata"]
    title = f"the ConfigMap {metadata['namespace']}/{metadata['name']}"
    try:
        content = json_codec.decode(config_map["data"][DATA_KEY].encode())
        if content["format"] > FORMAT:
            raise NewerHistory(f"{title} was written by a later release of raysync", "Upgrade raysync.")
        stored: StoredHistory = json_codec.convert(content, StoredHistory)
    except (ValueError, KeyError, TypeError):
        raise DamagedHistory(f"{title} holds no history that can be read", "The next entry starts a new one.") from None
    return stored


def history_config_map(owner: Owner, history: StoredHistory) -> Json:
    """It lacks the labels of ownership, so that no release takes it for one of the app's companions."""
    while len(text := json_codec.encode({"format": FORMAT, **asdict(history)})) > MOST_BYTES:
        history = replace(history, entries=history.entries[1:])
    metadata = {"name": history_name(owner.app), "namespace": owner.state_namespace, "labels": {LABEL: owner.app}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {DATA_KEY: text.decode()}}


def with_notes(history: StoredHistory, notes: Iterable[Note], write_id: str) -> StoredHistory:
    """Returns `history` itself if it already says all that."""
    if write_id in history.writes:
        return history
    entries = list(history.entries)
    for note in notes:
        if isinstance(note, CommitNews):
            _add_news(entries, note)
        else:
            _add_entry(entries, _fit_to_store(note))
    kept = tuple(entries[-MOST_ENTRIES:])
    if kept == history.entries:
        return history
    return StoredHistory(kept, (*history.writes, write_id)[-_WRITES_REMEMBERED:])


def _add_entry(entries: list[Entry], new: Entry) -> None:
    if new.kind == EntryKind.COMMIT:
        _add_commit(entries, new)
    elif new.kind == EntryKind.DRIFT:
        _add_drift(entries, new)
    elif not _repeats_an_interruption(entries, new):
        entries.append(new)


def _add_commit(entries: list[Entry], new: Entry) -> None:
    """Each run of a command is an event of its own, while sync goes on with a commit whoever began it."""
    commits = _places_of_commits(entries)
    if commits:
        latest = entries[commits[-1]]
        if not new.by and _is_of(latest, new.commit):
            return
        if latest.outcome == Outcome.ROLLING:
            entries[commits[-1]] = replace(latest, outcome=Outcome.SUPERSEDED, outcome_time=new.time)
    uneventful = [at for at in commits if entries[at].outcome == Outcome.LIVE and not entries[at].details]
    if len(uneventful) >= MOST_OF_A_ROUTINE:
        del entries[uneventful[0]]
    entries.append(replace(new, outcome=new.outcome or Outcome.ROLLING, outcome_time=new.outcome_time or new.time))


def _add_news(entries: list[Entry], news: CommitNews) -> None:
    new = Entry(EntryKind.COMMIT, news.reason, news.workloads, details=news.details, commit=news.commit, time=news.time)
    new = _fit_to_store(replace(new, outcome=news.outcome or ""))
    commits = _places_of_commits(entries)
    at = next((each for each in reversed(commits) if _is_of(entries[each], news.commit)), None)
    if at is None:
        _add_commit(entries, new)
    elif new.outcome:
        is_outdated = at != commits[-1] and new.outcome == Outcome.ROLLING
        if not is_outdated:
            entries[at] = _with_outcome(_with_changes(entries[at], new), new)
    elif entries[at].outcome != Outcome.LIVE:
        entries[at] = _with_changes(entries[at], new)
    # What changes once a commit is live is not its doing. But files outside Git change, and keep their commit.
    elif news.commit.uncommitted or not news.commit.id:
        entries.append(replace(new, outcome=Outcome.ROLLING, outcome_time=new.time))


def _places_of_commits(entries: list[Entry]) -> list[int]:
    return [at for at, each in enumerate(entries) if each.kind == EntryKind.COMMIT]


def _is_of(entry: Entry, commit: Commit | None) -> bool:
    return entry.commit is not None and commit is not None and entry.commit.id == commit.id


def _with_changes(old: Entry, new: Entry) -> Entry:
    merged = replace(
        old,
        details=tuple(dict.fromkeys([*old.details, *new.details])),
        workloads=tuple(dict.fromkeys([*old.workloads, *new.workloads])),
        omits_details=old.omits_details or new.omits_details,
        omits_workloads=old.omits_workloads or new.omits_workloads,
    )
    return _bounded(merged)


def _with_outcome(old: Entry, new: Entry) -> Entry:
    if new.outcome == old.outcome:
        return replace(old, summary=new.summary)
    setbacks = old.setbacks
    if old.summary:
        setbacks = tuple(dict.fromkeys([*setbacks, f"{old.outcome}: {old.summary}"]))[-_MOST_SETBACKS:]
    return replace(old, outcome=new.outcome, summary=new.summary, outcome_time=new.time, setbacks=setbacks)


def _add_drift(entries: list[Entry], new: Entry) -> None:
    """Drift that comes back is counted, and all drift together gets only a share of the history."""
    drifts = [each for each in entries if each.kind == EntryKind.DRIFT]
    same = next((each for each in drifts if (each.workloads, each.summary) == (new.workloads, new.summary)), None)
    if same:
        entries.remove(same)
        new = replace(new, times=same.times + new.times)
    elif len(drifts) >= MOST_OF_A_ROUTINE:
        entries.remove(drifts[0])
    entries.append(new)


def _repeats_an_interruption(entries: list[Entry], new: Entry) -> bool:
    """A round that is taken again, by this leader or the next, ends the same work."""
    if new.kind != EntryKind.INTERRUPTED:
        return False
    latest = next((each for each in reversed(entries) if set(new.workloads) <= set(each.workloads)), None)
    return latest is not None and (latest.kind, latest.details) == (new.kind, new.details)


def _fit_to_store(entry: Entry) -> Entry:
    """Masked before it is shortened, as half of a secret would not be recognised."""
    masked = replace(
        entry,
        summary=one_line(mask_text(entry.summary), _SUMMARY_LENGTH),
        by=one_line(entry.by, _LINE_LENGTH),
        details=tuple(one_line(mask_text(each), _LINE_LENGTH) for each in entry.details[: MOST_DETAILS + 1]),
    )
    return _bounded(masked)


def _bounded(entry: Entry) -> Entry:
    return replace(
        entry,
        details=entry.details[:MOST_DETAILS],
        workloads=entry.workloads[:MOST_WORKLOADS],
        omits_details=entry.omits_details or len(entry.details) > MOST_DETAILS,
        omits_workloads=entry.omits_workloads or len(entry.workloads) > MOST_WORKLOADS,
    )
