"""Runs a few renders at a time.

A ThreadPoolExecutor works off its whole queue before Python exits, so sync could not stop until every release was done.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def in_parallel(work: Callable[[str], T], keys: Iterable[str], at_once: int) -> dict[str, T]:
    """After an error no more work starts, and the error is raised once the rest has ended."""
    pending = deque(keys)
    results: dict[str, T] = {}
    errors: list[Exception] = []

    def serve() -> None:
        while not errors:
            try:
                key = pending.popleft()
            except IndexError:
                return
            try:
                results[key] = work(key)
            except Exception as error:
                errors.append(error)

    threads = [threading.Thread(target=serve, name="helm", daemon=True) for _ in range(min(at_once, len(pending)))]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            thread.join()
    finally:
        # An interrupt must not leave Helm running, or a copy of the values behind.
        pending.clear()
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]
    return results
