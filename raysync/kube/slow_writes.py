"""Notices the writes that admission is slow to answer, and gets them more time than the Lease's renew deadline."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Half of the least time that a write gets from a Lease with the default timing.
_SLOW_SECONDS = 4.0
_NEARLY_ALL = 0.9


class SlowWrites:
    """A write counts as slow if the last of its sort was, be that a dry run or its own first attempt."""

    def __init__(self) -> None:
        # Set by whoever holds a Lease. It claims that for longer, and returns the seconds that a write may then take.
        self.prolong: Callable[[], float] | None = None
        self._slow: set[tuple[str, str]] = set()

    def seconds_for(self, method: str, path: str, guard: Callable[[], float], timeout: float) -> float:
        """Raises LeaseLost."""
        left = guard()
        if left < timeout and self.prolong and _sort_of(method, path) in self._slow:
            prolonged = self.prolong()
            # The term may have ended during the wait.
            left = max(prolonged, guard())
        return min(timeout, left)

    @contextmanager
    def timing(self, method: str, path: str, allowed: float) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            if time.monotonic() - started >= min(_SLOW_SECONDS, _NEARLY_ALL * allowed):
                self._slow.add(_sort_of(method, path))
            else:
                self._slow.discard(_sort_of(method, path))


def _sort_of(method: str, path: str) -> tuple[str, str]:
    """A webhook's rules name a verb, a resource and namespaces."""
    return method, path if method == "POST" else path.rpartition("/")[0]
