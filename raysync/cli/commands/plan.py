"""`raysync plan`: shows what the source would change."""

import gc

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions, ConsentOptions, ScopeOptions, SourceOptions


@click.command(cls=Command)
@options.source()
@options.app
@options.scope
@options.consent
@options.option("--out", type=click.Path(dir_okay=False), help="Save the plan for `apply --plan`. It holds secrets.")
@options.flag("--detailed-exitcode", help="Exit with 2 if there are changes.")
@options.output("text", "json", "markdown")
@options.connection
def plan(
    source: SourceOptions,
    app: AppOptions,
    scope: ScopeOptions,
    consent: ConsentOptions,
    out: str | None,
    detailed_exitcode: bool,
    output: str,
    connection: ConnectionOptions,
) -> int:
    """Show what the source would change, pod by pod.

    Writes nothing and takes no Lease.
    """
    # A plan keeps what it reads until it ends, so a search for garbage would only cost time.
    gc.set_threshold(2_000_000, 20, 20)
    from raysync.operations import plan as operation

    planned = operation.plan(operation.PlanRequest(connection, source, app, scope, consent), to_save=bool(out))
    # Only now: these import planning, which must not delay the first requests.
    from raysync.cli.plan_output import show_plan

    if out:
        from raysync.cli.plan_file import write_plan

        write_plan(planned.plan, planned.desired, planned.made_for, out)
    show_plan(planned.plan, output)
    return 2 if detailed_exitcode and planned.plan.changed else 0
