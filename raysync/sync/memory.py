"""Keeps the memory of a process that runs for months from creeping up."""

import ctypes
import gc
import sys
import time

_M_ARENA_MAX = -8
_COLLECT_SECONDS = 60.0
_COLLECT_SECONDS_WHEN_BUSY = 600.0


def share_one_heap() -> None:
    """glibc spreads threads over many heaps, and each grows to its own peak. Call this before any thread starts.

    Python's threads mostly allocate under the GIL, so they seldom contend for the one heap.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


class Collector:
    """Python's own threshold is set for short commands. An ended term is a cycle, and holds threads until collected."""

    def __init__(self) -> None:
        self._collected_at = time.monotonic()

    def collect_if_due(self, *, is_busy: bool) -> None:
        """A collection stops every thread, so it is put off while there is a new commit to act on."""
        pause = _COLLECT_SECONDS_WHEN_BUSY if is_busy else _COLLECT_SECONDS
        if time.monotonic() - self._collected_at >= pause:
            gc.collect()
            self._collected_at = time.monotonic()
