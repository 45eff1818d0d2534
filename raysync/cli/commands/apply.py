"""`raysync apply`: makes the clusters as the source, or a saved plan, says."""

import sys
from functools import partial
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from raysync.cli import options
from raysync.cli.usage import Command, origin_of
from raysync.operations.inputs import AppOptions, ConnectionOptions, ConsentOptions, ScopeOptions, SourceOptions

if TYPE_CHECKING:
    from raysync.plan.model import Plan
    from raysync.plan.saved import SavedPlan

_NOT_WITH_PLAN = ("source", "ref", "path", "values", "release", "include_kind", "manage", "cluster")


@click.command(cls=Command)
@options.source()
@options.option("--plan", type=click.Path(dir_okay=False), help="Apply a saved plan instead of a source.")
@options.app
@options.scope
@options.consent
@options.yes
@options.flag("--wait", help="Follow the pods until they are ready.")
@options.timeout
@options.lock_timeout
@options.output("text", "json", "markdown")
@options.connection
def apply(
    source: SourceOptions,
    plan: str | None,
    app: AppOptions,
    scope: ScopeOptions,
    consent: ConsentOptions,
    yes: bool,
    wait: bool,
    timeout: float,
    lock_timeout: float,
    output: str,
    connection: ConnectionOptions,
) -> int:
    """Make the clusters as the source says.

    Takes the app's Lease, plans, asks, and acts. Creates pods without waiting on them, and finishes rolls.
    """
    from raysync.cli import console, signals
    from raysync.cli.plan_file import read_plan
    from raysync.cli.plan_output import show_plan_before_acting, show_result
    from raysync.cli.progress import Progress
    from raysync.operations import apply as operation
    from raysync.operations.plan import PlanRequest

    subject: PlanRequest | operation.SavedPlanRequest
    if plan:
        saved = read_plan(plan)
        _refuse_changes_to(saved)
        subject = operation.SavedPlanRequest(connection, saved)
    elif source.address or source.values:
        subject = PlanRequest(connection, source, app, scope, consent)
    else:
        raise click.UsageError("Give a SOURCE, --values FILE or --plan FILE.")
    request = operation.ApplyRequest(subject, confirmed=yes, wait=wait, timeout=timeout, lock_timeout=lock_timeout)
    can_ask = not yes and not plan and not source.reads_stdin and sys.stdin.isatty()
    callbacks = operation.ApplyCallbacks(
        say=console.say,
        show_plan=partial(show_plan_before_acting, output=output),
        confirm=partial(_confirm, output=output) if can_ask else None,
        progress=Progress(),
    )
    signals.interrupt_on_sigterm()
    applied = operation.apply(request, callbacks)
    console.report(applied.warnings)
    show_result(applied.plan, applied.result, output)
    return 0 if applied.result.succeeded else 1


def _confirm(plan: "Plan", output: str) -> bool:
    from raysync.cli import console
    from raysync.report.plan_text import plan_lines

    if output == "json":
        # Nothing has been shown yet, and stdout is kept for the one JSON document.
        console.show(plan_lines(plan), sys.stderr)
    # A long plan has scrolled its heading away.
    console.say("")
    console.say(f"On {plan.target}")
    return click.confirm("Apply?", err=True)


def _refuse_changes_to(saved: "SavedPlan") -> None:
    """A typed option may repeat what the plan holds. Variables are not checked, as they are set for every command."""
    app, state_namespace = saved.options.owner
    of_owner = {"app": app, "state_namespace": state_namespace}
    for name, value in click.get_current_context().params.items():
        if origin_of(name) is not ParameterSource.COMMANDLINE:
            continue
        planned = of_owner.get(name) or getattr(saved.options, name, value)
        if name in _NOT_WITH_PLAN or (value != planned and name != "allow_empty"):
            what = "SOURCE" if name == "source" else "--" + name.replace("_", "-")
            raise click.UsageError(f"{what} cannot change a saved plan. Give it to `raysync plan` instead.")
