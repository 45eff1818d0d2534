"""Turns Flux's `postBuild` into `substitute`."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from raysync.init.deployers import Deployers, placeholders_in
from raysync.init.parts import Part
from raysync.problems import Problem, Severity, warning
from raysync.text import some


def is_substituted(parts: Iterable[Part], deployers: Deployers) -> bool:
    """Defaults and escapes need `substitute` too, even if it has no values."""
    with_placeholders = (part for part in parts if any("${" in repr(each.body) for each in part.documents))
    return any(each.variables is not None for part in with_placeholders for each in deployers.of(part))


def choose_substitutes(
    parts: Iterable[Part], deployers: Deployers, given: Collection[str]
) -> tuple[dict[str, str], list[Problem]]:
    """Only the variables that the parts use and that are not `given`: a repository's others concern other apps."""
    values: dict[str, set[str]] = defaultdict(set)
    problems = []
    for part in parts:
        used = placeholders_in([each.body for each in part.documents])
        for deployer in deployers.of(part):
            variables = deployer.variables or {}
            for name in sorted((used.keys() & variables.keys()).difference(given)):
                values[name].add(variables[name])
            lacking = [name for name, is_needed in used.items() if is_needed and name not in {*variables, *given}]
            if lacking and deployer.unread:
                cause = f"no value is copied for {some(lacking)}, which Flux may take from {some(deployer.unread)}"
                remedy = "Add each under `substitute` in raysync.yaml or, if it is secret, use secretKeyRef."
                problems.append(deployer.document.problem(("spec", "postBuild"), cause, remedy, Severity.WARNING))
    if disputed := [name for name, found in values.items() if len(found) > 1]:
        cause = f"no value is copied for {some(disputed)}, on which Flux's Kustomizations disagree"
        problems.append(warning(cause, "Put `substitute` in a raysync.yaml in each environment's folder."))
    return {name: min(found) for name, found in values.items() if len(found) == 1}, problems
