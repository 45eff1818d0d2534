"""Back-off for one cluster's lanes: after failed requests, and when pods die as soon as they are made."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from raysync.plan.steps import Step, Verb
from raysync.state.kinds import POD
from raysync.state.pod import Pod

LONGEST_SECONDS = 60.0
_YOUNG_SECONDS = 60.0
_FORGIVEN_AFTER_SECONDS = 600.0
_FREE_DEATHS = 2


def backoff(failures: int, first: float = 0.25) -> float:
    return min(LONGEST_SECONDS, first * 2.0 ** min(failures - 1, 20)) * random.uniform(0.5, 1.0)


@dataclass(slots=True)
class _Lane:
    failures: int = 0
    deaths: int = 0
    last_death: float = 0.0
    until: float = 0.0


class Pacing:
    def __init__(self) -> None:
        self._lanes: dict[str, _Lane] = {}
        self._young: dict[str, tuple[str, float]] = {}

    def held(self, pods: Iterable[Pod], now: float) -> dict[str, float]:
        """The seconds for which each lane must still wait."""
        self._young = {name: each for name, each in self._young.items() if now - each[1] < _YOUNG_SECONDS}
        dead = self._young.keys() - {pod.name for pod in pods if pod.alive}
        for name in {self._young.pop(pod)[0] for pod in dead}:
            lane = self._lanes.setdefault(name, _Lane())
            lane.deaths = lane.deaths + 1 if now - lane.last_death < _FORGIVEN_AFTER_SECONDS else 1
            lane.last_death = now
            if lane.deaths > _FREE_DEATHS:
                lane.until = now + backoff(lane.deaths - _FREE_DEATHS, first=2.0)
        return {name: lane.until - now for name, lane in self._lanes.items() if lane.until > now}

    def took(self, steps: Iterable[Step], failed: Iterable[str], now: float) -> None:
        failed = set(failed)
        for step in steps:
            for pod in step.ends:
                self._young.pop(pod.name, None)
            if step.kind == POD and step.verb is Verb.CREATE:
                self._young[step.key.name] = (step.lane, now)
            if step.lane in self._lanes and step.lane not in failed:
                self._lanes[step.lane].failures = 0
        for name in failed:
            lane = self._lanes.setdefault(name, _Lane())
            lane.failures += 1
            lane.until = now + backoff(lane.failures)

    def failures(self, lane: str) -> int:
        return self._lanes[lane].failures if lane in self._lanes else 0

    def spare(self, lane: str) -> None:
        """For a failure that is bound to pass, and is worth retrying often."""
        self._lanes[lane].failures = min(self._lanes[lane].failures, 2)
