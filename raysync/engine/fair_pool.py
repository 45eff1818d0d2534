"""The threads that send writes. Callers take turns, one request each, so that a large change delays no small one."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

Task = Callable[[], None]


@dataclass(eq=False)
class _Batch:
    waiting: deque[Task]
    unfinished: int
    error: BaseException | None = None
    finished: threading.Event = field(default_factory=threading.Event)


class FairPool:
    def __init__(self, threads: int) -> None:
        self._most_threads, self._threads = threads, 0
        self._urgent: deque[_Batch] = deque()
        self._ordinary: deque[_Batch] = deque()
        self._unfinished = 0
        self._closed = False
        self._changed = threading.Condition()

    def run(self, tasks: Iterable[Task], *, urgent: bool = False) -> None:
        """Returns when all have run, and raises the first error. Urgent tasks start before any other."""
        waiting = deque(tasks)
        if not waiting:
            return
        batch = _Batch(waiting, len(waiting))
        with self._changed:
            (self._urgent if urgent else self._ordinary).append(batch)
            self._unfinished += batch.unfinished
            while self._threads < min(self._most_threads, self._unfinished):
                self._threads += 1
                threading.Thread(target=self._work, daemon=True, name="write").start()
            self._changed.notify(batch.unfinished)
        batch.finished.wait()
        if batch.error:
            raise batch.error

    def close(self) -> None:
        """The threads end once no task is left."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        while taken := self._next():
            batch, task = taken
            try:
                task()
            except BaseException as error:
                batch.error = batch.error or error
            with self._changed:
                self._unfinished -= 1
                batch.unfinished -= 1
                if not batch.unfinished:
                    batch.finished.set()

    def _next(self) -> tuple[_Batch, Task] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._urgent or self._ordinary or self._closed)
            turns = self._urgent or self._ordinary
            if not turns:
                self._threads -= 1
                return None
            batch = turns.popleft()
            task = batch.waiting.popleft()
            if batch.waiting:
                turns.append(batch)
            return batch, task
