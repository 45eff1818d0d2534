"""`raysync rollback`: pins a cluster, RayService or RayJob to an earlier spec."""

from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from raysync.cli import options
from raysync.cli.usage import Command, origin_of
from raysync.operations.inputs import AppOptions, ConnectionOptions, ConsentOptions

if TYPE_CHECKING:
    from raysync.operations.rollback import RollbackResult


@click.command(cls=Command)
@click.argument("name")
@options.option("--to", metavar="COMMIT", help="The commit whose spec to go back to.  [default: the last that differs]")
@options.flag("--clear", help="End the rollback, so that Git's spec holds again.")
@options.consent
@options.yes
@options.timeout
@options.lock_timeout
@options.any_app
@options.connection
def rollback(
    name: str,
    to: str | None,
    clear: bool,
    consent: ConsentOptions,
    yes: bool,
    timeout: float,
    lock_timeout: float,
    app: AppOptions,
    connection: ConnectionOptions,
) -> int:
    """Pin a cluster or workload to an earlier spec.

    Shows a plan and asks. A running sync carries it out. Without one, this command takes the app's Lease and does.
    The pin ends with --clear, or when Git changes a field that was rolled back.
    """
    from raysync.cli import console
    from raysync.cli.request_output import terminal_callbacks
    from raysync.operations import rollback as operation
    from raysync.report.lines import Line

    if clear and origin_of("to") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--clear ends a rollback, so it takes no --to.")
    if clear:
        named = operation.clear_rollback(connection, app, name)
        console.show([Line(f"{named} is no longer pinned. Sync or the next apply makes it as Git says.")])
        return 0
    request = operation.RollbackRequest(connection, app, name, to, consent, timeout, lock_timeout)
    callbacks = terminal_callbacks(None if yes else lambda _plan: console.confirm("Roll back?"))
    return _report(operation.rollback(request, callbacks))


def _report(done: "RollbackResult") -> int:
    from raysync.cli import console
    from raysync.operations.carrying_out import LeftTo
    from raysync.report.lines import Line

    pinned, outcome = f"{done.named} is pinned to {done.spec}", done.outcome
    if outcome is None:
        console.show([Line(f"{pinned}. It is paused, so that takes effect when it is resumed.")])
    elif isinstance(outcome, LeftTo):
        console.show([Line(f"{pinned}, and sync has begun the change.")])
    elif outcome.succeeded:
        console.show([Line(f"{pinned}, and has been rolled back.")])
    else:
        console.report(outcome.errors())
        console.show([Line(f"{pinned}, but the change is not complete. Run this command again to finish it.")])
        return 1
    return 0
