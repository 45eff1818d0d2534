"""`raysync demo`: a guided run on a throwaway local Kubernetes, or a simulated fleet in the web view."""

import shlex
from contextlib import suppress

import click
from click.core import ParameterSource

from raysync.cli.usage import Command, origin_of


@click.command(cls=Command)
# These have no variables, because RAYSYNC_UI and RAYSYNC_LISTEN may be set for a real sync.
@click.option("--ui", is_flag=True, help="Stay up, and show a simulated fleet in the web view.")
@click.option(
    "--listen",
    default="127.0.0.1:8270",
    show_default=True,
    metavar="HOST:PORT",
    help="With --ui: where to serve. Port 0 is any free one.",
)
def demo(ui: bool, listen: str) -> None:
    """Take a guided run on a throwaway local Kubernetes.

    Commits the examples to a scratch Git repository, plans, applies, edits, diagnoses a fault and cleans up.
    The nodes are simulated, so no container runs. Needs Linux x86_64 and git, but no Docker and no root,
    and leaves your kubeconfig alone.
    """
    from raysync.sandbox.scratch import check_git

    if origin_of("listen") is ParameterSource.COMMANDLINE and not ui:
        raise click.UsageError("--listen needs --ui.")
    check_git()
    if ui:
        _serve_fleet(listen)
    else:
        _guided_run()


def _guided_run() -> None:
    from raysync.cli.local_sandbox import running_sandbox
    from raysync.sandbox.demo import Demo

    with running_sandbox() as cluster:
        Demo(cluster, lambda line: click.secho(f"\n{line}", bold=True, err=True)).run()
    click.echo(
        "\nThe sandbox is removed. To see a fleet in the web view, run `raysync demo --ui`.\n"
        "To try changes of your own, run `raysync sandbox`.",
        err=True,
    )


def _serve_fleet(listen: str) -> None:
    from raysync.cli.local_sandbox import running_sandbox, stay_up
    from raysync.operations.inputs import AppOptions, ConnectionOptions
    from raysync.operations.ui import UiRequest, serving_ui
    from raysync.sandbox.live_demo import LiveDemo

    with suppress(KeyboardInterrupt), running_sandbox(ray=True) as cluster:
        connection = ConnectionOptions(str(cluster.kubeconfig))
        request = UiRequest(connection, AppOptions(), all_namespaces=True, listen=listen, is_simulated=True)
        with serving_ui(request) as url:
            click.echo(f"The web view is at {url}")
            click.echo("\nCommitting a fleet, which a real sync follows. You can watch it come up.", err=True)
            fleet = LiveDemo(cluster, lambda line: click.echo(line, err=True))
            fleet.set_up()
            click.echo(
                f"\nThe fleet is up, at {url}\n"
                "Kubernetes, Git and sync are real. The nodes, Ray and all work are simulated.\n"
                "\nTo run a command that a page shows, or to commit a change, in another terminal:\n"
                f"  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}\n"
                f"  cd {shlex.quote(str(fleet.repo))}\n"
                "\nCtrl-C removes the sandbox and everything in it.",
                err=True,
            )
            stay_up(cluster)
    click.echo("The sandbox is removed.", err=True)
