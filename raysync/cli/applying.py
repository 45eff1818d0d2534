"""The work of `apply`."""

import sys
from pathlib import Path

import click
from click.core import ParameterSource

from raysync.apply.lock import holding_lease
from raysync.apply.operator_check import check_operator
from raysync.apply.run import Run
from raysync.cli import console, inputs
from raysync.cli.planning import checked_plan, from_source, show_plan
from raysync.cli.progress import Progress
from raysync.document import Json
from raysync.engine.listing import Lister
from raysync.engine.planner import Planner
from raysync.plan.model import Plan, Result
from raysync.plan.saved import SavedPlan, load_plan
from raysync.problems import Failure
from raysync.report.lines import Line, fenced
from raysync.report.plan_json import plan_json, result_json
from raysync.report.plan_text import plan_lines, result_line

_NOT_WITH_PLAN = ("source", "ref", "path", "values", "release", "include_kind", "cluster")


def run_apply(given: Json) -> int:
    saved = _saved(given) if given["plan"] else None
    if not saved and not given["source"] and not given["values"]:
        raise click.UsageError("Give a SOURCE, --values FILE or --plan FILE.")
    asks = not given["yes"] and not saved
    if saved:
        planner = Planner(Lister(inputs.connect(given), saved.options))
        desired, revision = saved.desired, saved.revision
    else:
        # No prefetch: what is listed before the Lease is held may be another writer's half-done work.
        planner, desired, revision = from_source(given, inputs.lister(given))
    if asks and (inputs.reads_stdin(given) or not sys.stdin.isatty()):
        raise Failure("there is no terminal on which to confirm", "Pass --yes.")

    with holding_lease(planner, "apply", given["lock_timeout"], console.say) as (lease, executor):
        plan = checked_plan(planner, desired, revision)
        if saved and (objections := saved.objections(plan)):
            raise Failure(objections)
        asks = asks and (plan.changed or any(each.pending for each in plan.clusters))
        if given["output"] != "json":
            show_plan(plan, given["output"])
        elif asks:
            console.show(plan_lines(plan), sys.stderr)
        with Progress() as progress:
            run = Run(planner, executor, plan, progress.note, progress.found, given["wait"])
            if asks:
                if not click.confirm("\nApply?", err=True):
                    raise Failure("not confirmed, so nothing was changed")
                planner.store.relist()
            try:
                result = run.carry_out(given["timeout"], lease.seconds_left, replan=asks)
            except KeyboardInterrupt:
                raise Failure("interrupted, and what was done stays done", "Apply again to finish.") from None
    if result.succeeded:
        console.report(check_operator(planner.store, plan))
    conclude(plan, result, given["output"])
    return 0 if result.succeeded else 1


def conclude(plan: Plan, result: Result, output: str) -> None:
    console.report(result.errors())
    if output == "json":
        console.show_json(plan_json(plan) | {"result": result_json(result)})
    elif output == "markdown":
        console.write(f"\n{fenced([*(Line(f'error: {each}') for each in result.errors()), result_line(result)])}\n")
    elif plan.changed or not result.succeeded:
        console.show([result_line(result)])


def _saved(given: Json) -> SavedPlan:
    try:
        saved = load_plan(Path(given["plan"]).read_bytes(), given["plan"])
    except OSError as error:
        raise Failure(f"cannot read the plan {given['plan']}: {error.strerror}", "Check --plan.") from None
    app, state_namespace = saved.options.owner
    fixed = {"app": app, "state_namespace": state_namespace}
    for name, value in given.items():
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            planned = fixed.get(name) or getattr(saved.options, name, value)
            if name in _NOT_WITH_PLAN or (value != planned and name != "allow_empty"):
                what = "SOURCE" if name == "source" else "--" + name.replace("_", "-")
                raise click.UsageError(f"{what} cannot change a saved plan. Give it to `raysync plan` instead.")
    return saved
