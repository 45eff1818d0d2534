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
from dataclasses import dataclass
from datetime import UTC, datetime

from raysync.document import Json
from raysync.kube.client import Client
from raysync.kube.errors import ApiError, LeaseLost
from raysync.problems import Failure
from raysync.state.kinds import LEASE
from raysync.state.labels import Owner
from raysync.text import one_line

log = logging.getLogger(__name__)

# Too short for a request to finish.
_MINIMUM_SECONDS = 0.05


def steady_clock() -> float:
    """Keeps counting while the machine is suspended, which `time.monotonic` does not."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()


@dataclass(frozen=True, slots=True)
class Timing:
    duration: float = 15.0
    renew_deadline: float = 10.0
    retry_period: float = 2.0


def lease_name(app: str) -> str:
    return f"raysync-{app}"


def holder_of(lease: Json | None) -> str:
    return str(((lease or {}).get("spec") or {}).get("holderIdentity") or "")


class Lease:
    def __init__(
        self,
        client: Client,
        owner: Owner,
        role: str,
        timing: Timing = Timing(),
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
        self._good_until = 0.0
        self._lock = threading.Lock()
        self._changed = threading.Event()
        self._term_over = threading.Event()
        self._renewer: threading.Thread | None = None
        self._watcher: threading.Thread | None = None

    @property
    def holder(self) -> str:
        return one_line(holder_of(self._seen), 120)

    @property
    def held(self) -> bool:
        return self._good_until - self._clock() > _MINIMUM_SECONDS

    def seconds_left(self) -> float:
        left = self._good_until - self._clock()
        if left <= _MINIMUM_SECONDS:
            raise LeaseLost(f"lost the Lease {self.name}, so writing has stopped", "Run the command again to finish.")
        return left

    def acquire(self, give_up: Callable[[], bool], on_wait: Callable[[str], None] = lambda _holder: None) -> bool:
        """Waits for the Lease until `give_up` says so, then keeps it renewed until `release`."""
        self._end_term()
        self._read()
        while True:
            self._changed.clear()
            if self._seconds_to_expiry() <= 0 and self._claim():
                self._term_over = threading.Event()
                self._renewer = threading.Thread(target=self._renew, args=(self._term_over,), daemon=True)
                self._renewer.start()
                return True
            if self.holder:
                on_wait(self.holder)
            if give_up():
                return False
            if not self._watcher:
                self._watcher = threading.Thread(target=self._watch, daemon=True, name="lease-watch")
                self._watcher.start()
            self._changed.wait(max(0.01, min(self._seconds_to_expiry(), 0.2)))

    def release(self) -> None:
        """Call only when no write is in flight. If this fails, the Lease runs out by itself."""
        self._end_term()
        for _ in range(2):
            if not self._seen or holder_of(self._seen) != self.identity:
                return
            if self._client.left_unanswered(self._timing.duration):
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

    def _end_term(self) -> None:
        self.abandon()
        if self._renewer:
            self._renewer.join()
        self._renewer, self._good_until = None, 0.0

    def _seconds_to_expiry(self) -> float:
        with self._lock:
            if not self._seen or holder_of(self._seen) in ("", self.identity):
                return 0.0
            duration = self._seen["spec"].get("leaseDurationSeconds") or self._timing.duration
            return float(self._seen_at + duration - self._clock())

    def _claim(self) -> bool:
        started, seen = self._clock(), self._seen
        if self._seconds_to_expiry() > 0:  # Renewed since the caller looked.
            return False
        changes_hands = seen is not None and holder_of(seen) != self.identity
        transitions = ((seen or {}).get("spec") or {}).get("leaseTransitions", 0) + changes_hands
        spec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": math.ceil(self._timing.duration),
            "acquireTime": _timestamp(),
            "leaseTransitions": transitions,
        }
        if not self._write(seen, spec, self._timing.renew_deadline):
            return False
        self._good_until = started + self._timing.renew_deadline
        return True

    def _renew(self, over: threading.Event) -> None:
        pause = self._timing.retry_period
        while not over.wait(pause) and self.held and self._useful() and holder_of(self._seen) == self.identity:
            started = self._clock()
            try:
                # Half, so that one stalled request leaves time for another.
                renewed = self._write(self._seen, {}, max(self.seconds_left() / 2, _MINIMUM_SECONDS))
            except Failure as error:
                log.warning("could not renew the Lease: %s", error)
                renewed = False
            with self._lock:
                if renewed and self.held and not over.is_set():
                    self._good_until = started + self._timing.renew_deadline
            pause = self._timing.retry_period / (1 if renewed else 4)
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
        """A reply is newer than what was seen `before` its request, even if a restored etcd numbers it lower."""
        with self._lock:
            seen = self._seen
            if (
                lease
                and seen
                and seen is not before
                and _uid(lease) == _uid(seen)
                and _version(lease) <= _version(seen)
            ):
                return
            if not lease and seen and holder_of(seen) not in ("", self.identity):
                # A deleted Lease's holder may not have noticed yet, so it keeps its time.
                duration = seen["spec"].get("leaseDurationSeconds") or self._timing.duration
                if self._clock() < self._seen_at + duration:
                    return
            if not (lease and seen and lease.get("spec") == seen.get("spec")):
                self._seen_at = self._clock()
            self._seen = lease
            if holder_of(lease) != self.identity:
                self._good_until = 0.0
        self._changed.set()

    def _watch(self) -> None:
        namespace, query = self._owner.state_namespace, {"fieldSelector": f"metadata.name={self.name}"}
        while True:
            try:
                leases, version = self._client.collect(LEASE, namespace, query, lambda raw: raw)
                for lease in leases:
                    self._observe(lease)
                while True:
                    for change, lease in self._client.watch(LEASE, namespace, query, version):
                        version = lease["metadata"]["resourceVersion"]
                        if change in ("ADDED", "MODIFIED"):
                            self._observe(lease)
                    time.sleep(0.05)
            except Failure as error:
                log.debug("watch of the Lease ended: %s", error)
                time.sleep(min(self._timing.retry_period, 1.0))


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _version(lease: Json) -> int:
    return int(lease["metadata"]["resourceVersion"])


def _uid(lease: Json) -> str:
    return str(lease["metadata"]["uid"])
