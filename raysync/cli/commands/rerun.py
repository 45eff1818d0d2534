"""`raysync rerun`: runs a RayJob once more."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@click.argument("name")
@options.flag("--interrupt", help="Stop the job first if it has not ended.")
@options.flag("--wait", help="Follow the job to its end, and fail if it fails.")
@options.option("--timeout", type=options.Duration(), default="30m", help="How long to wait for the job.")
@options.lock_timeout
@options.any_app
@options.connection
def rerun(
    name: str,
    interrupt: bool,
    wait: bool,
    timeout: float,
    lock_timeout: float,
    app: AppOptions,
    connection: ConnectionOptions,
) -> int:
    """Run a RayJob once more, with the spec that was last applied.

    A running sync starts it. Without one, this command takes the app's Lease and starts it.
    """
    from raysync.cli import console
    from raysync.cli.request_output import terminal_callbacks
    from raysync.operations import rerun as operation
    from raysync.report.lines import Line
    from raysync.report.workload_text import log_lines

    request = operation.RerunRequest(connection, app, name, interrupt, wait, timeout, lock_timeout)
    done = operation.rerun(request, terminal_callbacks())
    console.show(list(log_lines(done.result.workloads)))
    console.report(done.result.errors())
    if not done.result.succeeded:
        return 1
    console.show([Line(f"RayJob {done.key} {'ran again, and succeeded' if wait else 'runs again'}.")])
    return 0
