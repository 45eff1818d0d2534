"""`raysync history`: lists what has happened to an app, or to one of its workloads."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name", required=False)
@options.any_app
@options.output("text", "json")
@options.connection
def history(name: str | None, app: AppOptions, output: str, connection: ConnectionOptions) -> None:
    """List the last commits, interruptions and requests.

    By NAME, only those that concern that cluster, RayService or RayJob. Needs no source, and reads no Secret.
    """
    from raysync.cli import console
    from raysync.operations import history as operation
    from raysync.report.history import history_json, history_lines
    from raysync.report.lines import Line

    result = operation.history(operation.HistoryRequest(connection, app, name))
    console.report(result.warnings)
    if output == "json":
        console.show_json(history_json(result.histories))
    elif result.histories:
        console.show(history_lines(result.histories))
    else:
        console.show([Line(f"Namespace {result.state_namespace} holds no history. Check --app and --state-namespace.")])
