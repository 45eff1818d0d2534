"""Keeps examining the clusters that are not ready, less and less often, on a thread that no repair waits for."""

import logging
import threading
import time
from collections.abc import Callable

from raysync.backoff import Backoff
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
    def __init__(self, collector: HealthCollector, pauses: Backoff, found: Callable[[Key, Cause], None]) -> None:
        """`found` is told of each cause when it appears, and again if it turns out to be final."""
        self._collector, self._pauses, self._found = collector, pauses, found
        self._examinations: dict[Key, int] = {}
        self._told: dict[Key, set[tuple[str, bool]]] = {}
        self._closed = threading.Event()
        self._queue: WorkQueue[Key] = WorkQueue(self._examine_gently, 1)
        self._queue.start(1, "health")

    def note(self, plan: ClusterPlan) -> None:
        if plan.ready or plan.suspension:
            self.forget(plan.key)
        else:
            self._examinations[plan.key] = 0
            self._queue.add(plan.key, self._pauses.first)

    def forget(self, key: Key) -> None:
        self._examinations.pop(key, None)
        self._told.pop(key, None)

    def close(self) -> None:
        self._closed.set()
        self._queue.close()

    def _examine_gently(self, key: Key, _urgent: bool) -> None:
        """A whole fleet that is starting must not keep the API server busy with lists of its pods."""
        started = time.monotonic()
        try:
            self._examine(key)
        except Failure as failure:
            log.debug("could not examine %s: %s", key, failure)
        except Exception:
            log.exception("unexpected error")
        self._closed.wait(_REST * (time.monotonic() - started))

    def _examine(self, key: Key) -> None:
        if (before := self._examinations.get(key)) is None:
            return
        self._examinations[key] = before + 1
        self._queue.add(key, self._pauses.pause(before + 1))
        causes = self._collector.examine(key).causes
        if key in self._examinations:
            told, self._told[key] = self._told.get(key, set()), {(each.headline, each.final) for each in causes}
            for each in causes:
                if (each.headline, each.final) not in told:
                    self._found(key, each)
