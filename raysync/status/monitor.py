"""Keeps examining the clusters and workloads that are not ready, less and less often, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from raysync.backoff import Backoff
from raysync.engine.desired import WorkKey
from raysync.engine.handlers.workload import KEY_KINDS
from raysync.engine.queue import WorkQueue
from raysync.health.model import Cause, Code
from raysync.plan.model import ClusterPlan, WorkloadPlan
from raysync.problems import Failure
from raysync.status.collector import HealthCollector
from raysync.values import replace

log = logging.getLogger(__name__)

# How many times longer than an examination took it rests afterwards.
_REST = 4
# A workload's plan tells of these itself. Only it knows whether the operator's words are from before the last edit.
_TOLD_BY_PLANS = (
    Code.DEPLOYING,
    Code.DEPLOY_FAILED,
    Code.JOB_FAILED,
    Code.OUTCOME_UNKNOWN,
    Code.NOT_CREATED,
    Code.NOT_SERVING,
    Code.BEING_DELETED,
    Code.STARTING,
    Code.WAITING_FOR_SUBMISSION,
)


def title_of(key: WorkKey) -> str:
    return f"{KEY_KINDS[key.kind]} {key.place}" if key.kind in KEY_KINDS else str(key.place)


def causes_of(collector: HealthCollector, key: WorkKey) -> Sequence[Cause]:
    """Of a cluster, or of a workload and its clusters."""
    if key.kind not in KEY_KINDS:
        return collector.examine(key.place).causes
    health = collector.examine_workload((KEY_KINDS[key.kind], key.place))
    return replace(health, causes=tuple(each for each in health.causes if each.code not in _TOLD_BY_PLANS)).all_causes


class HealthMonitor:
    def __init__(
        self,
        collector: HealthCollector,
        pauses: Backoff,
        found: Callable[[WorkKey, Cause], None],
        examined: Callable[[WorkKey, Sequence[Cause]], None] = lambda _key, _causes: None,
    ) -> None:
        """`found` is told of each cause when it appears, and again if it turns out to be final.

        `examined` is given all the causes of every examination.
        """
        self._examined = examined
        self._collector, self._pauses, self._found = collector, pauses, found
        self._examinations: dict[WorkKey, int] = {}
        self._told: dict[WorkKey, set[tuple[str, bool]]] = {}
        self._closed = threading.Event()
        self._queue: WorkQueue[WorkKey] = WorkQueue(self._examine_gently, 1)
        self._queue.start(1, "health")

    def note(self, key: WorkKey, plan: ClusterPlan | WorkloadPlan) -> None:
        is_waiting = bool(plan.pending or plan.awaited) if isinstance(plan, WorkloadPlan) else not plan.ready
        if is_waiting and not plan.suspension:
            self._examinations[key] = 0
            self._queue.add(key, self._pauses.first)
        else:
            self.forget(key)

    def forget(self, key: WorkKey) -> None:
        self._examinations.pop(key, None)
        self._told.pop(key, None)

    def close(self) -> None:
        self._closed.set()
        self._queue.close()

    def _examine_gently(self, key: WorkKey, _urgent: bool) -> None:
        """A whole fleet that is starting must not keep the API server busy with lists of its pods."""
        started = time.monotonic()
        try:
            self._examine(key)
        except Failure as failure:
            log.debug("could not examine %s: %s", title_of(key), failure)
        except Exception:
            log.exception("unexpected error")
        self._closed.wait(_REST * (time.monotonic() - started))

    def _examine(self, key: WorkKey) -> None:
        if (before := self._examinations.get(key)) is None:
            return
        self._examinations[key] = before + 1
        self._queue.add(key, self._pauses.pause(before + 1))
        causes = causes_of(self._collector, key)
        if key in self._examinations:
            self._examined(key, causes)
            told, self._told[key] = self._told.get(key, set()), {(each.headline, each.final) for each in causes}
            for each in causes:
                if (each.headline, each.final) not in told:
                    self._found(key, each)
