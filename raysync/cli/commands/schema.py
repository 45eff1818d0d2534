"""`raysync schema`: prints a JSON Schema for editors."""

import click


@click.command()
@click.argument("subject", type=click.Choice(["manifests", "config"]), default="manifests")
def schema(subject: str) -> None:
    """Print a JSON Schema for editors.

    The schema for manifests, which is the default, covers RayCluster, RayService and RayJob, and lets other kinds
    pass. The schema for config covers raysync.yaml.
    """
    from raysync.cli import console
    from raysync.spec.schema.json_schema import config_schema, manifests_schema

    console.show_json(config_schema() if subject == "config" else manifests_schema())
