"""How often an open page may cost requests. The watches, not these requests, show a change in Kubernetes."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

# What was denied is asked again only to notice that the permission has been given.
DENIED_SECONDS = 300.0
# The rest after a visit: so many times as long as it took, and at least these seconds.
_REST, _SHORTEST_REST = 20, 5.0
_REST_IF_CHANGED, _SHORTEST_REST_IF_CHANGED = 10, 2.0
_LONGEST_REST = 120.0
_TIMELINE_SECONDS = 120.0


@dataclass(slots=True)
class Pace:
    """When a member whose page is open is next visited. Times are on the monotonic clock."""

    ended_at: float = float("-inf")
    took: float = 0.0
    timeline_at: float = float("-inf")
    # In Kubernetes, since the last visit began.
    has_changed: bool = False

    @property
    def due_at(self) -> float:
        if self.has_changed:
            rest = max(_SHORTEST_REST_IF_CHANGED, _REST_IF_CHANGED * self.took)
        else:
            rest = max(_SHORTEST_REST, _REST * self.took)
        return self.ended_at + min(rest, _LONGEST_REST)

    def begin(self, now: float) -> bool:
        """Whether this visit draws the timeline again, which takes all of the pods and Events."""
        draws_timeline = self.has_changed or now - self.timeline_at >= _TIMELINE_SECONDS
        self.has_changed = False
        if draws_timeline:
            # Until it has been drawn, so that a visit that fails is made up for by the next.
            self.timeline_at = float("-inf")
        return draws_timeline

    def end(self, began: float, now: float) -> None:
        self.ended_at, self.took = now, now - began


class KeptAnswers(Generic[T]):
    """Answers that are too costly, or too pointless, to ask for at every visit."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[float, T]] = {}
        self._lock = threading.Lock()

    def get(self, question: Hashable) -> T | None:
        until, answer = self._answers.get(question, (0.0, None))
        return answer if time.monotonic() < until else None

    def keep(self, question: Hashable, answer: T, seconds: float) -> None:
        now = time.monotonic()
        with self._lock:
            current = {key: kept for key, kept in self._answers.items() if now < kept[0]}
            self._answers = current | {question: (now + seconds, answer)}
