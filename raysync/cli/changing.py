"""`plan` and `apply`."""

from typing import Any

import click

from raysync.cli import options


@click.command()
@options.source()
@options.app
@options.scope
@options.consent
@options.option("--out", type=click.Path(dir_okay=False), help="Save the plan for `apply --plan`. It holds secrets.")
@options.flag("--detailed-exitcode", help="Exit with 2 if there are changes.")
@options.output("text", "json", "markdown")
@options.connection
def plan(**given: Any) -> int:
    """Show what the source would change, pod by pod.

    Writes nothing and takes no Lease.
    """
    from raysync.cli.applying import run_plan

    return run_plan(given)


@click.command()
@options.source(required=False)
@options.option("--plan", type=click.Path(dir_okay=False), help="Apply a saved plan instead of a source.")
@options.app
@options.scope
@options.consent
@options.yes
@options.flag("--wait", help="Follow the pods until they are ready.")
@options.timeout
@options.lock_timeout
@options.output("text", "json", "markdown")
@options.connection
def apply(**given: Any) -> int:
    """Make the clusters as the source says.

    Takes the app's Lease, plans, asks, and acts. Creates pods without waiting on them, and finishes rolls.
    """
    from raysync.cli.applying import run_apply

    return run_apply(given)
