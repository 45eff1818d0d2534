"""`raysync sandbox`: runs a throwaway local Kubernetes."""

import shlex
from contextlib import suppress

import click


@click.command()
def sandbox() -> None:
    """Run a throwaway local Kubernetes until Ctrl-C.

    Prints the path of its kubeconfig. The control plane is real and the nodes are simulated, so no container runs.
    Needs Linux x86_64, but no Docker and no root, and leaves your kubeconfig alone.
    """
    from raysync.cli.local_sandbox import running_sandbox, stay_up

    with running_sandbox() as cluster, suppress(KeyboardInterrupt):
        click.echo(cluster.kubeconfig)
        click.echo(
            "\nIn another terminal:\n"
            f"  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}\n"
            f"  {shlex.quote(str(cluster.bin_dir / 'kubectl'))} get nodes\n"
            "\nCtrl-C removes the sandbox and everything in it.",
            err=True,
        )
        stay_up(cluster)
    click.echo("The sandbox is removed.", err=True)
