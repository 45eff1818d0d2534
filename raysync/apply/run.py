"""Carries out one Plan: its steps now, then further rounds for as long as a roll, a hold or `--wait` needs them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from raysync.engine.executor import Executor, is_passing
from raysync.engine.planner import Planner
from raysync.engine.queue import WorkQueue
from raysync.engine.reconciler import Reconciler, Round
from raysync.health.model import Cause, Code
from raysync.kube.errors import ApiError, LeaseLost
from raysync.plan.budget import DeletionBudget
from raysync.plan.model import ClusterPlan, ClusterResult, Plan, Result
from raysync.plan.steps import MAIN, Step, Verb
from raysync.problems import Failure, Problem
from raysync.spec.model import HEAD, Key
from raysync.state.kinds import POD, RAYCLUSTER, Kind
from raysync.state.record import Driver
from raysync.status.collector import HealthCollector
from raysync.status.monitor import HealthMonitor

_ATTEMPTS = 6
_EXAMINE_SECONDS = 2.0
# At the timeout, so that a large fleet does not keep the user waiting for yet longer.
_MOST_EXAMINED = 10
# Pod events come in bursts, and one round can answer for all of them.
_SETTLE_SECONDS = 0.02

# Told of each round: the plan, and the steps of it that were taken.
Progress = Callable[[ClusterPlan, list[Step]], None]


@dataclass(slots=True)
class _Cluster:
    plan: ClusterPlan
    budget: DeletionBudget
    # The plan that was shown is good for the first round only.
    fresh: bool
    done: list[Step] = field(default_factory=list)
    given_up: dict[str, Problem] = field(default_factory=dict)
    retrying: dict[str, Problem] = field(default_factory=dict)
    planning_failures: int = 0


class Run:
    def __init__(
        self,
        planner: Planner,
        executor: Executor,
        plan: Plan,
        progress: Progress,
        found: Callable[[Key, Cause], None],
        wait: bool,
    ) -> None:
        self._found, self._collector = found, HealthCollector(planner.client, planner.store)
        self._monitor = HealthMonitor(self._collector, _EXAMINE_SECONDS, _EXAMINE_SECONDS * 5, self._diagnosed)
        self._planner, self._plan, self._progress, self._wait = planner, plan, progress, wait
        self._reconciler = Reconciler(planner, executor)
        self._queue = WorkQueue(self._round, planner.client.concurrency, self._crashed)
        self._clusters = {
            each.key: _Cluster(
                each, DeletionBudget(each.bounds, {pod.uid for pod in planner.store.live(each.key).pods}), True
            )
            for each in plan.clusters
            if (each.steps and not each.routine) or each.pending or (wait and not each.ready)
        }
        self._open = set(self._clusters)
        self._finished = threading.Event()
        self._error: BaseException | None = None
        self._lock = threading.Lock()

    def carry_out(self, timeout: float, guard: Callable[[], float], replan: bool) -> Result:
        """`replan` says that time has passed since the plan was made."""
        deadline = time.monotonic() + timeout
        companions = self._apply_companions()
        if replan or companions:
            self._planner.lookups.forget()
        for key, cluster in self._clusters.items():
            cluster.fresh = not replan and not companions
            self._queue.add(key)
        try:
            while self._open and not self._finished.wait(0.2):
                guard()
                # However short the timeout, every cluster gets its first round.
                if time.monotonic() > deadline and not any(each.fresh for each in self._clusters.values()):
                    break
        finally:
            self._queue.close()
            self._monitor.close()
        if self._error:
            raise self._error
        return Result(tuple(map(self._result, self._plan.clusters)), tuple(companions))

    def _apply_companions(self) -> list[Problem]:
        failures = self._reconciler.apply_companions(self._plan.companions).failures
        blocked = [block.problem for each in self._plan.companions for block in each.blocks]
        return [*blocked, *(problem for failure in failures.values() for problem in failure.problems)]

    def _round(self, key: Key) -> None:
        if key not in self._open:
            return
        cluster = self._clusters[key]
        try:
            self._advance(cluster)
        except LeaseLost:
            raise
        except Failure as failure:
            cluster.planning_failures += 1
            cluster.retrying[MAIN] = failure.problems[0]
            if cluster.planning_failures < _ATTEMPTS and _may_pass(failure):
                self._queue.add(key, 0.25 * 2**cluster.planning_failures)
            else:
                self._close(key)
        finally:
            cluster.fresh = False

    def _advance(self, cluster: _Cluster) -> None:
        key = cluster.plan.key
        if not cluster.fresh:
            if not self._planner.store.is_current(key.namespace):
                self._queue.add(key, 0.5)
                return
            cluster.plan = self._planner.plan(key)
        plan = cluster.plan
        if objection := cluster.budget.objection(plan.steps):
            cluster.given_up[MAIN] = objection
            self._close(key)
            return
        result = self._reconciler.act(plan, cluster.given_up)
        cluster.budget.spend(result.outcome.done)
        cluster.done += result.outcome.done
        self._sort_failures(cluster, result)
        self._progress(plan, result.outcome.done)

        owes = result.owes and bool(cluster.retrying or not result.outcome.failures)
        waits = plan.pending.keys() - cluster.given_up.keys() or (self._wait and self._may_get_ready(cluster))
        if MAIN in cluster.given_up or not (owes or waits):
            self._close(key)
            return
        self._planner.store.watch(self._changed)
        self._monitor.note(plan)
        if result.outcome.done:
            self._queue.add(key)
        elif result.again is not None:
            self._queue.add(key, result.again)

    def _diagnosed(self, key: Key, cause: Cause) -> None:
        self._found(key, cause)
        # A crash may be from before this run changed a ConfigMap or Secret, which the next restart will read.
        mended = cause.code is Code.CRASH and any(each.steps for each in self._plan.companions)
        if self._wait and cause.final and not mended:
            for group in cause.groups or (MAIN,):
                self._clusters[key].given_up.setdefault(MAIN if group == HEAD else group, cause.as_problem())
            self._queue.add(key)

    def _faults(self, key: Key) -> list[Problem]:
        if key not in sorted(self._open)[:_MOST_EXAMINED]:
            return []
        try:
            return [each.as_problem() for each in self._collector.examine(key).causes if each.is_fault]
        except Failure:
            return []

    def _may_get_ready(self, cluster: _Cluster) -> bool:
        return any(group.ready < group.wanted and group.name not in cluster.given_up for group in cluster.plan.groups)

    def _sort_failures(self, cluster: _Cluster, result: Round) -> None:
        key, failures = cluster.plan.key, result.outcome.failures
        if not result.owes:
            cluster.retrying = {}
        for lane, failure in failures.items():
            full = isinstance(failure, ApiError) and failure.over_quota
            # Terminating pods still count against a quota, and its status lags behind their end.
            room_soon = full and any(pod.terminating for pod in self._planner.store.live(key).pods)
            passing = _may_pass(failure) or (full and any(step.ends for step in cluster.done))
            if room_soon:
                self._reconciler.pacing(key).spare(lane)
            if room_soon or (passing and self._reconciler.pacing(key).failures(lane) < _ATTEMPTS):
                cluster.retrying[lane] = failure.problems[0]
            else:
                cluster.retrying.pop(lane, None)
                cluster.given_up[lane] = failure.problems[0]

    def _changed(self, _kind: Kind, _key: Key, cluster: Key | None) -> None:
        if cluster in self._open:
            self._queue.add(cluster, _SETTLE_SECONDS)

    def _close(self, key: Key) -> None:
        self._monitor.forget(key)
        with self._lock:
            self._open.discard(key)
            if not self._open:
                self._finished.set()

    def _crashed(self, error: BaseException) -> None:
        self._error = self._error or error
        self._finished.set()

    def _result(self, shown: ClusterPlan) -> ClusterResult:
        cluster = self._clusters.get(shown.key)
        if not cluster:
            return ClusterResult(shown.key, blocks=shown.blocks)
        plan, late = cluster.plan, shown.key in self._open
        problems = [*cluster.given_up.values(), *cluster.retrying.values()]
        if late:
            blocked = {block.problem for block in plan.blocks}
            waiting = list(plan.pending.values()) or [Problem(plan.readiness)]
            problems += [Problem(f"timed out: {each.cause}", each.remedy) for each in waiting if each not in blocked]
            problems += self._faults(shown.key)
        created = sum(step.kind == POD and step.verb is Verb.CREATE for step in cluster.done)
        if plan.driver is Driver.KUBERAY:
            created = sum(not cluster.budget.knew(pod) for pod in self._planner.store.live(shown.key).pods)
        return ClusterResult(
            shown.key,
            created=created,
            handed_over=any(step.kind == RAYCLUSTER and step.verb is not Verb.DELETE for step in cluster.done),
            deleted=len({pod.uid for step in cluster.done for pod in step.ends}),
            blocks=plan.blocks,
            problems=tuple(dict.fromkeys(problems)),
        )


def _may_pass(failure: Failure) -> bool:
    # A new namespace gets its default service account, and a new quota its status, a moment later.
    early = isinstance(failure, ApiError) and (failure.missing_account or "status unknown for quota" in failure.message)
    return early or is_passing(failure)
