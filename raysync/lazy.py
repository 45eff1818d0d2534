"""A cached property with no lock.

Python 3.11's `functools.cached_property` holds one lock for all instances of a class. A property that asks a server
would then make every other cluster wait for the answer.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, _owner: object = None) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
