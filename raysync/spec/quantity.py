"""Kubernetes quantities, read exactly and spelt one way for each value."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_SUFFIXES: dict[str, Fraction] = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}
# Lengths are bounded so that `1e999999999` is refused instead of computed.
QUANTITY = re.compile(
    r"([+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))(?:([eE][+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?", re.A
)
_NANO = 10**9


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Fraction | None:
    """The value of a quantity, or None if the text is not one."""
    match = QUANTITY.fullmatch(text)
    if not match:
        return None
    value = Fraction(match[1] + (match[2] or "")) * _SUFFIXES[match[3] or ""]
    return value if abs(value) < 2**63 else None


def format_quantity(value: Fraction | int) -> str:
    """The spelling with the smallest whole number. Like Kubernetes, it rounds up to a billionth."""
    if not value:
        return "0"
    size = Fraction(math.ceil(abs(Fraction(value)) * _NANO), _NANO)
    number, suffix = min((size / unit, suffix) for suffix, unit in _SUFFIXES.items() if size % unit == 0)
    return f"{'-' if value < 0 else ''}{number}{suffix}"


@lru_cache(maxsize=4096)
def canonical_quantity(text: str) -> str | None:
    value = parse_quantity(text)
    return None if value is None else format_quantity(value)
