"""Tells what sync does, in logs, metrics and Events. A state is told when it changes, and an action every time."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from raysync.health.model import Cause
from raysync.kube.events import Events
from raysync.plan.diff import describe
from raysync.plan.model import ClusterPlan
from raysync.plan.steps import Step
from raysync.problems import Failure, Problem, errors_in
from raysync.report.progress import describe_steps
from raysync.spec.model import Key
from raysync.sync.metrics import Metrics
from raysync.sync.source_poller import Reading
from raysync.text import count, group_title, some

log = logging.getLogger(__name__)

_RECOVERED = {
    "source": "the source can be read again",
    "lease": "the Lease can be reached again",
    "kubernetes": "Kubernetes can be listed again",
}


@dataclass(frozen=True, slots=True)
class _State:
    remarks: frozenset[str] = frozenset()
    drifted: bool = False
    blocked: bool = False
    paused: bool = False
    failing: bool = False


class Reporter:
    def __init__(self, dry_run: bool) -> None:
        self.metrics = metrics = Metrics()
        self.events: Events | None = None
        self._dry_run = dry_run
        self._states: dict[Key, _State] = {}
        self._said: dict[str, frozenset[str]] = {}
        self._invalid = 0
        self._lock = threading.Lock()
        metrics.clusters.set_function(lambda: len(self._states))
        metrics.drifted.set_function(lambda: self._number("drifted"))
        metrics.blocked.set_function(lambda: self._number("blocked"))
        metrics.paused.set_function(lambda: self._number("paused"))

    def polled(self, reading: Reading | None, failure: Failure | None, seconds: float) -> None:
        self.metrics.source.observe(seconds)
        if reading and reading.desired:
            self._read(reading, reading.desired.problems)
        self.trouble("source", failure.problems if failure else ())
        self.metrics.source_errors.set(self._invalid + bool(failure))

    def note_success(self) -> None:
        """Unless something is wrong with the source, a list or a cluster."""
        if not (self._invalid or self._number("failing") or self._said.get("source") or self._said.get("kubernetes")):
            self.metrics.last_success.set_to_current_time()

    def trouble(self, kind: str, problems: Collection[Problem]) -> None:
        """Called with no problems when that kind of trouble is over."""
        texts, before = frozenset(map(str, problems)), self._said.get(kind, frozenset())
        self._said[kind] = texts
        self.metrics.errors.labels(kind).inc(len(texts))
        for text in texts - before:
            log.error("%s", text)
        if before and not texts:
            log.info("%s", _RECOVERED[kind])

    def round(self, plan: ClusterPlan, done: Sequence[Step], failures: Mapping[str, Failure], owes: bool) -> None:
        key = plan.key
        if done:
            self.acted(key, done, [describe(change) for change in plan.changes] if not plan.blocks else [])
        self.metrics.errors.labels("cluster").inc(len(failures))
        remarks = {f"blocked: {block.problem}": "Blocked" for block in plan.blocks}
        remarks |= {f"failed, and will be retried: {failure}": "Failed" for failure in failures.values()}
        remarks |= {str(problem): "Warning" for problem in plan.warnings}
        remarks |= dict.fromkeys([*plan.notes, *(problem.cause for problem in plan.pending.values())], "")
        remarks |= {"paused": ""} if plan.paused else {}
        remarks |= {f"drift: {_drift(plan)}": ""} if self._dry_run and plan.changed else {}
        with self._lock:
            before = self._states.get(key, _State())
            failing = bool(failures) or (owes and before.failing)
            drifted = bool(plan.blocks or plan.pending or owes) or (self._dry_run and plan.changed)
            known = frozenset(remarks) | (before.remarks if owes and not done else frozenset())
            self._states[key] = _State(known, drifted, bool(plan.blocks), plan.paused, failing)
        if before.paused and not plan.paused:
            self._tell(key, "", "resumed")
        for text, reason in remarks.items():
            if text not in before.remarks:
                self._tell(key, reason, text, logging.ERROR if reason == "Failed" else logging.WARNING)
        if before.drifted and not drifted and not plan.paused:
            self._tell(key, "", "in sync")

    def acted(self, key: Key, done: Sequence[Step], changes: list[str]) -> None:
        for step in done:
            self.metrics.requests.labels(step.verb, step.kind.name).inc()
        if phrases := describe_steps(done):
            self._tell(key, "Synced", "; ".join(phrases) + (f" (for {some(changes)})" if changes else ""), logging.INFO)

    def found(self, key: Key, cause: Cause) -> None:
        self._tell(key, "Degraded" if cause.is_fault else "", str(cause.as_problem()), logging.WARNING)

    def failed(self, key: Key, failure: Failure) -> None:
        self.metrics.errors.labels("cluster").inc()
        with self._lock:
            self._states[key] = _State(drifted=True, failing=True)
        log.error("%s", failure, extra={"cluster": str(key)})

    def keep_only(self, keys: Collection[Key]) -> None:
        with self._lock:
            self._states = {key: state for key, state in self._states.items() if key in keys}

    def _read(self, reading: Reading, problems: Sequence[Problem]) -> None:
        revision = reading.revision
        self.metrics.revision.info({"commit": revision.commit})
        self._invalid = len(errors_in(problems))
        self.metrics.errors.labels("source").inc(self._invalid)
        log.info("read the source%s", f' at {revision.commit[:7]} "{revision.subject}"' if revision.commit else "")
        for problem in problems:
            log.log(logging.ERROR if problem.is_error else logging.WARNING, "%s", problem)
        if self._invalid:
            log.warning("until the source is valid, what it does not define stays as recorded, and nothing is pruned")

    def _tell(self, key: Key, reason: str, text: str, level: int = logging.INFO) -> None:
        """Without a `reason` it is only logged."""
        log.log(level if reason else logging.INFO, "%s", text, extra={"cluster": str(key)})
        if reason and self.events:
            self.events.record(key, reason, text, warning=level > logging.INFO)

    def _number(self, trait: str) -> int:
        with self._lock:
            return sum(getattr(state, trait) for state in self._states.values())


def _drift(plan: ClusterPlan) -> str:
    parts = [describe(change) for change in plan.changes]
    parts += [f"{each.kind} {each.key.name} to {each.action}" for each in plan.objects]
    for group in plan.groups:
        numbers = {"create": group.create, "replace": len(group.replace), "delete": len(group.delete)}
        parts += [f"{count(n, 'pod')} of {group_title(group.name)} to {verb}" for verb, n in numbers.items() if n]
    return some(parts, 10) or f"to {plan.action}"
