"""`raysync approve`: shows a blocked change, and lets it through once."""

from typing import TYPE_CHECKING

import click

from raysync.cli import options
from raysync.cli.usage import Command
from raysync.operations.inputs import AppOptions, ConnectionOptions

if TYPE_CHECKING:
    from raysync.operations.approve import BlockedChange


@click.command(cls=Command)
@options.yes
@options.flag("--withdraw", help="Take back an approval that has not been acted on.")
@click.argument("name")
@options.any_app
@options.connection
def approve(yes: bool, withdraw: bool, name: str, app: AppOptions, connection: ConnectionOptions) -> None:
    """Show a blocked change, and let it through once.

    The change may be an adoption. The approval holds for that change only, and the Lease holder acts on it.
    """
    from raysync.cli import console
    from raysync.operations import approve as operation
    from raysync.report.lines import Line

    request = operation.ApproveRequest(connection, app, name)
    if withdraw:
        named = operation.withdraw_approval(request)
        console.show([Line(f"The approval for {named} is withdrawn. A change that has already begun goes on.")])
        return
    result = operation.approve(request, lambda change: _show_and_confirm(change, yes))
    noun = "cluster" if result.named.is_cluster else result.named.kind
    when = f"It takes effect when the {noun} is resumed." if result.is_paused else "Sync or the next apply acts on it."
    console.show([Line(f"Approved, once. {when}")])


def _show_and_confirm(change: "BlockedChange", yes: bool) -> bool:
    from raysync.cli import console
    from raysync.report.lines import Line, Tone

    lines = [Line(f"{change.named} waits for consent to {change.summary}.", Tone.HEADING)]
    lines += [Line(f"    {each}") for each in change.changes]
    if change.replaces_head:
        lines.append(Line("    a new head ends running jobs", Tone.CHANGE))
    console.show([*lines, *(Line(f"    {each}", Tone.CHANGE) for each in change.running_work)])
    console.show([Line(f"On {change.target}")])
    if yes:
        return True
    return console.confirm("Approve?")
