"""`raysync demo`: a guided run on a throwaway local Kubernetes."""

import click


@click.command()
def demo() -> None:
    """Take a guided run on a throwaway local Kubernetes.

    Commits the examples to a scratch Git repository, plans, applies, edits, diagnoses a fault and cleans up.
    The nodes are simulated, so no container runs. Needs Linux x86_64 and git, but no Docker and no root,
    and leaves your kubeconfig alone.
    """
    from raysync.cli.local_sandbox import running_sandbox
    from raysync.sandbox.demo import Demo, check_git

    check_git()
    with running_sandbox() as cluster:
        Demo(cluster, lambda line: click.secho(f"\n{line}", bold=True, err=True)).run()
    click.echo("\nThe sandbox is removed. To try changes of your own, run `raysync sandbox`.", err=True)
