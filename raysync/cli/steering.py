"""`status`, `approve`, `pause`, `resume`, `release` and `export`, which name a cluster and need no source."""

from typing import Any

import click

from raysync.cli import options

_named = options.combined(click.argument("name"), options.any_app, options.connection)


@click.command()
@click.argument("name", required=False)
@options.any_app
@options.all_namespaces
@options.flag("--timeline", help="Draw where the start-up time went.")
@options.flag("--check", help="Exit with 1 unless all are ready. With --watch, exit once they are.")
@options.flag("-w", "--watch", help="Print again whenever something changes.")
@options.output("text", "json", "markdown", "html")
@options.connection
def status(**given: Any) -> int:
    """Show each cluster's health, and why it is not up.

    Needs no source. By NAME it also examines a KubeRay cluster that raysync does not own.
    """
    from raysync.cli.observing import run_status

    return run_status(given)


@click.command()
@options.yes
@options.flag("--withdraw", help="Take back an approval that has not been acted on.")
@_named
def approve(**given: Any) -> None:
    """Show a cluster's blocked change, and let it through once.

    The approval holds for that change only, and the Lease holder acts on it.
    """
    from raysync.cli.requesting import run_approve, run_withdraw

    (run_withdraw if given["withdraw"] else run_approve)(given)


@click.command()
@_named
def pause(**given: Any) -> None:
    """Keep sync off a cluster: it is neither changed nor healed."""
    from raysync.cli.requesting import run_pause

    run_pause(given, True)


@click.command()
@_named
def resume(**given: Any) -> None:
    """Let sync tend a paused cluster again."""
    from raysync.cli.requesting import run_pause

    run_pause(given, False)


@click.command()
@click.argument("name")
@options.lock_timeout
@options.app
@options.connection
def release(**given: Any) -> None:
    """Forget a cluster and leave it running.

    Takes the app's Lease. `apply --adopt` takes the cluster back, and restarts no pod.
    """
    from raysync.cli.requesting import run_release

    run_release(given)


@click.command()
@click.argument("name", required=False)
@options.namespace
@options.all_namespaces
@options.connection
def export(**given: Any) -> None:
    """Print live RayClusters as clean manifests.

    Commit them and run `apply --adopt`, which restarts no pod. Values are printed as they are, passwords too.
    """
    from raysync.cli.exporting import run_export

    run_export(given)
