"""The work of `plan`, which `apply` starts with."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from raysync.cli import console, inputs
from raysync.document import Json, Revision
from raysync.engine.listing import Lister
from raysync.engine.planner import Planner
from raysync.plan.model import Plan, Reason
from raysync.plan.saved import dump_plan
from raysync.problems import Failure
from raysync.report.plan_json import plan_json
from raysync.report.plan_text import plan_lines, plan_markdown
from raysync.spec.model import Desired


def run_plan(given: Json, lister: Lister) -> int:
    planner, desired, revision = from_source(given, lister)
    plan = checked_plan(planner, desired, revision)
    if given["out"]:
        _save(dump_plan(plan, desired), given["out"])
    show_plan(plan, given["output"])
    return 2 if given["detailed_exitcode"] and plan.changed else 0


def from_source(given: Json, lister: Lister) -> tuple[Planner, Desired, Revision]:
    desired, revision = inputs.read(given, lister.options.namespace)
    return Planner(lister), inputs.valid(desired), revision


def checked_plan(planner: Planner, desired: Desired, revision: Revision) -> Plan:
    planner.load(desired, revision)
    plan = planner.plan_all()
    blocks = [block for each in plan.clusters for block in each.blocks]
    blocks += [block for each in plan.companions for block in each.blocks]
    if invalid := [block.problem for block in blocks if block.reason is Reason.INVALID]:
        raise Failure(invalid)
    return replace(plan, warnings=(*desired.problems, *plan.warnings))


def show_plan(plan: Plan, output: str) -> None:
    if output == "json":
        console.show_json(plan_json(plan))
    elif output == "markdown":
        console.write(plan_markdown(plan) + "\n")
    else:
        console.show(plan_lines(plan))


def _save(data: bytes, file: str) -> None:
    """Through a new file, which only its owner can read whatever the mode of the one that it replaces."""
    try:
        if os.path.exists(file) and not os.path.isfile(file):
            raise Failure(f"cannot write the plan to {file}: it is not a regular file", "Check --out.")
        with tempfile.TemporaryDirectory(dir=Path(file).parent, prefix=".raysync-") as folder:
            draft = Path(folder) / "plan"
            draft.touch(0o600)
            draft.write_bytes(data)
            draft.replace(file)
    except OSError as error:
        raise Failure(f"cannot write the plan to {file}: {error.strerror}", "Check --out.") from None
