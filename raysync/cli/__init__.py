"""The command line. Its modules import little but click until a command runs, so that help is quick."""

import gc
import os
import sys
import threading

import click

from raysync import __version__
from raysync.cli.commands.apply import apply
from raysync.cli.commands.approve import approve
from raysync.cli.commands.demo import demo
from raysync.cli.commands.export import export
from raysync.cli.commands.history import history
from raysync.cli.commands.init import init
from raysync.cli.commands.pause import pause
from raysync.cli.commands.plan import plan
from raysync.cli.commands.release import release
from raysync.cli.commands.render import render
from raysync.cli.commands.rerun import rerun
from raysync.cli.commands.restart import restart
from raysync.cli.commands.resume import resume
from raysync.cli.commands.rollback import rollback
from raysync.cli.commands.sandbox import sandbox
from raysync.cli.commands.scale import scale
from raysync.cli.commands.schema import schema
from raysync.cli.commands.status import status
from raysync.cli.commands.sync import sync
from raysync.cli.commands.ui import ui
from raysync.cli.commands.validate import validate
from raysync.cli.commands.wait import wait

_COMMANDS = (
    apply,
    approve,
    demo,
    export,
    history,
    init,
    pause,
    plan,
    release,
    render,
    rerun,
    restart,
    resume,
    rollback,
    sandbox,
    scale,
    schema,
    status,
    sync,
    ui,
    validate,
    wait,
)


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="raysync %(version)s")
def raysync() -> None:
    """Keep Ray clusters on Kubernetes as Git says.

    SOURCE is a directory, a file, - for standard input, or a Git URL. Every option is also a variable:
    --state-namespace is RAYSYNC_STATE_NAMESPACE.
    """


def main() -> None:
    """Any failure exits with 1, a usage error too: 2 is kept for `plan --detailed-exitcode`."""
    # A fleet is millions of objects with no cycles among them, which the default setting scans again and again.
    gc.set_threshold(100_000, 20, 20)
    try:
        code = raysync.main(prog_name="raysync", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = 1
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        code = 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    except Exception as error:
        from raysync.cli import console
        from raysync.problems import Failure

        if not isinstance(error, Failure):
            raise
        console.report(error.problems)
        code = 1
    _silence_threads()
    gc.freeze()  # Spares the interpreter a last scan of everything on its way out.
    sys.exit(code or 0)


def _silence_threads() -> None:
    """One that is still listing or examining fails once the interpreter shuts down, and nobody needs its result."""
    threading.excepthook = lambda _death: None
    if logging := sys.modules.get("logging"):
        logging.disable()
