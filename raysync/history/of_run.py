"""The history of a command that holds the Lease. It is written once, at the end, and only if something changed."""

from collections.abc import Iterator

from raysync.document import Revision
from raysync.engine.app import App
from raysync.engine.desired import WorkKey
from raysync.engine.events import Event, RoundFinished
from raysync.history import rounds
from raysync.history.store import leave_entries
from raysync.kube.client import Guard
from raysync.kube.errors import LeaseLost
from raysync.kube.user import who_am_i
from raysync.plan.model import Result
from raysync.state.history import Commit, Entry, EntryKind, Outcome, now
from raysync.values import replace


class RunHistory:
    def __init__(self, app: App, revision: Revision | None, guard: Guard) -> None:
        """With no `revision` the command applies no source, and leaves an entry for its own request."""
        self._app, self._revision, self._guard = app, revision, guard
        self._began = now()
        self._changes: list[RoundFinished] = []
        self._interruptions: list[RoundFinished] = []
        self._approvals: dict[WorkKey, rounds.Consent] = {}
        self._others: list[Entry] = []

    def hear(self, event: Event) -> None:
        if not isinstance(event, RoundFinished):
            return
        if self._revision and rounds.changes_in(event):
            self._changes.append(event)
        if approval := rounds.approval_in(event):
            self._approvals[event.key] = approval
        if rounds.work_ended_in(event):
            self._interruptions.append(event)
        self._others += [*rounds.drift_in(event), *rounds.rollback_ended_in(event)]

    def write(self, result: Result | None, *, waited: bool) -> None:
        """`result` is None if the run was cut short."""
        if not (self._changes or self._interruptions or self._others):
            return
        try:
            self._guard()
        except LeaseLost:
            return  # The next holder may have noted a later commit by now.
        entries = self._entries(who_am_i(self._app.client), result, waited)
        leave_entries(self._app.client, self._app.options.owner, *entries)

    def _entries(self, user: str, result: Result | None, waited: bool) -> Iterator[Entry]:
        if self._revision and self._changes:
            outcome, reason = outcome_of(result, waited=waited)
            workloads = dict.fromkeys(name for each in self._changes for name in rounds.workloads_in(each))
            details = dict.fromkeys(line for each in self._changes for line in rounds.changes_in(each))
            entry = Entry(EntryKind.COMMIT, reason, tuple(workloads), user, tuple(details), Commit.of(self._revision))
            yield replace(entry, outcome=outcome, time=self._began, outcome_time=now())
        for key in dict.fromkeys(each.key for each in self._interruptions):
            events = [each for each in self._interruptions if each.key == key]
            work = tuple(dict.fromkeys(line for each in events for line in rounds.work_ended_in(each)))
            consent = self._approvals.get(key) or rounds.consent_without_approval(events[0], self._app.options, user)
            yield rounds.interruption(events[0], work, consent)
        yield from self._others


def outcome_of(result: Result | None, *, waited: bool) -> tuple[Outcome, str]:
    """With the reason, if it did not succeed."""
    if result is None:
        return Outcome.FAILED, "the run was cut short"
    if result.succeeded:
        return (Outcome.LIVE if waited else Outcome.APPLIED), ""
    is_blocked = any(each.blocks for part in (result.clusters, result.workloads) for each in part)
    return (Outcome.BLOCKED if is_blocked else Outcome.FAILED), result.errors()[0].cause
