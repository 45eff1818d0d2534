"""Recent answers of the API server. Rounds that ask the same question share one request."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

from raysync.kube.errors import ApiError
from raysync.plan.lookups import Forbidden

T = TypeVar("T")

_FRESH_SECONDS = 15.0
# An answer lasts this many times as long as it took. A plan that waits for several slow ones, and then for Ray, would
# otherwise find the first out of date whenever it has the last.
_SLOW_ANSWER_FACTOR = 10


class AnswerCache:
    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[float, Future[Any]]] = {}
        self._lock = threading.Lock()

    def shared(self, question: Hashable, ask: Callable[[], T]) -> T:
        """Raises Forbidden if permission was denied, which is remembered like an answer."""
        now = time.monotonic()
        with self._lock:
            # Entries are in the order of their age, but a slow answer outlasts some that follow it.
            while self._answers and next(iter(self._answers.values()))[0] < now:
                del self._answers[next(iter(self._answers))]
            if question in self._answers and self._answers[question][0] < now:
                del self._answers[question]
            first = question not in self._answers
            _, answer = self._answers.setdefault(question, (now + _FRESH_SECONDS, Future()))
        if first:
            try:
                answer.set_result(ask())
                self._keep(question, answer, now + _SLOW_ANSWER_FACTOR * (time.monotonic() - now))
            except BaseException as error:
                denied = isinstance(error, ApiError) and error.denied
                if not denied:
                    with self._lock:
                        self._answers.pop(question, None)
                answer.set_exception(Forbidden() if denied else error)
        result: T = answer.result()
        return result

    def _keep(self, question: Hashable, answer: Future[Any], until: float) -> None:
        with self._lock:
            if (entry := self._answers.get(question)) and entry[1] is answer:
                self._answers[question] = (max(entry[0], until), answer)

    def forget(self) -> None:
        with self._lock:
            self._answers = {}
