"""`raysync validate`: checks manifests, with no cluster."""

import os
from collections import Counter
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from raysync.cli import options
from raysync.cli.usage import Command, origin_of
from raysync.operations.inputs import SourceOptions

if TYPE_CHECKING:
    from raysync.operations.validate import ValidateResult
    from raysync.problems import Problem

_IN_MESSAGE = {ord(each): f"%{ord(each):02X}" for each in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(each): f"%{ord(each):02X}" for each in ":,"}


@click.command(cls=Command)
@options.source(several=True)
@options.namespace
@options.driver
@options.output("text", "json", "github")
def validate(addresses: tuple[str, ...], source: SourceOptions, namespace: str | None, driver: str, output: str) -> int:
    """Check manifests, with no cluster.

    Each SOURCE is checked by itself; with none, the current folder is. With --driver, also checks that the driver
    can honour every field. `-o github` prints annotations for GitHub Actions.
    """
    from raysync.operations import validate as operation

    if origin_of("addresses") is ParameterSource.ENVIRONMENT:
        # click has split the variable at spaces.
        addresses = (os.environ["RAYSYNC_SOURCE"],)
    result = operation.validate(operation.ValidateRequest(addresses or (".",), source, namespace, driver))
    if output == "json":
        _show_json(result)
    else:
        _show_text(result, output)
    return 0 if result.is_valid else 1


def _show_json(result: "ValidateResult") -> None:
    from raysync.cli import console
    from raysync.report.plan_json import FORMAT, problems_json

    names = [{"namespace": each.key.namespace, "name": each.key.name, "file": each.file} for each in result.clusters]
    workloads = [
        {"kind": each.kind.value, "namespace": each.key.namespace, "name": each.key.name, "file": each.file}
        for each in result.workloads
    ]
    report = {
        "valid": result.is_valid,
        "clusters": names,
        "workloads": workloads,
        "problems": problems_json(result.problems),
    }
    console.show_json({"formatVersion": FORMAT, **report})


def _show_text(result: "ValidateResult", output: str) -> None:
    from raysync.cli import console
    from raysync.problems import errors_in
    from raysync.report.lines import Line, Tone
    from raysync.text import count

    if output == "github":
        console.write("".join(map(_annotation, result.problems)))
    else:
        console.report(result.problems)
    errors = len(errors_in(result.problems))
    found = f"{count(errors, 'error')}, {count(len(result.problems) - errors, 'warning')}"
    kinds = Counter(each.kind for each in result.workloads)
    valid = [count(number, f"valid {kind}") for kind, number in sorted(kinds.items())]
    if result.clusters or not valid:
        valid.insert(0, count(len(result.clusters), "valid cluster"))
    valid.append(count(len(result.companions), "other object"))
    console.show([Line(f"{', '.join(valid)}; {found}.", Tone.BAD if errors else Tone.GOOD)])


def _annotation(problem: "Problem") -> str:
    """A workflow command of GitHub Actions. The log shows only its message, so that has the place too."""
    properties = {"title": "raysync", "file": problem.file, "line": problem.line}
    listed = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{problem.severity} {listed}::{str(problem).translate(_IN_MESSAGE)}\n"
