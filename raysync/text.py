"""Small helpers for text that people read."""

import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DURATION_PART = r"([0-9]{1,6}(?:\.[0-9]{1,6})?)(ms|s|m|h|d)"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def printable(text: str) -> str:
    """Text from Git, logs or a server, without anything that could steer a terminal."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def one_line(text: str, limit: int = 0) -> str:
    line = " ".join(printable(text).split())
    return line[: limit - 3] + "..." if limit and len(line) > limit else line


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def some(items: list[str], limit: int = 3) -> str:
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def group_title(name: str) -> str:
    return "the head" if name == "headgroup" else f"group {name}"


def size(number_of_bytes: int) -> str:
    for unit, factor in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if number_of_bytes >= factor:
            return f"{number_of_bytes / factor:.0f} {unit}"
    return count(number_of_bytes, "byte")


def seconds_in(text: str) -> float | None:
    """Of a duration such as 15s, 30m or 1h30m. None if it is not one."""
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        return None
    return float(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_DURATION_PART, text)))


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
