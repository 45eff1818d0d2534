"""Keeps examining the clusters that are not ready, less and less often, on a thread that no repair waits for."""

import logging
import time
from collections.abc import Callable

from raysync.engine.queue import WorkQueue
from raysync.health.model import Cause
from raysync.plan.model import ClusterPlan
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.status.collector import HealthCollector

log = logging.getLogger(__name__)

# How many times longer than an examination took it rests afterwards.
_REST = 4


class HealthMonitor:
    def __init__(
        self, collector: HealthCollector, first: float, longest: float, found: Callable[[Key, Cause], None]
    ) -> None:
        """`found` is told of each cause when it appears, and again if it turns out to be final."""
        self._collector, self._first, self._longest, self._found = collector, first, longest, found
        self._pauses: dict[Key, float] = {}
        self._told: dict[Key, set[tuple[str, bool]]] = {}
        self._queue = WorkQueue(self._examine_gently, 1, lambda error: log.error("unexpected error", exc_info=error))

    def note(self, plan: ClusterPlan) -> None:
        if plan.ready:
            self.forget(plan.key)
        else:
            self._pauses[plan.key] = self._first
            self._queue.add(plan.key, self._first)

    def forget(self, key: Key) -> None:
        self._pauses.pop(key, None)
        self._told.pop(key, None)

    def close(self) -> None:
        self._queue.close()

    def _examine_gently(self, key: Key) -> None:
        """A whole fleet that is starting must not keep the API server busy with lists of its pods."""
        started = time.monotonic()
        self._examine(key)
        time.sleep(_REST * (time.monotonic() - started))

    def _examine(self, key: Key) -> None:
        if (pause := self._pauses.get(key)) is None:
            return
        self._pauses[key] = min(pause * 1.5, self._longest)
        self._queue.add(key, pause)
        try:
            causes = self._collector.examine(key).causes
        except Failure as failure:
            log.debug("could not examine %s: %s", key, failure)
            return
        if key in self._pauses:
            told, self._told[key] = self._told.get(key, set()), {(each.headline, each.final) for each in causes}
            for each in causes:
                if (each.headline, each.final) not in told:
                    self._found(key, each)
