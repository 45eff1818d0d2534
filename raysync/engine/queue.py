"""Runs a job for each key that is due, on a few threads, and never twice at once for one key."""

import heapq
import threading
import time
from collections.abc import Callable

from raysync.spec.model import Key


class WorkQueue:
    def __init__(self, job: Callable[[Key], None], threads: int, on_crash: Callable[[BaseException], None]) -> None:
        self._job, self._threads, self._on_crash = job, threads, on_crash
        self._due: dict[Key, float] = {}
        self._heap: list[tuple[float, Key]] = []
        self._running: dict[Key, float] = {}
        self._started = 0
        self._closed = False
        self._changed = threading.Condition()

    def add(self, key: Key, delay: float = 0.0) -> None:
        """Of several times for one key, the earliest holds."""
        when = time.monotonic() + delay
        with self._changed:
            if self._closed or self._due.get(key, float("inf")) <= when:
                return
            self._due[key] = when
            if key not in self._running:
                heapq.heappush(self._heap, (when, key))
                self._changed.notify()
            if self._started < min(self._threads, len(self._due) + len(self._running)):
                self._started += 1
                threading.Thread(target=self._work, daemon=True, name="cluster").start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def longest_running(self) -> float:
        with self._changed:
            return time.monotonic() - min(self._running.values(), default=time.monotonic())

    def _work(self) -> None:
        while key := self._next():
            try:
                self._job(key)
            except BaseException as error:
                self._on_crash(error)
            with self._changed:
                del self._running[key]
                if key in self._due:
                    heapq.heappush(self._heap, (self._due[key], key))
                    self._changed.notify()

    def _next(self) -> Key | None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                if self._heap and self._heap[0][0] <= now:
                    when, key = heapq.heappop(self._heap)
                    if self._due.get(key) == when and key not in self._running:
                        del self._due[key]
                        self._running[key] = now
                        # Whoever was timing the next entry may be this thread.
                        self._changed.notify()
                        return key
                else:
                    self._changed.wait(self._heap[0][0] - now if self._heap else None)
            return None
