"""Asks Ray on threads of its own, so that a dashboard that hangs holds up no round.

A round that needs an answer is abandoned with AnswerPending, and runs again when the answer is there.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from raysync.engine.desired import WorkKey
from raysync.engine.queue import Clock, WorkQueue

T = TypeVar("T")

# If a round comes later than this after its last answer, all its questions are asked again.
FRESH_SECONDS = 5.0


class AnswerPending(Exception):
    """Ray has been asked, and has yet to answer."""


@dataclass(slots=True)
class _Question:
    ask: Callable[[], Any]
    answered_at: float | None = None
    answer: Any = None
    error: Exception | None = None


class RayQuestions:
    def __init__(self, answered: Callable[[WorkKey], None], at_once: int, clock: Clock = time.monotonic) -> None:
        self._answered, self._clock = answered, clock
        self.queue: WorkQueue[WorkKey] = WorkQueue(self._ask, at_once, clock)
        self._questions: dict[WorkKey, dict[Hashable, _Question]] = {}
        self._lock = threading.Lock()

    def answer(self, key: WorkKey, topic: Hashable, ask: Callable[[], T]) -> T:
        """Raises AnswerPending, or whatever `ask` raised."""
        with self._lock:
            questions = self._questions.setdefault(key, {})
            if self._are_old(questions.values()):
                questions.clear()
            if not (question := questions.get(topic)):
                questions[topic] = question = _Question(ask)
                self.queue.add(key)
        if question.answered_at is None:
            raise AnswerPending
        if question.error:
            raise question.error
        answer: T = question.answer
        return answer

    def forget(self, key: WorkKey) -> None:
        """An answer serves one plan. Whatever that plan does may change it."""
        with self._lock:
            self._questions.pop(key, None)

    def _are_old(self, of_one_plan: Iterable[_Question]) -> bool:
        times = [each.answered_at for each in of_one_plan]
        ages = [self._clock() - each for each in times if each is not None]
        return bool(ages) and len(ages) == len(times) and min(ages) > FRESH_SECONDS

    def _ask(self, key: WorkKey, _urgent: bool) -> None:
        with self._lock:
            unanswered = [each for each in self._questions.get(key, {}).values() if each.answered_at is None]
        for question in unanswered:
            try:
                question.answer = question.ask()
            except Exception as error:
                question.error = error
            question.answered_at = self._clock()
        self._answered(key)
