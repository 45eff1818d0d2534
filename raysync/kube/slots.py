"""Bounds the requests in flight, first come, first served.

With a semaphore, a thread that has just released a slot takes it straight back, and a burst starves everybody else.
"""

import threading
from collections import deque


class Slots:
    def __init__(self, number: int) -> None:
        self._free = number
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def acquire(self, timeout: float | None = None) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            self._waiting.append(turn := threading.Event())
        turn.wait(timeout)
        with self._lock:
            if not turn.is_set():
                self._waiting.remove(turn)
            return turn.is_set()

    def release(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1
