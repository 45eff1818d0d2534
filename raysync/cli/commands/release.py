"""`raysync release`: forgets a cluster or workload and leaves it running."""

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
    """Forget a cluster or workload and leave it running.

    Takes the app's Lease. `apply --adopt` takes it back, and restarts no pod.
    """
    from raysync.cli import console, signals
    from raysync.operations import release as operation
    from raysync.report.lines import Line

    signals.interrupt_on_sigterm()
    result = operation.release(operation.ReleaseRequest(connection, app, name, lock_timeout), console.say)
    if result.exists:
        text = f"{result.named} is released, and keeps running. Remove it from the source, if it is still there."
    else:
        text = f"{result.named} no longer exists, and is forgotten. Remove it from the source, or it is started again."
    console.show([Line(text)])
