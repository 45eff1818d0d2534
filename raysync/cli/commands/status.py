"""`raysync status`: shows the health of each cluster, RayService and RayJob."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions

if TYPE_CHECKING:
    from raysync.operations.status import StatusRequest


@click.command(cls=Command)
@click.argument("name", required=False)
@options.any_app
@options.all_namespaces
@options.flag("--timeline", help="Draw where the start-up time went.")
@options.flag("--check", help="Exit with 1 unless all are up or have succeeded. With --watch, exit once they are.")
@options.flag("--strict", help="With --check, also fail on a stuck commit, an unreachable source or a stopped sync.")
@options.flag("-w", "--watch", help="Print again whenever something changes.")
@options.output("text", "json", "markdown", "html")
@options.connection
def status(
    name: str | None,
    app: AppOptions,
    all_namespaces: bool,
    timeline: bool,
    check: bool,
    strict: bool,
    watch: bool,
    output: str,
    connection: ConnectionOptions,
) -> int:
    """Show each cluster, service and job, and why it is not up.

    Needs no source. By NAME, or KIND/NAME, it also examines a RayCluster, RayService or RayJob that raysync does not
    own.
    """
    from raysync.cli.status_output import show_status
    from raysync.operations import status as operation

    if watch and output in ("html", "markdown"):
        raise click.UsageError("--watch prints text or JSON.")
    if strict and not check:
        raise click.UsageError("--strict needs --check.")
    request = operation.StatusRequest(connection, app, name, all_namespaces, timeline=timeline or output == "html")
    if watch:
        return _watch(request, output, until_ready=check, strict=strict)
    found = operation.status(request)
    show_status(found, output)
    return 1 if check and not operation.passes_check(found, strict=strict) else 0


def _watch(request: "StatusRequest", output: str, until_ready: bool, strict: bool) -> int:
    from raysync.cli import console, signals
    from raysync.cli.status_output import show_frame
    from raysync.operations.status import passes_check, watch_status

    updates = watch_status(request, on_failure=lambda failure: console.report(failure.problems))
    signals.interrupt_on_sigint()
    with suppress(KeyboardInterrupt):
        for update in updates:
            show_frame(update, output)
            if until_ready and passes_check(update, strict=strict):
                return 0
    return 1 if until_ready else 0
