"""`raysync export`: prints live Ray clusters and workloads as manifests."""

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import ConnectionOptions


@click.command(cls=Command)
@click.argument("name", required=False)
@options.option(
    "--kind",
    multiple=True,
    type=click.Choice(["RayCluster", "RayService", "RayJob"]),
    help="Without NAME, print all of this kind instead of the RayClusters. Repeatable.",
)
@options.namespace
@options.all_namespaces
@options.connection
def export(
    name: str | None, kind: tuple[str, ...], namespace: str | None, all_namespaces: bool, connection: ConnectionOptions
) -> None:
    """Print live Ray clusters and workloads as manifests.

    Commit them and run `apply --adopt`, which restarts no pod. Values are printed as they are, passwords too.
    """
    from raysync.cli import console
    from raysync.cli.yaml_output import as_yaml
    from raysync.operations import export as operation

    result = operation.export(operation.ExportRequest(connection, name, namespace, all_namespaces, kind))
    console.report(result.warnings)
    console.write(as_yaml(result.manifests))
