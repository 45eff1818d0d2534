"""`raysync release`: forgets a cluster and leaves it running."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name")
@options.lock_timeout
@options.app
@options.connection
def release(name: str, lock_timeout: float, app: AppOptions, connection: ConnectionOptions) -> None:
    """Forget a cluster and leave it running.

    Takes the app's Lease. `apply --adopt` takes the cluster back, and restarts no pod.
    """
    from raysync.cli import console, signals
    from raysync.operations import release as operation
    from raysync.report.lines import Line

    signals.interrupt_on_sigterm()
    key = operation.release(operation.ReleaseRequest(connection, app, name, lock_timeout), console.say)
    console.show([Line(f"{key} is released, and keeps running. Remove it from the source, if it is still there.")])
