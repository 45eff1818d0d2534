"""`raysync wait`: waits until sync has made a commit live."""

import re

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions


@click.command(cls=Command)
@options.option("--commit", required=True, metavar="SHA", help="The commit's id, or at least its first 7 digits.")
@options.option("--timeout", type=options.Duration(), default="30m", help="How long to wait.")
@options.app
@options.connection
def wait(commit: str, timeout: float, app: AppOptions, connection: ConnectionOptions) -> None:
    """Wait until a commit, or a later one that contains it, is applied and ready.

    Exits with 1 at once if the commit is rejected or cannot go on without a person. Needs no source, and reads no
    Secret.
    """
    from raysync.cli import console
    from raysync.operations import wait as operation
    from raysync.report.app_text import verdict_text
    from raysync.report.lines import Line, Tone

    commit = commit.lower()
    if not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        raise click.UsageError("--commit takes 7 to 64 hexadecimal digits, such as `git rev-parse HEAD` prints.")
    live = operation.wait(operation.WaitRequest(connection, app, commit, timeout), console.say)
    containing = "" if live.commit.startswith(commit) else f", and it contains {commit[:7]}"
    console.show([Line(f"{verdict_text(live)}{containing}.", Tone.GOOD)])
