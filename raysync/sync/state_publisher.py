"""Keeps the app's state in Kubernetes for one term as leader, on a thread of its own, and tells of each change."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

from raysync.backoff import Backoff
from raysync.engine.desired import WorkKey
from raysync.engine.events import Event
from raysync.engine.writer import may_pass
from raysync.health.model import Cause
from raysync.kube.client import Client, Guard
from raysync.kube.errors import ApiError, LeaseLost
from raysync.problems import Failure
from raysync.state.app_state import AppState, Keeper
from raysync.state.labels import Owner
from raysync.status.app_state.store import state_to_build_on, write_state
from raysync.status.app_state.tracker import Tracker
from raysync.status.app_state.verdict import next_state
from raysync.values import replace

log = logging.getLogger(__name__)

# Is given the state before and after each change, on the publisher's thread, and must not keep that waiting. The first
# call of a term is made even if nothing has changed, and its `before` is what Kubernetes held.
StateListener = Callable[[AppState, AppState], None]

_RETRYING = Backoff(first=1.0, longest=60.0)
# Rounds come in bursts, and the larger the state, the fewer writes of it there should be.
_SETTLE_SECONDS = 0.2
_SETTLE_SECONDS_PER_WORKLOAD = 0.003


class StatePublisher:
    def __init__(self, client: Client, owner: Owner, guard: Guard, listeners: Sequence[StateListener]) -> None:
        self._client, self._owner, self._guard, self._listeners = client, owner, guard, listeners
        self.tracker = Tracker()
        # What the listeners were last told, whether or not it could be written.
        self.current: AppState | None = None
        self._stored: AppState | None = None
        self._notified: Mapping[str, str] | None = None
        self._complaint: str | None = None
        self._due, self._closed = threading.Event(), threading.Event()
        self._writing = threading.Lock()
        threading.Thread(target=self._run, daemon=True, name="state").start()

    def hear(self, event: Event) -> None:
        self.tracker.hear(event)
        self._due.set()

    def examined(self, key: WorkKey, causes: Sequence[Cause]) -> None:
        self.tracker.examined(key, causes)
        self._due.set()

    def remember_notified(self, notified: Mapping[str, str]) -> None:
        """Replaces the state's `notified`. It may be called from any thread, and is no change to the listeners."""
        self._notified = dict(notified)
        self._due.set()

    def close(self) -> None:
        """Returns when no write is in flight."""
        with self._writing:
            self._closed.set()
        self._due.set()

    def _run(self) -> None:
        failures, retry_in = 0, None
        while True:
            self._due.wait(retry_in)
            workloads = len(self.current.workloads) if self.current else 0
            if self._closed.wait(_SETTLE_SECONDS + workloads * _SETTLE_SECONDS_PER_WORKLOAD):
                return
            self._due.clear()
            try:
                self._publish()
                failures, retry_in = 0, None
            except LeaseLost:
                return
            except Failure as failure:
                self._complain(failure)
                failures += 1
                # A permission does not come by waiting, so that is tried again only with the next change.
                is_denied = isinstance(failure, ApiError) and failure.denied
                retry_in = None if is_denied else _RETRYING.pause(failures)
            except Exception:
                log.exception("unexpected error")

    def _publish(self) -> None:
        if not (findings := self.tracker.findings()):
            return
        is_first = self.current is None
        before = self.current or self._read()
        if self._notified is not None:
            before = replace(before, notified=self._notified)
        self.current = after = next_state(before, findings, Keeper.SYNC, datetime.now(UTC).replace(microsecond=0))
        try:
            self._write(after)
        finally:
            if (is_first or after != before) and not self._closed.is_set():
                self._tell(before, after)

    def _read(self) -> AppState:
        try:
            self._stored = state_to_build_on(self._client, self._owner)
        except Failure as failure:
            if may_pass(failure):
                raise
            self._stored = AppState()
        return self._stored

    def _write(self, state: AppState) -> None:
        with self._writing:
            if state == self._stored or self._closed.is_set():
                return
            self._stored = None
            try:
                write_state(self._client, self._owner, state, self._guard)
            except ApiError as error:
                if error.denied:
                    self._stored = state
                raise
            self._stored, self._complaint = state, None

    def _tell(self, before: AppState, after: AppState) -> None:
        for listener in self._listeners:
            try:
                listener(before, after)
            except Exception:
                log.exception("unexpected error")

    def _complain(self, failure: Failure) -> None:
        if str(failure) != self._complaint:
            self._complaint = str(failure)
            log.warning("the app's state is not kept, so `raysync status` and `wait` cannot show it: %s", failure)
