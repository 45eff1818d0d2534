"""`raysync restart`: replaces a cluster's pods, with draining."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name")
@options.option("--group", multiple=True, metavar="NAME", help="Only this worker group, or `head`.")
@options.flag("--replace-head", help="Allow the new head that --group head asks for, which ends running jobs.")
@options.flag("--clear", help="Call off a restart that is under way.")
@options.timeout
@options.lock_timeout
@options.any_app
@options.connection
def restart(
    name: str,
    group: tuple[str, ...],
    replace_head: bool,
    clear: bool,
    timeout: float,
    lock_timeout: float,
    app: AppOptions,
    connection: ConnectionOptions,
) -> int:
    """Replace a cluster's workers, with draining.

    A running sync rolls them. Without one, this command takes the app's Lease and rolls them.
    """
    from raysync.cli.request_output import report_request, terminal_callbacks
    from raysync.operations import restart as operation
    from raysync.operations.carrying_out import Waiting
    from raysync.operations.cluster_request import ClusterChoice

    cluster, waiting = ClusterChoice(connection, app, name), Waiting(False, timeout, lock_timeout)
    request = operation.RestartRequest(cluster, group, replace_head, clear, waiting)
    return report_request(operation.restart(request, terminal_callbacks()))
