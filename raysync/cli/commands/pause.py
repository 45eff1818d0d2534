"""`raysync pause`: keeps sync off a cluster, RayService or RayJob."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name")
@options.any_app
@options.connection
def pause(name: str, app: AppOptions, connection: ConnectionOptions) -> None:
    """Keep sync off a cluster, RayService or RayJob.

    It is neither changed nor healed.
    """
    from raysync.cli import console
    from raysync.operations import pause as operation
    from raysync.report.lines import Line

    named = operation.pause(operation.PauseRequest(connection, app, name))
    console.show([Line(f"{named} is paused: sync neither changes nor heals it.")])
