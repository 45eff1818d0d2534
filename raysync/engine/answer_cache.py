"""Recent answers of the API server and of Ray. Rounds that ask the same question share one request."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

from raysync.kube.errors import ApiError
from raysync.plan.lookups import Forbidden
from raysync.state.activity import Activity, Answer

T = TypeVar("T")

_FRESH_SECONDS = 15.0
# How many times longer than Ray took to fail it is left alone afterwards.
_REST = 2


class AnswerCache:
    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[float, Future[Any]]] = {}
        self._silent: dict[str, tuple[float, Activity]] = {}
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

    def recent_silence(self, head_uid: str) -> Activity | None:
        """Of Ray's answers only a failure is remembered: what is running can change at any moment."""
        now = time.monotonic()
        with self._lock:
            self._silent = {uid: entry for uid, entry in self._silent.items() if entry[0] > now}
            return self._silent[head_uid][1] if head_uid in self._silent else None

    def noting_silence(self, head_uid: str, ask: Callable[[], Activity]) -> Activity:
        started = time.monotonic()
        activity = ask()
        if activity.answer is Answer.FAILED:
            now = time.monotonic()
            with self._lock:
                self._silent[head_uid] = (now + _REST * (now - started), activity)
        return activity
