"""The work of `status`."""

import signal
import sys
import threading
import time
from dataclasses import replace

import click

from raysync import json_codec
from raysync.cli import console, inputs
from raysync.document import Json
from raysync.health.model import State, Status
from raysync.problems import Failure
from raysync.report.health_html import status_html
from raysync.report.health_json import status_json
from raysync.report.health_text import status_lines, totals
from raysync.report.lines import Line, Tone, fenced
from raysync.status.query import EVERYWHERE, StatusQuery

# Logs and Ray's nodes change with no event to tell of it.
_REFRESH_SECONDS = 10.0
_CALM_SECONDS = 1.0


def run_status(given: Json) -> int:
    output = given["output"]
    if given["watch"] and output in ("html", "markdown"):
        raise click.UsageError("--watch prints text or JSON.")
    client = inputs.connect(given)
    options = inputs.options(given, client.namespace)
    namespace = EVERYWHERE if given["all_namespaces"] else options.namespace
    query = StatusQuery(client, namespace, options.owner.state_namespace, given["app"], given["name"])
    timeline = given["timeline"] or output == "html"
    status = query.status(timeline)
    if given["watch"]:
        return _watch(query, status, timeline, output, given["check"])
    if output == "json":
        console.show_json(status_json(status))
    elif output == "html":
        sys.stdout.buffer.write(status_html(status).encode())
    elif output == "markdown":
        console.write(f"### raysync status\n\n**{totals(status)}**\n\n{fenced(status_lines(status)[:-1])}\n")
    else:
        console.show(status_lines(status))
    return 1 if given["check"] and not _all_ready(status) else 0


def _all_ready(status: Status) -> bool:
    """With no cluster at all, the namespace is more likely wrong than everything fine."""
    return bool(status.clusters) and all(each.state is State.READY for each in status.clusters)


def _watch(query: StatusQuery, status: Status, timeline: bool, output: str, until_ready: bool) -> int:
    changed, shown, failing = threading.Event(), None, False
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    query.store.watch(lambda *_: changed.set())
    try:
        while True:
            gist = [
                replace(each, causes=tuple(replace(c, evidence=()) for c in each.causes)) for each in status.clusters
            ]
            if (gist, [each.identity for each in status.leases]) != shown:
                shown = gist, [each.identity for each in status.leases]
                _frame(status, output)
            if until_ready and _all_ready(status):
                return 0
            time.sleep(_CALM_SECONDS)
            changed.wait(_REFRESH_SECONDS)
            changed.clear()
            try:
                status = query.status(timeline)
                # Or the error would stay the last word until something changes.
                shown, failing = None if failing else shown, False
            except Failure as failure:
                console.report(failure.problems)
                failing = True
    except KeyboardInterrupt:
        return 1 if until_ready else 0


def _frame(status: Status, output: str) -> None:
    if output == "json":
        sys.stdout.buffer.write(json_codec.encode(status_json(status)) + b"\n")
        sys.stdout.buffer.flush()
        return
    if rich := console.terminal(sys.stdout):
        rich.clear()
    console.show([Line(f"{status.at:%H:%M:%S} UTC", Tone.QUIET), *status_lines(status), Line()])
