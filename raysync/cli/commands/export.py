"""`raysync export`: prints live RayClusters as clean manifests."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import ConnectionOptions


@click.command(cls=Command)
@click.argument("name", required=False)
@options.namespace
@options.all_namespaces
@options.connection
def export(name: str | None, namespace: str | None, all_namespaces: bool, connection: ConnectionOptions) -> None:
    """Print live RayClusters as clean manifests.

    Commit them and run `apply --adopt`, which restarts no pod. Values are printed as they are, passwords too.
    """
    from raysync.cli import console
    from raysync.cli.yaml_output import as_yaml
    from raysync.operations import export as operation

    result = operation.export(operation.ExportRequest(connection, name, namespace, all_namespaces))
    console.report(result.warnings)
    console.write(as_yaml(result.manifests))
