"""`raysync render`: prints what would be created, with no cluster."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, SourceOptions


@click.command(cls=Command)
@options.source()
@options.app
@options.driver
def render(source: SourceOptions, app: AppOptions, driver: str) -> None:
    """Print what would be created, with no cluster.

    Prints the Services and pods of the direct driver or, with --driver kuberay, the RayClusters.
    RayServices and RayJobs follow, with either driver. Secrets in the source are printed as they are.
    """
    from raysync.cli import console
    from raysync.cli.yaml_output import as_yaml
    from raysync.operations import render as operation

    result = operation.render(operation.RenderRequest(source, app, driver))
    console.report(result.warnings)
    console.write(as_yaml(result.objects))
