"""When one workload is tended again: after a failure, when its pods or writes do not last, and while it waits."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from raysync.backoff import Backoff
from raysync.engine.fights import Fights
from raysync.kube.errors import ApiError
from raysync.plan.steps import Step, Verb
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state.kinds import POD, Kind
from raysync.state.pod import Pod
from raysync.state.record import digest

AFTER_FAILURE = Backoff(first=0.25, longest=60.0)
_AFTER_CHURN = Backoff(first=2.0, longest=60.0)
# For what no watch tells of: the end of Ray's work, admission changing its mind, a CRD being installed.
_POLLING = Backoff(first=2.0, longest=30.0, factor=1.5, jitter=0.1)

_YOUNG_SECONDS = 60.0
_FORGIVEN_AFTER_SECONDS = 600.0
_FREE_STRIKES = 2
_LONG_AGO = float("-inf")


def quota_frees_soon(failure: Failure, pods: Iterable[Pod]) -> bool:
    """Terminating pods still count against a quota, and its status lags behind their end."""
    return isinstance(failure, ApiError) and failure.over_quota and any(pod.terminating for pod in pods)


@dataclass(slots=True)
class _Lane:
    failures: int = 0
    retry_at: float = 0.0
    strikes: int = 0
    last_strike: float = _LONG_AGO
    calm_at: float = 0.0


class Pacing:
    """It lasts as long as one desired spec, so a new commit waits for no pause that the old one earned.

    A lane gets a strike whenever its work does not last: a pod that it has just made ends, raysync itself deletes a
    pod that has just appeared, or the same write is needed twice running.
    """

    def __init__(self) -> None:
        self.fights = Fights()
        # The groups in which rounds ended pods and were then cut short, so that successors may still be due.
        self.emptied_groups: set[str] = set()
        # Since the last round began, a pod was lost or somebody made a request, such as a pause.
        self.has_news = False
        self._lanes: dict[str, _Lane] = {}
        self._created: dict[str, tuple[str, float]] = {}
        self._first_seen: dict[str, float] | None = None
        self._last_writes: dict[tuple[Kind, Key], tuple[str, float]] = {}
        self._polls, self._next_poll = 0, _LONG_AGO
        self._planning_failures = 0
        self._unplanned_since: float | None = None

    def observe(self, pods: Collection[Pod], now: float) -> None:
        known, since = (self._first_seen, now) if self._first_seen is not None else ({}, _LONG_AGO)
        self._first_seen = {pod.uid: known.get(pod.uid, since) for pod in pods}
        self._created = {name: each for name, each in self._created.items() if now - each[1] < _YOUNG_SECONDS}
        ended = self._created.keys() - {pod.name for pod in pods if pod.alive}
        self._strike({self._created.pop(name)[0] for name in ended}, now)

    @property
    def pod_count(self) -> int:
        """How many pods the last round saw."""
        return len(self._first_seen or ())

    def took(self, done: Sequence[Step], failures: Mapping[str, Failure], pods: Collection[Pod], now: float) -> None:
        # Ray's refusals have pauses of their own.
        done = [step for step in done if not step.drain]
        self._last_writes = {key: each for key, each in self._last_writes.items() if now - each[1] < _YOUNG_SECONDS}
        self._strike({step.lane for step in done if self._undoes_or_repeats(step, now)}, now)
        for step in done:
            self._remember(step, now)
        for name in {step.lane for step in done} & self._lanes.keys() - failures.keys():
            self._lanes[name].failures = 0
        for name, failure in failures.items():
            lane = self._lanes.setdefault(name, _Lane())
            lane.failures = min(lane.failures + 1, 3) if quota_frees_soon(failure, pods) else lane.failures + 1
            lane.retry_at = now + AFTER_FAILURE.pause(lane.failures)
        if done:
            self._polls, self._next_poll = 0, _LONG_AGO

    def held(self, now: float) -> dict[str, float]:
        """The seconds for which each lane must still wait."""
        ends = {name: max(lane.retry_at, lane.calm_at) for name, lane in self._lanes.items()}
        return {name: end - now for name, end in ends.items() if end > now}

    def churning(self, lane: str, now: float) -> bool:
        return lane in self._lanes and self._lanes[lane].calm_at > now

    def until_next_poll(self, now: float) -> float:
        """A round that an event brought forward does not lengthen the pause."""
        if now >= self._next_poll:
            self._polls += 1
            self._next_poll = now + _POLLING.pause(self._polls)
        return self._next_poll - now

    def planned(self) -> None:
        self._planning_failures, self._unplanned_since = 0, None

    def seconds_unplanned(self, now: float) -> float:
        """For a round that has to wait before it can plan: how long rounds have been waiting."""
        if self._unplanned_since is None:
            self._unplanned_since = now
        return now - self._unplanned_since

    def planning_failed(self) -> float:
        """The pause before the next attempt."""
        self._planning_failures += 1
        return AFTER_FAILURE.pause(self._planning_failures)

    def _undoes_or_repeats(self, step: Step, now: float) -> bool:
        first_seen = self._first_seen or {}
        if any(pod.alive and now - first_seen.get(pod.uid, _LONG_AGO) < _YOUNG_SECONDS for pod in step.ends):
            return True
        last = self._last_writes.get((step.kind, step.key))
        return last is not None and last[0] == _content(step)

    def _remember(self, step: Step, now: float) -> None:
        for pod in step.ends:
            if pod.alive:
                self._created.pop(pod.name, None)
        if step.kind == POD and step.verb is Verb.CREATE:
            self._created[step.key.name] = (step.lane, now)
        elif step.body:
            self._last_writes[step.kind, step.key] = (_content(step), now)

    def _strike(self, names: Iterable[str], now: float) -> None:
        for name in names:
            lane = self._lanes.setdefault(name, _Lane())
            lane.strikes = lane.strikes + 1 if now - lane.last_strike < _FORGIVEN_AFTER_SECONDS else 1
            lane.last_strike = now
            if lane.strikes > _FREE_STRIKES:
                lane.calm_at = now + _AFTER_CHURN.pause(lane.strikes - _FREE_STRIKES)


def _content(step: Step) -> str:
    body = step.body or {}
    return digest({**body, "metadata": {**body.get("metadata", {}), "resourceVersion": None}})
