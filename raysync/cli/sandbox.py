"""`raysync demo` and `raysync sandbox`."""

import shlex
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from raysync.sandbox import Sandbox


@click.command()
def demo() -> None:
    """Take a guided run on a throwaway local Kubernetes.

    Commits the examples to a scratch Git repository, plans, applies, edits, diagnoses a fault and cleans up.
    The nodes are simulated, so no container runs. Needs Linux x86_64 and git, but no Docker and no root,
    and leaves your kubeconfig alone.
    """
    from raysync.sandbox.demo import Demo, check_git

    check_git()
    with _running() as cluster:
        Demo(cluster, lambda line: click.secho(f"\n{line}", bold=True, err=True)).run()
    click.echo("\nThe sandbox is removed. To try changes of your own, run `raysync sandbox`.", err=True)


@click.command()
def sandbox() -> None:
    """Run a throwaway local Kubernetes until Ctrl-C.

    Prints the path of its kubeconfig. The control plane is real and the nodes are simulated, so no container runs.
    Needs Linux x86_64, but no Docker and no root, and leaves your kubeconfig alone.
    """
    with _running() as cluster, suppress(KeyboardInterrupt):
        click.echo(cluster.kubeconfig)
        click.echo(
            "\nIn another terminal:\n"
            f"  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}\n"
            f"  {shlex.quote(str(cluster.bin_dir / 'kubectl'))} get nodes\n"
            "\nCtrl-C removes the sandbox and everything in it.",
            err=True,
        )
        while True:
            time.sleep(1)
            cluster.check()
    click.echo("The sandbox is removed.", err=True)


@contextmanager
def _running() -> Iterator["Sandbox"]:
    from raysync.sandbox import Sandbox, install

    install.check_supported()
    # SIGINT is named too, since a shell starts background jobs with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if not install.is_installed():
        click.echo(f"Installing Kubernetes {install.KUBERNETES} into {install.cache_dir()} (160 MB, once)...", err=True)
    click.echo("Starting a real control plane with simulated CPU and GPU nodes, on which nothing runs...", err=True)
    with Sandbox(events=True) as cluster:
        yield cluster
