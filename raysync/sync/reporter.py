"""Tells what sync does, in logs, metrics and Events. A state is told when it changes, and an action every time."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec import Struct

from raysync.engine.desired import Reading, WorkKey
from raysync.engine.events import Crashed, Event, Forgotten, PlanningFailed, Repaired, RoundFinished, SourceLoaded
from raysync.engine.handlers import concerns_companions
from raysync.engine.handlers.workload import KEY_KINDS
from raysync.health.model import Cause
from raysync.kube.events import Events
from raysync.plan.lookups import Stale
from raysync.plan.model import ClusterPlan, CompanionPlan, FieldChange, InventoryPlan, WorkloadPlan
from raysync.plan.steps import Step, Verb
from raysync.problems import Failure, Problem, errors_in
from raysync.report.drift_text import describe_undone, fight_problem
from raysync.report.progress import Remark, RemarkKind, describe_actions, remarks_on, remarks_on_workload
from raysync.state.kinds import INVENTORY, RAYCLUSTER, RECORD
from raysync.sync.logs import CommitMarker
from raysync.sync.metrics import Metrics
from raysync.values import replace

log = logging.getLogger(__name__)
_last_read = CommitMarker()
log.addFilter(_last_read)

_RECOVERED = {
    "source": "the source can be read again",
    "lease": "the Lease can be reached again",
    "kubernetes": "Kubernetes can be listed again",
}
# The reason of the Kubernetes Event, and the log level. Any other remark is only logged.
_EVENTS = {
    RemarkKind.BLOCKED: ("Blocked", logging.WARNING),
    RemarkKind.FAILED: ("Failed", logging.ERROR),
    RemarkKind.DEGRADED: ("Degraded", logging.WARNING),
    RemarkKind.WARNING: ("Warning", logging.WARNING),
}


class _State(Struct, frozen=True):
    remarks: frozenset[Remark] = frozenset()
    drifted: bool = False
    blocked: bool = False
    paused: bool = False
    failing: bool = False
    # Of a workload: the operator reports that it has failed.
    degraded: bool = False


class Reporter:
    def __init__(self, dry_run: bool) -> None:
        self.metrics = metrics = Metrics()
        self.events: Events | None = None
        self._dry_run = dry_run
        # Of clusters and workloads.
        self._states: dict[WorkKey, _State] = {}
        self._companions: dict[WorkKey, frozenset[Problem]] = {}
        self._inventory_warnings: dict[WorkKey, frozenset[str]] = {}
        self._troubles: dict[str, frozenset[Problem]] = {}
        # By what they are over.
        self._fights: dict[WorkKey, frozenset[str]] = {}
        self._invalid = 0
        self._lock = threading.Lock()
        metrics.clusters.set_function(lambda: self._of_clusters(lambda state: True))
        metrics.drifted.set_function(lambda: self._of_clusters(lambda state: state.drifted))
        metrics.blocked.set_function(lambda: self._of_clusters(lambda state: state.blocked))
        metrics.paused.set_function(lambda: self._of_clusters(lambda state: state.paused))
        metrics.workloads.set_function(lambda: self._of_workloads(lambda state: True))
        metrics.drifted_workloads.set_function(lambda: self._of_workloads(lambda state: state.drifted))
        metrics.blocked_workloads.set_function(lambda: self._of_workloads(lambda state: state.blocked))
        metrics.paused_workloads.set_function(lambda: self._of_workloads(lambda state: state.paused))
        metrics.failed_workloads.set_function(lambda: self._of_workloads(lambda state: state.degraded))
        metrics.fights.set_function(self._number_of_fights)

    def hear(self, event: Event) -> None:
        if isinstance(event, RoundFinished):
            self._tell_of_drift(event)
        match event:
            case SourceLoaded():
                self.trouble("kubernetes", event.problems)
            case RoundFinished(plan=ClusterPlan() | WorkloadPlan() as plan):
                self._round(plan, event)
            case RoundFinished(plan=CompanionPlan() as plan):
                self._companion_round(plan, event)
            case RoundFinished(plan=InventoryPlan() as plan):
                self._inventory_round(plan, event)
            case Repaired():
                self._repaired(event)
            case PlanningFailed() if concerns_companions(event.key):
                self._companion_problems(event.key, event.failure.problems)
            case PlanningFailed():
                self._planning_failed(event.key, event.failure)
            case Crashed():
                where = _log_fields(event.key) if event.key else {}
                log.error("unexpected error", exc_info=event.error, extra=where)
            case Forgotten():
                self._forget(event.key)

    def polled(self, reading: Reading | None, failure: Failure | None, seconds: float) -> None:
        self.metrics.source.observe(seconds)
        if reading and reading.desired:
            self._read(reading, reading.desired.problems)
        self.trouble("source", failure.problems if failure else ())
        self.metrics.source_errors.set(self._invalid + bool(failure))

    def note_success(self) -> None:
        """Unless something is wrong with the source, a list, a companion, a cluster or a workload."""
        troubled = self._invalid or self._troubles.get("source") or self._troubles.get("kubernetes")
        with self._lock:
            failing = any(state.failing for state in self._states.values())
        if not (troubled or self._companions or failing):
            self.metrics.last_success.set_to_current_time()

    def trouble(self, kind: str, problems: Collection[Problem]) -> None:
        """Called with no problems when that kind of trouble is over."""
        now, before = frozenset(problems), self._troubles.get(kind, frozenset())
        self._troubles[kind] = now
        self.metrics.errors.labels(kind).inc(len(now))
        for problem in now - before:
            log.error("%s", problem)
        if before and not now:
            log.info("%s", _RECOVERED[kind])

    def found(self, key: WorkKey, cause: Cause) -> None:
        if cause.is_fault:
            self._tell(key, str(cause.as_problem()), "Degraded", logging.WARNING)
        else:
            self._tell(key, str(cause.as_problem()))

    def forget_all(self) -> None:
        with self._lock:
            self._states, self._companions, self._fights = {}, {}, {}

    def _round(self, plan: ClusterPlan | WorkloadPlan, event: RoundFinished) -> None:
        key, failures = event.key, self._counted(event.key, event.failures.values())
        self.metrics.reconcile.observe(event.seconds)
        self._acted(key, event.done, () if plan.blocks else plan.changes)
        if isinstance(plan, ClusterPlan):
            remarks, not_live, degraded = remarks_on(plan, failures, drift=self._dry_run), False, False
        else:
            remarks = remarks_on_workload(plan, failures, drift=self._dry_run)
            not_live, degraded = bool(plan.not_live), plan.failure is not None
        with self._lock:
            before = self._states.get(key, _State())
            # A round that only sits out a pause has not shown that the failure is over.
            pausing = event.unfinished and not event.done
            self._states[key] = now = _State(
                remarks=frozenset(remarks) | (before.remarks if pausing else frozenset()),
                drifted=bool(plan.blocks or plan.pending or event.unfinished or event.fights or not_live)
                or (self._dry_run and plan.changed),
                blocked=bool(plan.blocks),
                paused=plan.paused,
                failing=bool(failures) or (event.unfinished and before.failing),
                degraded=degraded,
            )
        if before.paused and not plan.paused:
            self._tell(key, "resumed")
        self._remark(key, remarks, before)
        if before.drifted and not now.drifted and not plan.paused:
            self._tell(key, "in sync")

    def _tell_of_drift(self, event: RoundFinished) -> None:
        now = frozenset(drift.subject for drift in event.fights)
        with self._lock:
            before = self._fights.pop(event.key, frozenset())
            if now:
                self._fights[event.key] = now
        for drift in event.undone:
            self._tell_about(event.key, describe_undone(drift), "DriftUndone")
        for drift in event.fights:
            if drift.subject not in before:
                self._tell_about(event.key, str(fight_problem(drift)), "Fight", logging.WARNING)
        for subject in sorted(before - now):
            self._tell_about(event.key, f"sync no longer waits before it undoes drift in {subject}")

    def _tell_about(self, key: WorkKey, text: str, reason: str | None = None, level: int = logging.INFO) -> None:
        """Companions have no Events."""
        if concerns_companions(key):
            log.log(level, "namespace %s: %s", key.namespace, text)
        else:
            self._tell(key, text, reason, level)

    def _number_of_fights(self) -> int:
        with self._lock:
            return sum(map(len, self._fights.values()))

    def _repaired(self, event: Repaired) -> None:
        key = event.key
        self._acted(key, event.done, ())
        failures = self._counted(key, event.failures.values())
        remarks = [Remark(RemarkKind.FAILED, each.problems[0]) for each in failures]
        with self._lock:
            before = self._states.get(key, _State())
            self._states[key] = replace(before, remarks=before.remarks.union(remarks))
        self._remark(key, remarks, before)

    def _counted(self, key: WorkKey, failures: Iterable[Failure]) -> list[Failure]:
        """A conflict is none: the next round settles it."""
        real = [each for each in failures if not isinstance(each, Stale)]
        self.metrics.errors.labels(_noun(key)).inc(len(real))
        return real

    def _acted(self, key: WorkKey, done: Sequence[Step], changes: Sequence[FieldChange]) -> None:
        # Ray may have refused a drain, so it is not among the accepted writes.
        for step in (each for each in done if not each.drain):
            self.metrics.requests.labels(step.verb, step.kind.name).inc()
        if sentence := describe_actions(done, changes):
            self._tell(key, sentence, "Synced")

    def _remark(self, key: WorkKey, remarks: Iterable[Remark], before: _State) -> None:
        for remark in remarks:
            if remark not in before.remarks:
                self._tell(key, str(remark), *_EVENTS.get(remark.kind, (None, logging.INFO)))

    def _planning_failed(self, key: WorkKey, failure: Failure) -> None:
        self.metrics.errors.labels(_noun(key)).inc()
        with self._lock:
            self._states[key] = _State(drifted=True, failing=True)
        log.error("%s", failure, extra=_log_fields(key))

    def _companion_round(self, plan: CompanionPlan, event: RoundFinished) -> None:
        for step in event.done:
            if step.kind != RECORD:
                log.info("applied the %s %s", step.kind.name, step.key)
        if self._dry_run and plan.steps:
            log.info("drift: the %s %s differs from the source", plan.effect.kind, plan.effect.key)
        failures = [each.problems[0] for each in event.failures.values() if not isinstance(each, Stale)]
        if failures or not event.unfinished:
            self._companion_problems(event.key, [*(block.problem for block in plan.blocks), *failures])

    def _inventory_round(self, plan: InventoryPlan, event: RoundFinished) -> None:
        for step in (each for each in event.done if each.kind != INVENTORY):
            self.metrics.requests.labels(step.verb, step.kind.name).inc()
            log.info("%s the %s %s", "pruned" if step.verb is Verb.DELETE else "restored", step.kind.name, step.key)
        failures = [each.problems[0] for each in event.failures.values() if not isinstance(each, Stale)]
        if not failures and event.unfinished:
            return
        are_errors = plan.is_needed or plan.changed
        self._companion_problems(event.key, failures if are_errors else ())
        warnings = list(map(str, plan.warnings))
        if not are_errors:
            warnings += [f"the inventory is not up to date: {each}" for each in failures]
        for each in plan.objects.values():
            title = f"the {each.effect.kind} {each.effect.key}"
            warnings += [f"{title}: blocked: {block.problem}" for block in each.blocks]
            if each.steps and self._dry_run:
                warnings.append(f"drift: {title} is to {each.effect.action}")
            elif each.note and not each.steps:
                warnings.append(f"{title}: {each.note}")
        with self._lock:
            before = self._inventory_warnings.get(event.key, frozenset())
            self._inventory_warnings[event.key] = frozenset(warnings)
        for text in (each for each in warnings if each not in before):
            log.warning("%s", text)

    def _companion_problems(self, key: WorkKey, problems: Collection[Problem]) -> None:
        self.metrics.errors.labels("kubernetes").inc(len(problems))
        with self._lock:
            before = self._companions.pop(key, frozenset())
            if problems:
                self._companions[key] = frozenset(problems)
        for problem in frozenset(problems) - before:
            log.error("%s", problem)

    def _forget(self, key: WorkKey) -> None:
        with self._lock:
            self._fights.pop(key, None)
            if concerns_companions(key):
                self._companions.pop(key, None)
                self._inventory_warnings.pop(key, None)
            else:
                self._states.pop(key, None)

    def _read(self, reading: Reading, problems: Sequence[Problem]) -> None:
        revision = reading.revision
        _last_read.commit = revision.commit
        self.metrics.revision.info({"commit": revision.commit})
        self._invalid = len(errors_in(problems))
        self.metrics.errors.labels("source").inc(self._invalid)
        log.info("read the source%s", f' at {revision.commit[:7]} "{revision.subject}"' if revision.commit else "")
        for problem in problems:
            log.log(logging.ERROR if problem.is_error else logging.WARNING, "%s", problem)
        if self._invalid:
            log.warning("until the source is valid, what it does not define stays as recorded, and nothing is pruned")

    def _tell(self, key: WorkKey, text: str, reason: str | None = None, level: int = logging.INFO) -> None:
        """With a `reason` it is also recorded as a Kubernetes Event."""
        log.log(level, "%s", text, extra=_log_fields(key))
        if reason and self.events:
            kind = KEY_KINDS.get(key.kind, RAYCLUSTER.name)
            self.events.record(
                key.place, reason, text, warning=level > logging.INFO, kind=kind, commit=_last_read.commit
            )

    def _of_clusters(self, has_trait: Callable[[_State], bool]) -> int:
        with self._lock:
            return sum(has_trait(state) for key, state in self._states.items() if key.kind not in KEY_KINDS)

    def _of_workloads(self, has_trait: Callable[[_State], bool]) -> int:
        with self._lock:
            return sum(has_trait(state) for key, state in self._states.items() if key.kind in KEY_KINDS)


def _noun(key: WorkKey) -> str:
    return "workload" if key.kind in KEY_KINDS else "cluster"


def _log_fields(key: WorkKey) -> dict[str, str]:
    kind = KEY_KINDS.get(key.kind)
    return {"workload": f"{kind} {key.place}"} if kind else {"cluster": str(key.place)}
