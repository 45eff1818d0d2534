"""`raysync pause`: keeps sync off a cluster, RayService or RayJob."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name")
@options.lasting("How long until it is resumed by itself.  [default: until `raysync resume`]")
@options.option("--reason", default="", help="Why, for whoever finds it paused.")
@options.any_app
@options.connection
def pause(name: str, seconds: float | None, reason: str, app: AppOptions, connection: ConnectionOptions) -> None:
    """Keep sync off a cluster, RayService or RayJob.

    It is neither changed nor healed.
    """
    from raysync.cli import console
    from raysync.operations import pause as operation
    from raysync.plan.requests.describing import what_is_asked
    from raysync.report.lines import Line

    done = operation.pause(operation.PauseRequest(connection, app, name, seconds, reason))
    console.report(done.warnings)
    console.show([Line(f"{done.named} is paused: sync neither changes nor heals it.")])
    if done.pause.until or done.pause.reason:
        console.show([Line(f"It is {what_is_asked(done.pause)}")])
