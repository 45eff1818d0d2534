"""An app's history as it is stored, and how a new entry joins it. It is a ConfigMap, so it must hold no secret."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum

from raysync import json_codec
from raysync.document import Json
from raysync.masking import mask_text
from raysync.problems import Failure
from raysync.state.labels import Owner
from raysync.text import one_line

FORMAT = 1
LABEL = "raysync.dev/history"
DATA_KEY = "history.json"
MOST_ENTRIES = 50
MOST_DRIFT_ENTRIES = 10
MOST_DETAILS = 20
MOST_WORKLOADS = 40
MOST_BYTES = 400_000

_LINE_LENGTH = 200
_SUMMARY_LENGTH = 500
_WRITES_REMEMBERED = 10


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
    # How often this drift has been undone.
    times: int = 1
    # There were more details, or more workloads, than an entry holds.
    omits_details: bool = False
    omits_workloads: bool = False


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


def with_entries(history: StoredHistory, new: Iterable[Entry], write_id: str) -> StoredHistory:
    """Returns `history` itself if it already says all that."""
    if write_id in history.writes:
        return history
    entries = list(history.entries)
    for entry in map(_fit_to_store, new):
        if entry.kind == EntryKind.COMMIT:
            _add_commit(entries, entry)
        elif entry.kind == EntryKind.DRIFT:
            _add_drift(entries, entry)
        elif not _repeats_an_interruption(entries, entry):
            entries.append(entry)
    kept = tuple(entries[-MOST_ENTRIES:])
    if kept == history.entries:
        return history
    return StoredHistory(kept, (*history.writes, write_id)[-_WRITES_REMEMBERED:])


def _add_commit(entries: list[Entry], new: Entry) -> None:
    """News of the latest commit goes into the entry that it has. Any other commit takes its place."""
    index = next((at for at in reversed(range(len(entries))) if entries[at].kind == EntryKind.COMMIT), None)
    if index is not None:
        latest = entries[index]
        if _continues(latest, new):
            entries[index] = _updated(latest, new)
            return
        if latest.outcome == Outcome.ROLLING:
            entries[index] = replace(latest, outcome=Outcome.SUPERSEDED, outcome_time=new.time)
    entries.append(replace(new, outcome=new.outcome or Outcome.ROLLING, outcome_time=new.time))


def _continues(latest: Entry, new: Entry) -> bool:
    """Each run of a command is an event of its own, while sync goes on with the commit whoever began it."""
    return not new.by and _commit_id(latest) == _commit_id(new)


def _commit_id(entry: Entry) -> str:
    return entry.commit.id if entry.commit else ""


def _updated(old: Entry, new: Entry) -> Entry:
    merged = replace(
        old,
        details=tuple(dict.fromkeys([*old.details, *new.details])),
        workloads=tuple(dict.fromkeys([*old.workloads, *new.workloads])),
        omits_details=old.omits_details or new.omits_details,
        omits_workloads=old.omits_workloads or new.omits_workloads,
    )
    # A commit that has been live has ended so. What befalls its pods later is not its doing.
    if new.outcome and old.outcome not in (Outcome.LIVE, new.outcome):
        merged = replace(merged, outcome=new.outcome, summary=new.summary, outcome_time=new.time)
    return _bounded(merged)


def _add_drift(entries: list[Entry], new: Entry) -> None:
    """Drift that comes back is counted, and all drift together gets only a share of the history."""
    drifts = [each for each in entries if each.kind == EntryKind.DRIFT]
    same = next((each for each in drifts if (each.workloads, each.summary) == (new.workloads, new.summary)), None)
    if same:
        entries.remove(same)
        new = replace(new, times=same.times + new.times)
    elif len(drifts) >= MOST_DRIFT_ENTRIES:
        entries.remove(drifts[0])
    entries.append(new)


def _repeats_an_interruption(entries: list[Entry], new: Entry) -> bool:
    """A round that is taken again, by this leader or the next, ends the same work."""
    if new.kind != EntryKind.INTERRUPTED:
        return False
    latest = next((each for each in reversed(entries) if set(new.workloads) <= set(each.workloads)), None)
    return latest is not None and replace(latest, time=new.time) == new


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
