"""What this process remembers of its talks with Ray. Losing it is harmless: everything is then asked again."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from raysync.backoff import Backoff
from raysync.state.activity import Activity, Answer
from raysync.state.drain import DrainAnswer, DrainKind, DrainReply, Raylet, RayletState, Refusal
from raysync.values import replace

if TYPE_CHECKING:
    from raysync.ray.dashboard import DashboardNotes

T = TypeVar("T")

_AFTER_REFUSAL = Backoff(first=2.0, longest=30.0, jitter=0.1)
# How many times longer than the dashboard took to fail it is left alone afterwards.
_REST_AFTER_SILENCE = 2
# After a longer gap between two looks, nothing is known of the time in between.
_LONGEST_GAP_SECONDS = 4.0
_UNREACHABLE_SECONDS = 60.0
_KEPT_SECONDS = 120.0


class _Expiring(Generic[T]):
    """A mapping whose entries go after a while, so that pods that have ended leave nothing behind."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._entries: dict[Hashable, tuple[float, T]] = {}
        self._lock = threading.Lock()

    def put(self, key: Hashable, value: T) -> None:
        now = self._clock()
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = (now, value)
            # Entries are in the order of their age.
            while now - next(iter(self._entries.values()))[0] > _KEPT_SECONDS:
                del self._entries[next(iter(self._entries))]

    def get(self, key: Hashable, max_age: float = _KEPT_SECONDS) -> T | None:
        entry = self._entries.get(key)
        return entry[1] if entry and self._clock() - entry[0] < max_age else None


class _Refused(NamedTuple):
    kind: DrainKind
    reply: DrainReply
    times: int
    until: float


class RayMemory:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._silent: _Expiring[tuple[float, Activity]] = _Expiring(clock)
        self._quiet: _Expiring[tuple[float, dict[str, float]]] = _Expiring(clock)
        self._raylets: _Expiring[Raylet] = _Expiring(clock)
        self._refusals: _Expiring[_Refused | None] = _Expiring(clock)
        self._dashboards: _Expiring[DashboardNotes] = _Expiring(clock)

    def dashboard_notes(self, head_uid: str) -> "DashboardNotes":
        from raysync.ray.dashboard import DashboardNotes

        notes = self._dashboards.get(head_uid, float("inf")) or DashboardNotes()
        self._dashboards.put(head_uid, notes)
        return notes

    def recent_silence(self, head_uid: str) -> Activity | None:
        """Of the dashboard's answers only a failure is reused: what is running can change at any moment."""
        until, activity = self._silent.get(head_uid) or (0.0, None)
        return activity if self._clock() < until else None

    def look(self, head_uid: str, ask: Callable[[], Activity]) -> Activity:
        """Asks, and adds for how long each node has been quiet."""
        started, activity = self._clock(), ask()
        ended = self._clock()
        if activity.answer is Answer.FAILED:
            self._silent.put(head_uid, (ended + _REST_AFTER_SILENCE * (ended - started), activity))
        last_look, before = self._quiet.get(head_uid) or (started, {})
        if started - last_look > _LONGEST_GAP_SECONDS:
            before = {}
        since = {node.id: before.get(node.id, ended) for node in activity.nodes if node.is_quiet}
        self._quiet.put(head_uid, (ended, since))
        nodes = (replace(node, quiet_seconds=max(0.0, started - since.get(node.id, ended))) for node in activity.nodes)
        return replace(activity, nodes=tuple(nodes))

    def raylet(self, pod_uid: str, max_age: float) -> Raylet | None:
        known = self._raylets.get(pod_uid, _UNREACHABLE_SECONDS)
        return known if known and known.state is RayletState.UNREACHABLE else self._raylets.get(pod_uid, max_age)

    def note_raylet(self, pod_uid: str, raylet: Raylet) -> None:
        self._raylets.put(pod_uid, raylet)

    def refusal(self, pod_uid: str) -> Refusal | None:
        refused = self._refusals.get(pod_uid)
        return Refusal(refused.kind, refused.reply, resting=self._clock() < refused.until) if refused else None

    def note_reply(self, pod_uid: str, kind: DrainKind, reply: DrainReply) -> None:
        if reply.answer is DrainAnswer.UNREACHABLE:
            self.note_raylet(pod_uid, Raylet(RayletState.UNREACHABLE, reason=reply.reason))
        if reply.answer in (DrainAnswer.ACCEPTED, DrainAnswer.UNREACHABLE):
            self._refusals.put(pod_uid, None)
            return
        before = self._refusals.get(pod_uid)
        times = before.times + 1 if before else 1
        self._refusals.put(pod_uid, _Refused(kind, reply, times, self._clock() + _AFTER_REFUSAL.pause(times)))
