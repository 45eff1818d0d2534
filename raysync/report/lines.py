"""Lines of output, each with the meaning from which a terminal takes its colour."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from raysync.text import printable


class Tone(StrEnum):
    PLAIN = ""
    HEADING = "bold"
    GOOD = "green"
    CHANGE = "yellow"
    BAD = "red"
    QUIET = "dim"


class Line(NamedTuple):
    text: str = ""
    tone: Tone = Tone.PLAIN

    def __str__(self) -> str:
        return printable(self.text).replace("\n", " ")


def fenced(lines: Iterable[Line]) -> str:
    """Markdown in which nothing that a user wrote can be taken for markup."""
    body = "\n".join(map(str, lines))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}text\n{body}\n{fence}"
