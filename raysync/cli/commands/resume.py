"""`raysync resume`: lets sync tend again what was paused."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name")
@options.any_app
@options.connection
def resume(name: str, app: AppOptions, connection: ConnectionOptions) -> None:
    """Let sync tend again what was paused."""
    from raysync.cli import console
    from raysync.operations import resume as operation
    from raysync.report.lines import Line, Tone

    result = operation.resume(operation.ResumeRequest(connection, app, name))
    console.show([Line(f"{result.named} is resumed." if result.was_paused else f"{result.named} was not paused.")])
    if result.approved_change is not None:
        console.show([Line(f"Sync has approval to {result.approved_change}.", Tone.CHANGE)])
