"""`raysync ui`: serves the web view."""

from contextlib import suppress

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@options.any_app
@options.all_namespaces
@options.option(
    "--listen", default="127.0.0.1:8270", metavar="HOST:PORT", help="Where to serve. Port 0 is any free one."
)
@options.option("--allow-host", multiple=True, metavar="NAME", help="Also answer to this name, such as a proxy's.")
@options.connection
def ui(
    app: AppOptions, all_namespaces: bool, listen: str, allow_host: tuple[str, ...], connection: ConnectionOptions
) -> int:
    """Serve a live, read-only web view of the fleet.

    Needs no source. It has no login: whoever can connect sees what your kubeconfig can read, with secrets masked.
    """
    import time

    from raysync.cli import signals
    from raysync.operations.ui import UiRequest, serving_ui
    from raysync.sync import logs

    logs.configure("text")
    signals.interrupt_on_sigint()
    signals.interrupt_on_sigterm()
    with suppress(KeyboardInterrupt), serving_ui(UiRequest(connection, app, all_namespaces, listen, allow_host)) as url:
        click.echo(f"The web view is at {url} until you press Ctrl-C.")
        while True:
            time.sleep(1)
    return 0
