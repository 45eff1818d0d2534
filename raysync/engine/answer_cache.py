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


class AnswerCache:
    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[float, Future[Any]]] = {}
        self._lock = threading.Lock()

    def shared(self, question: Hashable, ask: Callable[[], T]) -> T:
        """Raises Forbidden if permission was denied, which is remembered like an answer."""
        now = time.monotonic()
        with self._lock:
            # Entries are in the order of their age.
            while self._answers and next(iter(self._answers.values()))[0] < now:
                del self._answers[next(iter(self._answers))]
            first = question not in self._answers
            _, answer = self._answers.setdefault(question, (now + _FRESH_SECONDS, Future()))
        if first:
            try:
                answer.set_result(ask())
            except BaseException as error:
                denied = isinstance(error, ApiError) and error.denied
                if not denied:
                    with self._lock:
                        self._answers.pop(question, None)
                answer.set_exception(Forbidden() if denied else error)
        result: T = answer.result()
        return result

    def forget(self) -> None:
        with self._lock:
            self._answers = {}
