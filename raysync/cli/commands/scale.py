"""`raysync scale`: overrides Git's count of a worker group for a time."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name")
@options.option("--group", metavar="NAME", help="The worker group.")
@options.option("--replicas", type=click.IntRange(0), help="How many replicas it has meanwhile.")
@options.lasting("How long until Git's count holds again.")
@options.flag("--clear", help="End the override now, or without --group all of them.")
@options.timeout
@options.lock_timeout
@options.any_app
@options.connection
def scale(
    name: str,
    group: str | None,
    replicas: int | None,
    seconds: float | None,
    clear: bool,
    timeout: float,
    lock_timeout: float,
    app: AppOptions,
    connection: ConnectionOptions,
) -> int:
    """Override Git's count of a worker group for a time.

    A running sync scales it. Without one, this command takes the app's Lease and scales it.
    """
    from raysync.cli.request_output import report_request, terminal_callbacks
    from raysync.operations import scale as operation
    from raysync.operations.carrying_out import Waiting
    from raysync.operations.cluster_request import ClusterChoice

    cluster, waiting = ClusterChoice(connection, app, name), Waiting(False, timeout, lock_timeout)
    if clear:
        if replicas is not None or seconds is not None:
            raise click.UsageError("--clear takes neither --replicas nor --for.")
        return report_request(operation.clear_scale(cluster, group, waiting, terminal_callbacks()))
    if group is None or replicas is None or seconds is None:
        raise click.UsageError(
            "Give --group, --replicas and --for, or --clear. A count that should last belongs in Git."
        )
    request = operation.ScaleRequest(cluster, group, replicas, seconds, waiting)
    return report_request(operation.scale(request, terminal_callbacks()))
