"""Results go to stdout, and progress to stderr. Colour is for terminals only."""

import os
import sys
import threading
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, TextIO

import click

from raysync import json_codec
from raysync.problems import Failure, Problem
from raysync.report.lines import Line, Tone

if TYPE_CHECKING:
    from rich.console import Console

_lock = threading.Lock()


@cache
def terminal(stream: TextIO) -> "Console | None":
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return None
    from rich.console import Console

    return Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    with _lock:
        if rich := terminal(stream):
            for line in lines:
                rich.print(str(line), style=line.tone)
        else:
            write("".join(f"{line}\n" for line in lines), stream)


def write(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    # A name that the locale cannot spell must not cost the user the output.
    stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
    stream.flush()


def show_json(value: object) -> None:
    sys.stdout.buffer.write(json_codec.encode_indented(value))
    sys.stdout.buffer.flush()


def say(text: str) -> None:
    show([Line(text)], sys.stderr)


def confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        raise Failure("there is no terminal on which to confirm", "Pass --yes.")
    return click.confirm(question, err=True)


def report(problems: Iterable[Problem]) -> None:
    show(
        (Line(f"{each.severity}: {each}", Tone.BAD if each.is_error else Tone.CHANGE) for each in problems), sys.stderr
    )
