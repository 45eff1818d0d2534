"""`plan`, `apply` and `sync`."""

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
    from raysync.cli import inputs

    lister = inputs.lister(given)
    lister.prefetch()
    # Only now, so that the server works meanwhile.
    from raysync.cli.planning import run_plan

    return run_plan(given, lister)


@click.command()
@options.source()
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


@click.command()
@options.source()
@options.app
@options.scope
@options.option(
    "--allow-namespace", type=options.Name(), multiple=True, help="Also write here, besides the working namespace."
)
@options.option("--interval", type=options.Duration(), default="15s", help="How often to ask Git for the ref.")
@options.flag("--dry-run", help="Only report drift. Takes no Lease.")
@options.flag("--once", help="Converge and exit, as a scheduled job does.")
@options.flag("--or-report", help="With --once: if a running sync holds the Lease, only report drift.")
@options.timeout
@options.lock_timeout
@options.output("text", "json", "markdown")
@options.option("--listen", default="127.0.0.1:9465", metavar="HOST:PORT", help="For /healthz, /readyz and /metrics.")
@options.option("--log-format", type=click.Choice(["text", "json"]), default="text", help="The form of the log.")
@options.option("--lease-duration", type=options.Duration(), default="15s", help="How long standbys wait for a leader.")
@options.option("--renew-deadline", type=options.Duration(), default="10s", help="How long a renewal lets it write.")
@options.option("--retry-period", type=options.Duration(), default="2s", help="How often the Lease is renewed.")
@options.option("--stall-timeout", type=options.Duration(), default="5m", help="When the loop counts as stuck.")
@options.connection
def sync(**given: Any) -> int:
    """Keep the clusters as the source says, continuously.

    Run several replicas: only the holder of the app's Lease acts. Replacing a head or ending running work needs
    `raysync approve`, or a policy in Git. --timeout, --lock-timeout and --output are for --once.
    """
    from raysync.cli.syncing import run_sync

    return run_sync(given)
