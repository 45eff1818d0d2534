"""Spares a process that reads one commit after another the work on whatever has not changed."""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Reusable(Generic[T]):
    """Results by key, for one thread. It keeps only those that the last pass used, so it never outgrows the source."""

    def __init__(self) -> None:
        self._earlier: dict[Hashable, T] = {}
        self._used: dict[Hashable, T] = {}

    def get(self, key: Hashable) -> T | None:
        if key in self._earlier:
            self._used[key] = self._earlier[key]
        return self._used.get(key)

    def put(self, key: Hashable, result: T) -> None:
        self._used[key] = result

    def end_pass(self) -> None:
        self._earlier, self._used = self._used, {}
