"""The policy of `apply`: tend what the plan showed until it has settled, and give up on what keeps failing."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from raysync.apply.workloads import is_waited_for, unshown_work
from raysync.engine.companion_gate import COMPANION_ATTEMPTS
from raysync.engine.desired import WorkKey
from raysync.engine.events import Crashed, Event, PlanningFailed, RoundFinished
from raysync.engine.informers import Informers
from raysync.engine.pacing import quota_frees_soon
from raysync.engine.writer import may_pass
from raysync.health.model import Cause, Code
from raysync.kube.errors import ApiError
from raysync.plan.budget import DeletionBudget
from raysync.plan.model import ClusterPlan, CompanionPlan, InventoryPlan, ItemPlan, WorkloadPlan
from raysync.plan.shown import ShownPlan
from raysync.plan.steps import MAIN, Step
from raysync.problems import Failure, Problem
from raysync.spec.model import HEAD

_CLUSTER_ATTEMPTS = 6


@dataclass(slots=True)
class Progress:
    """How far the run has come with one cluster, workload or companion. The problems are by lane."""

    plan: ItemPlan
    # Only a cluster has one, since nothing else deletes pods.
    budget: DeletionBudget | None
    rounds: int = 0
    just_drained: bool = False
    just_wrote: bool = False
    done: list[Step] = field(default_factory=list)
    given_up: dict[str, Problem] = field(default_factory=dict)
    retrying: dict[str, Problem] = field(default_factory=dict)
    failures: Counter[str] = field(default_factory=Counter)


class ApplyPolicy:
    round_seconds: float | None = None

    def __init__(
        self,
        shown: Mapping[WorkKey, ItemPlan],
        informers: Informers,
        wait: bool,
        agreed: ShownPlan | None,
        listener: Callable[[Event], None],
    ) -> None:
        """With `wait`, a cluster has settled only when its pods are ready. `agreed` is what a person said yes to."""
        self._informers, self._wait, self._listener = informers, wait, listener
        self._shown, self._agreed = shown, agreed
        self._writes_companions = any(isinstance(plan, CompanionPlan) and plan.steps for plan in shown.values())
        self.progress = {
            key: Progress(plan, self._budget(plan)) for key, plan in shown.items() if self._needs_a_round(plan)
        }
        self.open = set(self.progress)
        self.error: Exception | None = None
        self.finished = threading.Event()
        self._lock = threading.Lock()
        if not self.open:
            self.finished.set()

    def tends(self, key: WorkKey) -> bool:
        return key in self.open

    def forbidden_lanes(self, key: WorkKey, plan: ItemPlan) -> Collection[str]:
        progress = self.progress[key]
        if progress.budget and (objection := progress.budget.objection(plan.steps)):
            progress.given_up[MAIN] = objection
        shown = self._shown[key]
        if isinstance(plan, WorkloadPlan) and isinstance(shown, WorkloadPlan) and (more := unshown_work(shown, plan)):
            progress.given_up[MAIN] = more
        # Once its first write is accepted, a change has begun and is finished whatever starts meanwhile.
        if (
            self._agreed
            and isinstance(plan, ClusterPlan | WorkloadPlan)
            and not progress.done
            and (stale := self._agreed.objection(plan))
        ):
            progress.given_up.setdefault(MAIN, stale)
        return set(progress.given_up)

    def hear(self, event: Event) -> None:
        match event:
            case RoundFinished():
                self._after_round(self.progress[event.key], event)
            case PlanningFailed():
                self._note_failure(event.key, MAIN, event.failure)
                if MAIN in self.progress[event.key].given_up:
                    self._close(event.key)
            case Crashed():
                self.error = self.error or event.error
                self.finished.set()
        self._listener(event)
        # Only now, or the run could end before its last round has been told.
        if not self.open:
            self.finished.set()

    def diagnosed(self, key: WorkKey, cause: Cause) -> None:
        """Stops waiting for the groups, or the workload, that will never become ready."""
        # A crash may be from before this run changed a ConfigMap or Secret, which the next restart will read.
        mended = cause.code is Code.CRASH and self._writes_companions
        plan = self.progress[key].plan
        # While a workload's change is pending, the clusters are still those of what it replaces.
        is_outdated = isinstance(plan, WorkloadPlan) and bool(plan.pending) and cause.code is not Code.NO_OPERATOR
        if self._wait and cause.final and not mended and not is_outdated:
            for group in cause.groups or (MAIN,):
                self.progress[key].given_up.setdefault(MAIN if group == HEAD else group, cause.as_problem())

    def _needs_a_round(self, plan: ItemPlan) -> bool:
        if isinstance(plan, CompanionPlan | InventoryPlan):
            return True
        if isinstance(plan, WorkloadPlan):
            return bool(plan.steps) or is_waited_for(plan, wait=self._wait)
        is_unfinished = plan.pending or plan.awaited_config or (self._wait and not plan.ready)
        return bool((plan.steps and not plan.routine) or is_unfinished)

    def _budget(self, plan: ItemPlan) -> DeletionBudget | None:
        if not isinstance(plan, ClusterPlan):
            return None
        return DeletionBudget(plan.bounds, {pod.uid for pod in self._informers.observe(plan.key).pods})

    def _after_round(self, progress: Progress, event: RoundFinished) -> None:
        progress.plan, progress.rounds = event.plan, progress.rounds + 1
        progress.done += event.done
        progress.just_wrote = bool(event.done)
        progress.just_drained = any(step.drain for step in event.done)
        if progress.budget:
            progress.budget.spend(event.done)
        if not event.unfinished:
            progress.retrying = {}
            progress.failures.clear()
        for lane in {step.lane for step in event.done} - event.failures.keys():
            del progress.failures[lane]
        for lane, failure in event.failures.items():
            self._note_failure(event.key, lane, failure)
        will_retry = event.unfinished and bool(progress.retrying or not event.failures)
        if MAIN in progress.given_up or not (will_retry or self._waits(progress)):
            self._close(event.key)

    def _waits(self, progress: Progress) -> bool:
        plan, given_up = progress.plan, progress.given_up
        if isinstance(plan, CompanionPlan | InventoryPlan):
            return bool(plan.blocks) and all(block.waits for block in plan.blocks)
        if isinstance(plan, WorkloadPlan):
            # What there is to wait for shows only in a plan that is made after the write.
            return is_waited_for(plan, wait=self._wait) or (self._wait and progress.just_wrote)
        if plan.awaited_config:
            return all(self._may_be_written(WorkKey(kind, *place)) for kind, place in plan.awaited_config)
        may_get_ready = any(group.ready < group.wanted and group.name not in given_up for group in plan.groups)
        return bool(plan.pending.keys() - given_up.keys()) or (self._wait and (may_get_ready or bool(plan.remains)))

    def _may_be_written(self, companion: WorkKey) -> bool:
        progress = self.progress[companion]
        return not progress.given_up and all(block.waits for block in progress.plan.blocks)

    def _note_failure(self, key: WorkKey, lane: str, failure: Failure) -> None:
        progress = self.progress[key]
        progress.failures[lane] += 1
        if progress.budget and quota_frees_soon(failure, self._informers.observe(key.place).pods):
            progress.failures[lane] = 0
        # A quota's status lags behind the pods that this run has deleted.
        lagging = isinstance(failure, ApiError) and failure.over_quota and any(step.ends for step in progress.done)
        is_companion = isinstance(progress.plan, CompanionPlan | InventoryPlan)
        attempts = COMPANION_ATTEMPTS if is_companion else _CLUSTER_ATTEMPTS
        if not progress.failures[lane] or ((may_pass(failure) or lagging) and progress.failures[lane] < attempts):
            progress.retrying[lane] = failure.problems[0]
        else:
            progress.retrying.pop(lane, None)
            progress.given_up[lane] = failure.problems[0]

    def _close(self, key: WorkKey) -> None:
        with self._lock:
            self.open.discard(key)
