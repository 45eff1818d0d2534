"""`raysync init`: sets a folder up for raysync, with no cluster."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from raysync.cli.usage import Command

if TYPE_CHECKING:
    from raysync.operations.init import InitResult

_MOST_NAMED = 8


@click.command(cls=Command)
@click.argument("folder", default=".")
def init(folder: str) -> None:
    """Set a folder up for raysync, with no cluster.

    Writes or extends raysync.yaml in FOLDER, by default the current one. Ray's charts, HelmReleases and Applications
    become releases, and the kinds beside them are switched on. Other applications are left out, with .raysyncignore.
    An empty folder gets a starter cluster. Nothing is overwritten.
    """
    from raysync.cli import console
    from raysync.operations import init as operation
    from raysync.report.lines import Line

    result = operation.init(folder)
    console.show(map(Line, list(_what_was_done(result)) or ["Nothing to add."]))
    console.report(result.proposal.problems)
    console.show(map(Line, _what_comes_next(result)))


def _what_was_done(result: "InitResult") -> Iterator[str]:
    from raysync.text import some

    proposal = result.proposal
    if result.starter_file:
        yield f"Wrote a starter cluster to {result.starter_file}."
    if result.ignore_file:
        yield f"Added to {result.ignore_file}, so that other applications are left alone:"
        yield f"  read: {some(proposal.kept, _MOST_NAMED) or 'only the releases'}"
        yield f"  left out: {some(proposal.left_out, _MOST_NAMED) or 'the overlays that build other applications too'}"
    if result.settings_file:
        yield f"Added to {result.settings_file}:"
        yield from (f"  {option}: true" for option in proposal.options)
        if proposal.kinds:
            yield f"  kinds: {', '.join(proposal.kinds)}"
        if proposal.substitutes is not None:
            yield f"  substitute: {', '.join(proposal.substitutes) or 'defaults only'}"
        yield from (f"  the release {each.entry['name']}, from {each.origin}" for each in proposal.releases)


def _what_comes_next(result: "InitResult") -> Iterator[str]:
    steps = result.proposal.next_steps
    yield "Next, see what raysync would do. Add --adopt if it is to take over what is running:"
    yield from (f"  {step.plan}" for step in steps)
    yield "To keep it so, once nothing else deploys it:"
    yield from (f"  {step.sync}" for step in steps)
