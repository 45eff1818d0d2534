"""Bounds what small files can grow into, over a whole source."""

from typing import Any

from raysync import limits
from raysync.problems import Failure


class Budget:
    def __init__(self) -> None:
        self._left = limits.SOURCE_VALUES

    @property
    def spent(self) -> int:
        return limits.SOURCE_VALUES - self._left

    def spend(self, values: int, file: str) -> None:
        self._left -= values
        if self._left < 0:
            cause = f"{file}: aliases and Helm releases expand the source by more than {limits.SOURCE_VALUES:,} values"
            raise Failure(cause, "Use fewer of them, or narrow the source with --path.")


def size(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + sum(size(key) + size(item) for key, item in value.items())
    if isinstance(value, list):
        return 1 + sum(map(size, value))
    return 1 + (len(value) // limits.ALIAS_TEXT_UNIT if isinstance(value, str) else 0)
