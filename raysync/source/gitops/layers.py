"""Turns the ways in which a description gives values into the two that a release has: files and mappings."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from raysync.document import FieldPath, Json
from raysync.problems import errors_in
from raysync.source.gitops.model import Assignment, Layer
from raysync.source.helm.values import merged
from raysync.source.yaml.parsing import parse

_UNESCAPED_DOT = re.compile(r"(?<!\\)\.")
_STEP = re.compile(r"([^\[\]]+)((?:\[\d{1,3}\])*)")
_INTEGER = re.compile(r"0|[-+]?[1-9]\d{0,17}")
_WORDS = {"true": True, "false": False, "null": None}


def values_in(data: bytes | None) -> Json | None:
    """None unless it is one mapping, or empty."""
    if data is None:
        return None
    documents, problems = parse(data, "")
    if errors_in(problems) or len(documents) > 1:
        return None
    body = documents[0].body if documents else {}
    return body if isinstance(body, dict) else None


def assignment(name: str, text: str, as_text: bool = False) -> Assignment | None:
    """What `--set NAME=TEXT` means. None if the name is no path."""
    path: list[str | int] = []
    for part in _UNESCAPED_DOT.split(name):
        if not (step := _STEP.fullmatch(part)):
            return None
        path += [step[1].replace("\\.", "."), *map(int, re.findall(r"\d+", step[2]))]

    def typed(item: str) -> Any:
        item = item.replace("\\,", ",")
        if as_text:
            return item
        return int(item) if _INTEGER.fullmatch(item) else _WORDS.get(item.lower(), item)

    if text.startswith("{") and text.endswith("}"):
        return Assignment(tuple(path), [typed(item) for item in re.split(r"(?<!\\),", text[1:-1])])
    return Assignment(tuple(path), typed(text))


def flattened(layers: Iterable[Layer], read: Callable[[str], bytes | None]) -> list[str | Json]:
    """Neighbouring mappings become one."""
    flat: list[str | Json] = []
    for layer in layers:
        if isinstance(layer, Assignment):
            layer = _as_mapping(layer, combined(flat, read))
        if isinstance(layer, dict) and flat and isinstance(flat[-1], dict):
            flat[-1] = merged(flat[-1], layer)
        elif layer:
            flat.append(layer)
    return flat


def combined(layers: Iterable[str | Json], read: Callable[[str], bytes | None]) -> Json:
    """A file that cannot be read adds nothing."""
    total: Json = {}
    for layer in layers:
        total = merged(total, layer if isinstance(layer, dict) else values_in(read(layer)) or {})
    return total


def _as_mapping(given: Assignment, earlier: Json) -> Json:
    """A mapping replaces a whole list, so one that changes an item has to repeat the others."""
    mapping: Json = _set(earlier, given.path, given.value, in_list=False)
    return mapping


def _set(earlier: Any, path: FieldPath, value: Any, in_list: bool) -> Any:
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        items = list(earlier) if isinstance(earlier, list) else []
        items += [None] * (step + 1 - len(items))
        items[step] = _set(items[step], rest, value, in_list=True)
        return items
    fields = earlier if isinstance(earlier, dict) else {}
    changed = {step: _set(fields.get(step), rest, value, in_list)}
    return fields | changed if in_list else changed
