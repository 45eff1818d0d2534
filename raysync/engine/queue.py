"""Says which key is worked on next. A key is never worked on twice at once."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from itertools import count
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)
Clock = Callable[[], float]


class _Running(NamedTuple):
    since: float
    urgent: bool


class WorkQueue(Generic[K]):
    """Urgent keys go first. Of the others only `limit` run at once, so that threads stay free for urgent ones."""

    def __init__(self, job: Callable[[K, bool], None], limit: int, clock: Clock = time.monotonic) -> None:
        """`job` is given a key and whether it was urgent. It must not raise."""
        self._job, self._limit, self._clock = job, limit, clock
        self._due: dict[K, float] = {}
        self._urgent: set[K] = set()
        # Both may hold entries that are out of date, which are skipped. `_due` and `_urgent` are the truth.
        self._timers: list[tuple[float, int, K]] = []
        self._urgent_order: deque[K] = deque()
        self._order = count()
        self._running: dict[K, _Running] = {}
        self._threads_left, self._idle_threads, self._name = 0, 0, ""
        self._closed = False
        self._changed = threading.Condition()

    def add(self, key: K, delay: float = 0.0) -> None:
        """Of several times for one key, the earliest holds."""
        when = self._clock() + delay
        with self._changed:
            if when < self._due.get(key, float("inf")):
                self._due[key] = when
                self._offer(key)

    def add_urgent(self, key: K) -> None:
        with self._changed:
            if key not in self._urgent:
                self._urgent.add(key)
                self._offer(key)

    def start(self, threads: int, name: str) -> None:
        """Runs the jobs on up to that many threads, each of which is started when it is first needed."""
        with self._changed:
            self._threads_left, self._name = threads, name
            self._wake()

    def close(self) -> None:
        """Each thread ends when its job does."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def run_one(self) -> bool:
        """Runs the next due job on the calling thread, in place of `start`. False if none is due."""
        with self._changed:
            key = self._take()
        if key is not None:
            self._run(key)
        return key is not None

    def next_due(self) -> float | None:
        """The clock's reading at which the next timer ends."""
        with self._changed:
            return min(self._due.values(), default=None)

    def running(self) -> dict[K, float]:
        """For how many seconds each job has been running."""
        with self._changed:
            return {key: self._clock() - each.since for key, each in self._running.items()}

    def _offer(self, key: K) -> None:
        if key in self._running:
            return
        if key in self._urgent:
            self._urgent_order.append(key)
        elif key in self._due:
            heapq.heappush(self._timers, (self._due[key], next(self._order), key))
        self._wake()

    def _wake(self) -> None:
        if self._idle_threads:
            self._changed.notify()
        elif self._threads_left and (self._urgent or self._due) and not self._closed:
            self._threads_left -= 1
            self._idle_threads += 1
            threading.Thread(target=self._work, daemon=True, name=self._name).start()

    def _work(self) -> None:
        while True:
            with self._changed:
                while (key := self._take()) is None and not self._closed:
                    waits = self._timers and self._has_room()
                    self._changed.wait(self._timers[0][0] - self._clock() if waits else None)
                if key is None:
                    return
                self._idle_threads -= 1
                # This may be the thread that was timing the next entry.
                self._wake()
            self._run(key, on_own_thread=True)

    def _run(self, key: K, on_own_thread: bool = False) -> None:
        try:
            self._job(key, self._running[key].urgent)
        finally:
            with self._changed:
                del self._running[key]
                self._idle_threads += on_own_thread
                self._offer(key)

    def _take(self) -> K | None:
        if self._closed:
            return None
        while self._urgent_order:
            key = self._urgent_order.popleft()
            if key in self._urgent and key not in self._running:
                return self._begin(key)
        while self._timers and self._timers[0][0] <= self._clock() and self._has_room():
            when, _, key = heapq.heappop(self._timers)
            if self._due.get(key) == when and key not in self._running:
                return self._begin(key)
        return None

    def _has_room(self) -> bool:
        return sum(not each.urgent for each in self._running.values()) < self._limit

    def _begin(self, key: K) -> K:
        self._running[key] = _Running(self._clock(), key in self._urgent)
        self._urgent.discard(key)
        self._due.pop(key, None)
        return key
