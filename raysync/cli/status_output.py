"""Prints a status in the form that `--output` names."""

import sys

from raysync import json_codec
from raysync.cli import console
from raysync.health.model import Status
from raysync.report.health_json import status_json
from raysync.report.health_text import status_lines, totals
from raysync.report.lines import Line, Tone, fenced


def show_status(status: Status, output: str) -> None:
    if output == "json":
        console.show_json(status_json(status))
    elif output == "html":
        from raysync.report.html.pages import status_html

        sys.stdout.buffer.write(status_html(status).encode())
    elif output == "markdown":
        console.write(f"### raysync status\n\n**{totals(status)}**\n\n{fenced(status_lines(status)[:-1])}\n")
    else:
        console.show(status_lines(status))


def show_frame(status: Status, output: str) -> None:
    """One update of `--watch`."""
    if output == "json":
        sys.stdout.buffer.write(json_codec.encode(status_json(status)) + b"\n")
        sys.stdout.buffer.flush()
        return
    if rich := console.terminal(sys.stdout):
        rich.clear()
    console.show([Line(f"{status.at:%H:%M:%S} UTC", Tone.QUIET), *status_lines(status), Line()])
