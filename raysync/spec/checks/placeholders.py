"""Finds each `${NAME}` that was meant for envsubst, Flux or a CI job, and would reach Kubernetes as it is."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from raysync import json_codec
from raysync.document import FieldPath, Json
from raysync.spec.findings import Findings, shown_path

# `$${NAME}` is how those tools are told to leave one alone.
_PLACEHOLDER = re.compile(r"(?<!\$)\$\{([A-Za-z_]\w*)(?:[:=?-][^}]*)?\}", re.ASCII)
FOR_THE_SHELL = ("command", "args", "rayStartParams")
_DATA = ("data", "stringData")
PLACEHOLDER_REMEDY = "Write the value, or give it under substitute: in raysync.yaml."
_ENV_REMEDY = f"{PLACEHOLDER_REMEDY} For an earlier variable of the container, write $(NAME)."


def check_placeholders(body: Json, findings: Findings, skipped: Collection[str] = ()) -> None:
    """`skipped` names the fields, at any depth, that hold placeholders for something else to expand."""
    if findings.is_substituted or b"${" not in json_codec.encode(body):
        return
    reported = {problem.field for problem in findings.problems}
    for path, text in _texts(body, ()):
        if shown_path(path) in reported or any(step in skipped for step in path):
            continue
        if may_be_read_by_a_program(path, text):
            continue
        shown = (shown_name(match[1], is_whole=match[0] == text) for match in _PLACEHOLDER.finditer(text))
        if names := list(dict.fromkeys(shown)):
            remedy = _ENV_REMEDY if "env" in path and path[-1] == "value" else PLACEHOLDER_REMEDY
            findings.warning(path, f"nothing will expand {' or '.join(names)}", remedy)


def _texts(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts(item, (*path, index))
    elif isinstance(value, dict):
        pasted = pasted_into_command(value)
        for key, item in value.items():
            if key not in FOR_THE_SHELL:
                found = _texts(item, (*path, key))
                yield from (each for each in found if each[0][len(path) : len(path) + 2] not in pasted)


def pasted_into_command(container: Json) -> Collection[FieldPath]:
    """The variables that Kubernetes copies into a container's command, where the shell then sees their text."""
    if not isinstance(env := container.get("env"), list):
        return ()
    command = str([container.get("command"), container.get("args")])
    named = ((index, each.get("name")) for index, each in enumerate(env) if isinstance(each, dict))
    return {("env", index) for index, name in named if f"$({name})" in command}


def may_be_read_by_a_program(path: FieldPath, text: str) -> bool:
    """Scripts and settings files have placeholders of their own."""
    return "\n" in text.strip() or (path[0] in _DATA and not _PLACEHOLDER.fullmatch(text.strip()))


def shown_name(name: str, *, is_whole: bool) -> str:
    """A default may be a secret, and what looks like a name in the middle of a value may be part of one."""
    return f"${{{name}}}" if name.isupper() or "_" in name or is_whole else "${...}"
