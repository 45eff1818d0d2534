"""The history of one term as leader. Rounds say what a commit changed, and the app's state says how it ended."""

import threading
from collections import deque

from raysync.engine.app import App
from raysync.engine.desired import WorkKey
from raysync.engine.events import Event, Forgotten, RoundFinished, SourceLoaded
from raysync.history import rounds
from raysync.history.store import History
from raysync.kube.client import Guard
from raysync.state.app_state import AppState, Phase
from raysync.state.history import Commit, CommitNews, Entry, EntryKind, Outcome

# The state may lag behind the source by a commit or two.
_COMMITS_REMEMBERED = 8


class TermHistory:
    def __init__(self, app: App, guard: Guard) -> None:
        self._options = app.options
        self.store = History(app.client, app.options.owner, guard)
        self._commits: deque[Commit] = deque(maxlen=_COMMITS_REMEMBERED)
        self._last_verdict: tuple[object, ...] = ()
        # Every round of a roll has the same changes.
        self._noted_changes: dict[WorkKey, tuple[str, ...]] = {}
        # An approval is spent by the first write of its change, which may end the work only in a later round.
        self._approvals: dict[WorkKey, rounds.Consent] = {}
        self._lock = threading.Lock()

    def hear(self, event: Event) -> None:
        with self._lock:
            match event:
                case SourceLoaded() if event.reading.refused:
                    self._begin(Commit.of(event.reading.refused))
                case SourceLoaded() if event.reading.desired and not (event.reading.is_outage and self._commits):
                    self._begin(Commit.of(event.reading.revision))
                case RoundFinished():
                    self._note_changes(event)
                    self._note_interruption(event)
                    self.store.note(*rounds.drift_in(event), *rounds.rollback_ended_in(event))
                case Forgotten():
                    self._noted_changes.pop(event.key, None)
                    self._approvals.pop(event.key, None)

    def state_changed(self, before: AppState, after: AppState) -> None:
        """The verdict is noted even if `before` had it, since the last leader may have died before it noted that."""
        if not (seen := after.seen):
            return
        troubled = [each for each in after.workloads if each.phase in (Phase.BLOCKED, Phase.FAILED)]
        workloads = tuple(f"{each.kind.lower()}/{each.namespace}/{each.name}" for each in troubled)
        with self._lock:
            verdict = (seen.commit, seen.verdict, seen.reason, workloads)
            if verdict == self._last_verdict:
                return
            self._last_verdict = verdict
            known = next((each for each in self._commits if each.id == seen.commit), None)
            commit = known or Commit(seen.commit, seen.subject, uncommitted=seen.uncommitted)
            self.store.note(CommitNews(commit, Outcome(seen.verdict), seen.reason, workloads))

    def _begin(self, commit: Commit) -> None:
        if not self._commits or self._commits[0] != commit:
            self._commits.appendleft(commit)
            self._noted_changes.clear()
            self._last_verdict = ()
            self.store.note(Entry(EntryKind.COMMIT, commit=commit))

    def _note_changes(self, event: RoundFinished) -> None:
        # Until the source has been read, whatever is written comes from the records.
        if not self._commits and not event.revision.commit:
            return
        changes = rounds.changes_in(event)
        if changes and changes != self._noted_changes.get(event.key):
            self._noted_changes[event.key] = changes
            self.store.note(CommitNews(Commit.of(event.revision), None, "", rounds.workloads_in(event), changes))

    def _note_interruption(self, event: RoundFinished) -> None:
        if approval := rounds.approval_in(event):
            self._approvals[event.key] = approval
        elif not (event.plan.steps or event.unfinished):
            self._approvals.pop(event.key, None)
        if work := rounds.work_ended_in(event):
            consent = self._approvals.get(event.key) or rounds.consent_without_approval(event, self._options, "")
            self.store.note(rounds.interruption(event, work, consent))
