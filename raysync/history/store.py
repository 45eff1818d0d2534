"""Adds entries to the history's ConfigMap. It needs no Lease: each write names the version that it read."""

import logging
import secrets
import threading
from collections import deque
from collections.abc import Callable, Sequence

from raysync.backoff import Backoff
from raysync.kube.client import MERGE_PATCH, Client
from raysync.kube.errors import ApiError, LeaseLost, Unreachable
from raysync.problems import Failure
from raysync.state.history import (
    LABEL,
    DamagedHistory,
    Entry,
    Note,
    StoredHistory,
    history_config_map,
    history_from,
    history_name,
    with_notes,
)
from raysync.state.kinds import CONFIG_MAP
from raysync.state.labels import Owner

log = logging.getLogger(__name__)

_BACKLOG = 2000
_REQUEST_SECONDS = 5.0
# How long a command that has done its work stays for its entries.
_COMMAND_SECONDS = 2.0
_RETRYING = Backoff(first=0.05, longest=30.0)


class History:
    """Writes in the background. `check` is called before each request, and raises LeaseLost to drop the entries."""

    def __init__(self, client: Client, owner: Owner, check: Callable[[], object] = lambda: None) -> None:
        self._client, self._owner, self._check = client, owner, check
        self._waiting: deque[Note] = deque(maxlen=_BACKLOG)
        self._changed = threading.Condition()
        self._is_writing = self._has_warned = False
        self._closed = threading.Event()
        threading.Thread(target=self._write_until_closed, daemon=True, name="history").start()

    def note(self, *entries: Note) -> None:
        """Never waits, and never raises."""
        if not entries:
            return
        with self._changed:
            self._waiting.extend(entries)
            self._changed.notify_all()

    def flush(self, seconds: float) -> bool:
        """Whether every entry was written, or refused, in that time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting and not self._is_writing, seconds)

    def close(self) -> None:
        """Drops what `flush` has not written."""
        self._closed.set()
        with self._changed:
            self._changed.notify_all()

    def _write_until_closed(self) -> None:
        while entries := self._next_batch():
            try:
                self._persist(entries)
            except LeaseLost:
                continue
            except Exception as error:  # Sync would take the end of this thread for a reason to give up the Lease.
                self._warn(error)

    def _next_batch(self) -> list[Note]:
        """Empty once it is closed."""
        with self._changed:
            self._is_writing = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set())
            entries = [] if self._closed.is_set() else list(self._waiting)
            self._waiting.clear()
            self._is_writing = bool(entries)
            return entries

    def _persist(self, entries: Sequence[Note]) -> None:
        write_id, failures = secrets.token_hex(6), 0
        while not self._closed.is_set():
            try:
                self._write(entries, write_id)
            except (ApiError, Unreachable) as error:
                if isinstance(error, ApiError) and not error.transient:
                    raise
                failures += 1
                self._closed.wait(_RETRYING.pause(failures))
            else:
                self._has_warned = False
                return

    def _write(self, entries: Sequence[Note], write_id: str) -> None:
        namespace, name = self._owner.state_namespace, history_name(self._owner.app)
        # Outside the client's queue, so that a slow answer keeps no pod waiting.
        options = {"timeout": _REQUEST_SECONDS, "attempts": 1, "urgent": True}
        self._check()
        live = self._client.get(CONFIG_MAP, namespace, name, **options)
        if live and LABEL not in live["metadata"].get("labels", {}):
            raise Failure(f"the ConfigMap {namespace}/{name} is not raysync's", "Rename it.")
        try:
            before = history_from(live) if live else StoredHistory()
        except DamagedHistory:
            before = StoredHistory()
        after = with_notes(before, entries, write_id)
        if after is before:
            return
        body = history_config_map(self._owner, after)
        self._check()
        if live:
            body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            headers = {"Content-Type": MERGE_PATCH}
            self._client.json("PATCH", CONFIG_MAP.path(namespace, name), body, headers=headers, **options)
        else:
            self._client.json("POST", CONFIG_MAP.path(namespace), body, **options)

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("the history is not recorded: %s", error)


def leave_entries(client: Client, owner: Owner, *entries: Entry) -> None:
    """For a command, once its work is done. A failure is a warning on stderr."""
    history = History(client, owner)
    history.note(*entries)
    if not history.flush(_COMMAND_SECONDS):
        log.warning("the history may lack this: Kubernetes did not take it in time")
    history.close()
