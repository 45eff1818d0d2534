"""Prints a plan, and the result of carrying it out, in the form that `--output` names."""

from raysync.cli import console
from raysync.plan.model import Plan, Result
from raysync.report.lines import Line, fenced
from raysync.report.plan_json import plan_json, result_json
from raysync.report.plan_text import plan_lines, plan_markdown, result_line
from raysync.report.workload_text import log_lines


def show_plan(plan: Plan, output: str) -> None:
    if output == "json":
        console.show_json(plan_json(plan))
    elif output == "markdown":
        console.write(plan_markdown(plan) + "\n")
    else:
        console.show(plan_lines(plan))


def show_plan_before_acting(plan: Plan, output: str) -> None:
    """JSON is one document, so there the plan waits for its result."""
    if output != "json":
        show_plan(plan, output)


def show_result(plan: Plan, result: Result, output: str) -> None:
    logs = list(log_lines(result.workloads))
    if output == "text":
        # Before the errors, which a long log would scroll away.
        console.show(logs)
    console.report(result.errors())
    if output == "json":
        console.show_json(plan_json(plan) | {"result": result_json(result)})
    elif output == "markdown":
        errors = [Line(f"error: {each}") for each in result.errors()]
        console.write(f"\n{fenced([*logs, *errors, result_line(plan, result)])}\n")
    elif plan.changed or not result.succeeded:
        console.show([result_line(plan, result)])
