"""One unbroken spell of holding the Lease. What was planned in one term is never written in another."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from raysync.engine.executor import Executor, Stale
from raysync.engine.pacing import backoff
from raysync.engine.planner import Planner
from raysync.engine.queue import WorkQueue
from raysync.engine.reconciler import Reconciler
from raysync.kube.client import Guard
from raysync.kube.errors import LeaseLost
from raysync.plan.model import Reason
from raysync.plan.steps import Step
from raysync.problems import Failure, Problem
from raysync.spec.model import Key
from raysync.status.collector import HealthCollector
from raysync.status.monitor import HealthMonitor
from raysync.sync.reporter import Reporter

log = logging.getLogger(__name__)

# What stands in a cluster's way need not carry its label, so no event may tell of its end.
_OBSTACLE_SECONDS = 30.0
# When a cluster that is not ready is first examined, and the longest pause after that.
_EXAMINE_SECONDS = (5.0, 300.0)


class LeaderTerm:
    def __init__(self, planner: Planner, reporter: Reporter, lease: Guard | None, departed: Callable[[], None]) -> None:
        """With no `lease` it only reports. `departed` is called when a cluster may have ceased to exist."""
        self.began = time.monotonic()
        # False until the lists and the source are known to be no older than the term.
        self.open = False
        self.over = False
        self._planner, self._reporter, self._lease, self._departed = planner, reporter, lease, departed
        self._executor = Executor(planner.client, planner.store, self.guard, planner.options.create_namespace)
        self._reconciler = Reconciler(planner, self._executor)
        self._failures: Counter[Key] = Counter()
        # The steps of each cluster's last round, and how many rounds before it took the same ones.
        self._repeats: dict[Key, tuple[list[Step], int]] = {}
        self._monitor = HealthMonitor(HealthCollector(planner.client, planner.store), *_EXAMINE_SECONDS, reporter.found)
        self.queue = WorkQueue(self._round, planner.client.concurrency, self._crashed)

    def guard(self) -> float:
        if self.over or not self._lease:
            raise LeaseLost("this replica no longer holds the Lease")
        return self._lease()

    def end(self) -> None:
        self.over = True
        self.queue.close()
        self._monitor.close()
        self._executor.drain()

    def forget(self, key: Key) -> None:
        self._reconciler.forget(key)
        self._monitor.forget(key)
        self._failures.pop(key, None)
        self._repeats.pop(key, None)

    def apply_companions(self) -> list[Problem]:
        plans = self._planner.plan_companions()
        problems = [block.problem for plan in plans for block in plan.blocks]
        if not self._lease:
            for plan in plans:
                if plan.steps:
                    log.info("drift: the %s %s differs from the source", plan.effect.kind, plan.effect.key)
            return problems
        # The caller has a back-off of its own, which keeps no cluster waiting.
        outcome = self._reconciler.apply_companions(plans, attempts=1)
        for step in outcome.done:
            log.info("applied the %s %s", step.kind.name, step.key)
        return problems + [problem for failure in outcome.failures.values() for problem in failure.problems]

    def _round(self, key: Key) -> None:
        desired = self._planner.desired_clusters.get(key)
        if not desired:
            return
        if not self._planner.store.is_current(key.namespace):
            self.queue.add(key, 0.5)
            return
        try:
            with self._reporter.metrics.reconcile.time():
                self._reconcile(key)
            self._failures.pop(key, None)
        except LeaseLost:
            return
        except Exception as error:
            # Whatever is wrong with one cluster, a fault of raysync's own included, must not stop the others.
            if not isinstance(error, Failure):
                log.exception("unexpected error", extra={"cluster": str(key)})
            self._reporter.failed(key, error if isinstance(error, Failure) else Failure(repr(error)))
            self._failures[key] += 1
            self.queue.add(key, backoff(self._failures[key]))
        if not desired.cluster and not self._planner.store.live(key).record:
            self._departed()

    def _reconcile(self, key: Key) -> None:
        plan = self._planner.plan(key)
        if any(block.reason in (Reason.OWNER, Reason.CONFLICT) for block in plan.blocks):
            self.queue.add(key, _OBSTACLE_SECONDS)
        if not self._lease:
            self._reporter.round(plan, (), {}, owes=False)
            return
        self._monitor.note(plan)
        result = self._reconciler.act(plan)
        failures = {lane: each for lane, each in result.outcome.failures.items() if not isinstance(each, Stale)}
        self._reporter.round(plan, result.outcome.done, failures, result.owes)
        if result.outcome.done:
            self.queue.add(key, self._pause_after(key, result.outcome.done))
        else:
            self._repeats.pop(key, None)
        if result.again is not None:
            self.queue.add(key, result.again)

    def _pause_after(self, key: Key, done: list[Step]) -> float:
        """A write that admission accepts and undoes is due again at once, for ever."""
        before, repeats = self._repeats.get(key, ([], 0))
        repeats = repeats + 1 if done == before else 0
        self._repeats[key] = (done, repeats)
        return backoff(repeats) if repeats else 0.0

    def _crashed(self, error: BaseException) -> None:
        log.error("unexpected error", exc_info=error)
