"""`validate` and `render`, which need no cluster."""

from typing import Any

import click

from raysync.cli import options


@click.command()
@options.source(several=True)
@options.namespace
@options.driver
@options.output("text", "json", "github")
def validate(**given: Any) -> int:
    """Check manifests, with no cluster.

    Each SOURCE is checked by itself; with none, the current folder is. With --driver, also checks that the driver
    can honour every field. `-o github` prints annotations for GitHub Actions.
    """
    from raysync.cli.checking import run_validate

    return run_validate(given)


@click.command()
@options.source()
@options.app
@options.driver
def render(**given: Any) -> None:
    """Print what would be created, with no cluster.

    Prints the Services and pods of the direct driver or, with --driver kuberay, the RayClusters.
    Secrets in the source are printed as they are.
    """
    from raysync.cli.checking import run_render

    run_render(given)
