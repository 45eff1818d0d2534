"""The app's Lease, held by client-go's protocol.

A Lease does not fence: `seconds_left` is what keeps a holder that was frozen or cut off from writing. No decision here
reads another machine's clock. Expiry is timed locally, from when a change to the Lease was last seen.
"""

import logging
import math
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import Struct

from raysync.backoff import Backoff
from raysync.document import Json
from raysync.kube.client import REQUEST_SECONDS, Client
from raysync.kube.errors import ApiError, LeaseLost
from raysync.problems import Failure
from raysync.state.kinds import LEASE
from raysync.state.labels import Owner
from raysync.text import one_line

log = logging.getLogger(__name__)

# Too short for a request to finish.
_MINIMUM_SECONDS = 0.05
# How much longer the Lease is claimed while slow writes are made, which is also the time that each of them gets.
_SLOW_WRITE_SECONDS = math.ceil(REQUEST_SECONDS)
_WATCH_BACKOFF = Backoff(first=0.5, longest=2.0)


def steady_clock() -> float:
    """Keeps counting while the machine is suspended, which `time.monotonic` does not."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()


class Timing(Struct, frozen=True):
    duration: float = 15.0
    renew_deadline: float = 10.0
    retry_period: float = 2.0


_USUAL_TIMING = Timing()


class _Deletion(Struct, frozen=True):
    """A Lease that is gone. Its last holder may not have noticed, and may write until `safe_at`."""

    holder: str
    safe_at: float


_NO_DELETION = _Deletion("", -math.inf)


def lease_name(app: str) -> str:
    return f"raysync-{app}"


def holder_of(lease: Json | None) -> str:
    return str(((lease or {}).get("spec") or {}).get("holderIdentity") or "")


class Lease:
    """One process's side of the Lease. One thread renews it while it is held, and one watches it after a first wait."""

    def __init__(
        self,
        client: Client,
        owner: Owner,
        role: str,
        timing: Timing = _USUAL_TIMING,
        *,
        useful: Callable[[], bool] = lambda: True,
        clock: Callable[[], float] = steady_clock,
    ) -> None:
        """`useful` is asked before each renewal: a holder that is alive but stuck must let the Lease go."""
        self.identity = f"{role}@{socket.gethostname()}_{secrets.token_hex(4)}"
        self.name = lease_name(owner.app)
        self._client, self._owner, self._timing = client, owner, timing
        self._useful, self._clock = useful, clock
        self._seen: Json | None = None
        self._seen_at = 0.0
        self._deletion = _NO_DELETION
        self._good_until = 0.0
        self._slow_writes_end_by = -math.inf
        # The last renewal claimed the longer duration, and no renewal that claims less has been sent since.
        self._is_prolonged = False
        self._closed = threading.Event()
        self._lock = threading.RLock()
        self._changed = threading.Event()
        self._term_over = threading.Event()
        self._renewer: threading.Thread | None = None
        self._watcher: threading.Thread | None = None

    @property
    def holder(self) -> str:
        """Who holds the Lease, or may still be writing under a deleted one."""
        holder, deletion = holder_of(self._seen), self._deletion
        if not holder and self._clock() < deletion.safe_at:
            holder = deletion.holder
        return one_line(holder, 120)

    @property
    def held(self) -> bool:
        return self._good_until - self._clock() > _MINIMUM_SECONDS

    def seconds_left(self) -> float:
        left = self._good_until - self._clock()
        if left <= _MINIMUM_SECONDS:
            raise LeaseLost(f"lost the Lease {self.name}, so writing has stopped", "Run the command again to finish.")
        return left

    def prolong(self) -> float:
        """The seconds that a slow write may take from now. It waits for a renewal that makes standbys wait for those.

        A write may still begin only within the renew deadline, so its end is as far from a takeover as any other's.
        """
        while True:
            with self._lock:
                self.seconds_left()
                self._slow_writes_end_by = self._clock() + _SLOW_WRITE_SECONDS
                if self._is_prolonged:
                    return _SLOW_WRITE_SECONDS
            time.sleep(_MINIMUM_SECONDS)

    def acquire(self, give_up: Callable[[], bool], on_wait: Callable[[str], None] = lambda _holder: None) -> bool:
        """Waits for the Lease until `give_up` says so or it is closed, then keeps it renewed until `release`."""
        if self._closed.is_set():
            return False
        self._end_term()
        self._read()
        while not self._closed.is_set():
            self._changed.clear()
            if self._claim():
                return self._begin_term()
            if self.holder:
                on_wait(self.holder)
            if give_up():
                return False
            if not self._watcher:
                self._watcher = threading.Thread(target=self._watch, daemon=True, name="lease-watch")
                self._watcher.start()
            self._changed.wait(max(0.01, min(self._seconds_to_expiry(), 0.2)))
        return False

    def release(self) -> None:
        """Call only when no write is in flight. If this fails, the Lease runs out by itself."""
        self._end_term()
        for _ in range(2):
            if not self._seen or holder_of(self._seen) != self.identity:
                return
            if self._client.left_unanswered(self._duration_of(self._seen)):
                log.warning("a write got no answer and may yet land, so the Lease is left to run out")
                return
            try:
                self._write(self._seen, {"holderIdentity": "", "leaseDurationSeconds": 1}, 2.0)
            except Failure as error:
                log.warning("could not release the Lease: %s", error)
                return

    def abandon(self) -> None:
        """Stops this process's writes at once. The Lease is still to be released."""
        with self._lock:
            self._term_over.set()
            self._good_until = 0.0

    def close(self) -> None:
        """Stops writes and ends both threads for good. It does not release the Lease, though `release` still works.

        The watching thread is not waited for: it ends when its read returns, which closing the client brings about.
        """
        self._closed.set()
        self._changed.set()
        self._end_term()

    def _begin_term(self) -> bool:
        """False if the Lease was closed while it was being claimed."""
        with self._lock:
            if self._closed.is_set():
                self._good_until = 0.0
                return False
            self._term_over = threading.Event()
            self._renewer = threading.Thread(
                target=self._renew, args=(self._term_over,), daemon=True, name="lease-renewal"
            )
            self._renewer.start()
        return True

    def _end_term(self) -> None:
        self.abandon()
        if renewer := self._renewer:
            renewer.join()
        self._renewer, self._good_until = None, 0.0

    def _seconds_to_expiry(self) -> float:
        with self._lock:
            expiry = self._deletion.safe_at
            if self._seen and self._is_anothers(self._seen):
                expiry = max(expiry, self._seen_at + self._duration_of(self._seen))
            return max(0.0, expiry - self._clock())

    def _is_anothers(self, lease: Json) -> bool:
        return holder_of(lease) not in ("", self.identity)

    def _duration_of(self, lease: Json) -> float:
        return float(lease["spec"].get("leaseDurationSeconds") or self._timing.duration)

    def _duration_to_claim(self) -> int:
        """The longer one for as long as a slow write may yet land."""
        with self._lock:
            if self._clock() < self._slow_writes_end_by:
                return self._prolonged_duration
            self._is_prolonged = False
            return math.ceil(self._timing.duration)

    @property
    def _prolonged_duration(self) -> int:
        return math.ceil(self._timing.duration) + _SLOW_WRITE_SECONDS

    def _claim(self) -> bool:
        """False if the Lease has not expired, or somebody else took it first."""
        with self._lock:
            started, seen = self._clock(), self._seen
            if self._seconds_to_expiry() > 0:
                return False
        transitions = ((seen or {}).get("spec") or {}).get("leaseTransitions", 0)
        if seen and holder_of(seen) != self.identity:
            transitions += 1
        spec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self._duration_to_claim(),
            "acquireTime": _timestamp(),
            "leaseTransitions": transitions,
        }
        if not self._write(seen, spec, self._timing.renew_deadline):
            return False
        self._good_until = started + self._timing.renew_deadline
        return True

    def _renew(self, over: threading.Event) -> None:
        pause = self._timing.retry_period
        while not over.wait(pause):
            started, seen = self._clock(), self._seen
            if not self.held or not self._useful() or holder_of(seen) != self.identity:
                break
            duration = self._duration_to_claim()
            try:
                # Half, so that one stalled request leaves time for another.
                timeout = max(self.seconds_left() / 2, _MINIMUM_SECONDS)
                renewed = self._write(seen, {"leaseDurationSeconds": duration}, timeout)
            except Failure as error:
                log.warning("could not renew the Lease: %s", error)
                renewed = False
            with self._lock:
                if renewed and self.held and not over.is_set():
                    self._good_until = started + self._timing.renew_deadline
                    self._is_prolonged = duration == self._prolonged_duration
            pause = self._timing.retry_period if renewed else self._timing.retry_period / 4
        self._good_until = 0.0

    def _write(self, seen: Json | None, changes: Json, timeout: float) -> bool:
        """False if somebody else wrote first."""
        namespace = self._owner.state_namespace
        base = seen or {"metadata": {"name": self.name, "labels": self._owner.labels}}
        spec = {**(base.get("spec") or {}), **changes, "renewTime": _timestamp()}
        body = {**base, "apiVersion": LEASE.api_version, "kind": "Lease", "spec": spec}
        method, path = ("PUT", LEASE.path(namespace, self.name)) if seen else ("POST", LEASE.path(namespace))
        try:
            self._observe(self._client.json(method, path, body, timeout=timeout, attempts=1, urgent=True), seen)
        except ApiError as error:
            if error.status not in (404, 409) or error.missing_namespace:
                raise
            self._read(timeout)
            return False
        return True

    def _read(self, timeout: float = 5.0) -> None:
        options = {"urgent": True, "timeout": timeout, "attempts": 1}
        before = self._seen
        self._observe(self._client.get(LEASE, self._owner.state_namespace, self.name, **options), before)

    def _observe(self, lease: Json | None, before: Json | None = None) -> None:
        """Takes in a reply or a watch event. `before` is what had been seen when the reply's request was sent."""
        with self._lock:
            seen = self._seen
            # A reply is newer than what was seen before its request, even if a restored etcd numbers it lower.
            if seen and seen is not before and not _may_follow(lease, seen):
                return
            if seen and not (lease and _uid(lease) == _uid(seen)):
                self._note_unseen_deletion(seen)
            if not (lease and seen and lease.get("spec") == seen.get("spec")):
                self._seen_at = self._clock()
            self._seen = lease
            if holder_of(lease) != self.identity:
                self._good_until = 0.0
        self._changed.set()

    def _observe_deletion(self, last: Json) -> None:
        """The watch gives the Lease as it last was, so no renewal can have been missed."""
        with self._lock:
            if not self._seen or _uid(self._seen) != _uid(last):
                return
            self._observe(last)
            if self._is_anothers(last):
                self._wait_for_holder_of(last, renewed_at=self._seen_at)
            self._seen, self._good_until = None, 0.0
        self._changed.set()

    def _note_unseen_deletion(self, seen: Json) -> None:
        """Unless this process still holds it, anybody may have taken or renewed the Lease just before it went."""
        if not self.held:
            self._wait_for_holder_of(seen, renewed_at=self._clock())

    def _wait_for_holder_of(self, deleted: Json, renewed_at: float) -> None:
        seconds = self._timing.renew_deadline
        if self._is_anothers(deleted):
            claimed = self._duration_of(deleted)
            # A longer duration tells of a longer renew deadline, which gets all the time that our own timing allows.
            seconds = self._timing.duration if claimed > math.ceil(self._timing.duration) else min(claimed, seconds)
            if claimed == self._prolonged_duration:
                seconds = self._timing.renew_deadline + _SLOW_WRITE_SECONDS
        self._deletion = _Deletion(holder_of(deleted), max(self._deletion.safe_at, renewed_at + seconds))

    def _watch(self) -> None:
        namespace, query = self._owner.state_namespace, {"fieldSelector": f"metadata.name={self.name}"}
        failures = 0
        while not self._closed.is_set():
            try:
                before = self._seen
                leases, version = self._client.collect(LEASE, namespace, query, lambda raw: raw)
                self._observe(leases[0] if leases else None, before)
                # The pause keeps a server that ends every watch at once from being asked without rest.
                while not self._closed.wait(0.05):
                    for change, lease in self._client.watch(LEASE, namespace, query, version):
                        if self._closed.is_set():
                            return
                        version, failures = lease["metadata"]["resourceVersion"], 0
                        if change == "DELETED":
                            self._observe_deletion(lease)
                        elif change in ("ADDED", "MODIFIED"):
                            self._observe(lease)
            except Failure as error:
                log.debug("watch of the Lease ended: %s", error)
                failures += 1
                self._closed.wait(min(self._timing.retry_period, _WATCH_BACKOFF.pause(failures)))


def _may_follow(lease: Json | None, seen: Json) -> bool:
    """False for an older version of the same Lease, and for an absence, which has no version to compare."""
    return lease is not None and (_uid(lease) != _uid(seen) or _version(lease) > _version(seen))


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _version(lease: Json) -> int:
    return int(lease["metadata"]["resourceVersion"])


def _uid(lease: Json) -> str:
    return str(lease["metadata"]["uid"])
