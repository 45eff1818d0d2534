"""One pass over a value that both checks its types and copies it in canonical form.

A value of the wrong type is reported and left out of the copy, so later checks can trust the types that they find.
"""

import math
from collections.abc import Collection
from typing import Any

from raysync.document import FieldPath, Json
from raysync.spec.annotations import ALLOW_UNKNOWN
from raysync.spec.checks.placeholders import PLACEHOLDER_REMEDY
from raysync.spec.findings import Findings, either, nearest, quoted
from raysync.spec.quantity import canonical_quantity
from raysync.spec.schema.fields import models
from raysync.text import count

_EXPECTED = {
    "string": "a string",
    "text": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "port": "a port's number or name",
    "quantity": "a quantity",
}
_FOUND = {str: "a string", int: "a number", float: "a number", bool: "a boolean", list: "a list", dict: "a mapping"}


def plain(value: Any) -> Any:
    """A copy, without nulls, of a value whose schema is not known."""
    if isinstance(value, dict):
        return {_text(key): plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**63 else value
    return value if value is None or isinstance(value, str | int) else str(value)


def _text(scalar: Any) -> str:
    return str(scalar).lower() if isinstance(scalar, bool) else str(plain(scalar))


class Walk:
    """Without `findings`, nothing is reported."""

    def __init__(self, findings: Findings | None = None, allowed: Collection[str] = ()) -> None:
        self._findings = findings
        self._allowed = allowed
        self._models = models()
        self._parents: list[str] = []

    def value(self, value: Any, kind: str, path: FieldPath) -> Any:
        """The canonical copy, or None if the value does not fit the type."""
        result: Any = None
        if kind in _EXPECTED:
            result = _scalar(value, kind)
        elif kind[0] == "[":
            if isinstance(value, list):
                result = self._list(value, kind[2:], path)
        elif kind == "any":
            result = plain(value)
        elif isinstance(value, dict):
            result = self._map(value, kind[2:], path) if kind[0] == "{" else self.model(value, kind, path)
        if result is None and self._findings:
            self._findings.unusable(path, *_mismatch(value, kind))
        return result

    def model(self, value: Json, model: str, path: FieldPath) -> Json:
        fields, required = self._models[model]
        result: Json = {}
        self._parents.append(model)
        for name, item in value.items():
            field = fields.get(name)
            if field is None:
                self._unknown(model, value, (*path, _text(name)))
                if item is not None:
                    result[_text(name)] = plain(item)
                continue
            kind, default, keep_empty, choices = field
            if item is None or kind == "ignored":
                continue
            if kind != "string" or type(item) is not str:
                item = self.value(item, kind, (*path, name))
            if item is None or item == default or not (item or keep_empty or isinstance(item, int)):
                continue
            if choices and item not in choices and self._findings:
                self._findings.unusable((*path, name), f"{quoted(item)} is not allowed", f"Use {either(choices)}.")
            result[name] = item
        self._parents.pop()
        for name in required:
            if name not in result and self._findings:
                self._findings.missing((*path, name))
        return result

    def _list(self, items: list[Any], kind: str, path: FieldPath) -> list[Any]:
        copies = [self.value(item, kind, (*path, index)) for index, item in enumerate(items)]
        # A bad item keeps its place, so that later problems name the right index.
        return [({} if kind in self._models else "") if copy is None else copy for copy in copies]

    def _map(self, items: Json, kind: str, path: FieldPath) -> Json:
        result = {}
        for key, item in items.items():
            name = key if type(key) is str else _text(key)
            if item is not None and (copy := self.value(item, kind, (*path, name))) is not None:
                result[name] = copy
        return result

    def _unknown(self, model: str, siblings: Json, path: FieldPath) -> None:
        name = str(path[-1])
        if not self._findings or name in self._allowed:
            return
        fields = self._models[model].fields
        home = self._home_of(name, model)
        # Some volumes call theirs secretName or claimName.
        longer = next((each for each in ("secretName", "claimName") if name == "name" and each in fields), "")
        if guess := longer or nearest(name, fields, 0.9 if home else 0.75):
            remedy = f'Did you mean "{guess}"?'
            if guess not in siblings:
                self._findings.silence((*path[:-1], guess))
        else:
            remedy = home or f"Remove it or, if it is newer than raysync, name it in the annotation {ALLOW_UNKNOWN}."
        self._findings.unusable(path, "unknown field", remedy)

    def _home_of(self, name: str, model: str) -> str:
        """Where nearby a field of this name belongs: the usual cause is wrong indentation."""
        level = [("", model)]
        for depth in range(3):
            level = [
                (f"{route}.{child}{'[]' if field.type[0] == '[' else ''}", kind)
                for route, parent in level
                for child, field in self._models[parent].fields.items()
                if (kind := field.type.removeprefix("[]")) in self._models
            ]
            for route, kind in level:
                if name in self._models[kind].fields:
                    return f"It belongs further in, under {route[1:]}."
            if depth == 0:
                for steps, parent in enumerate(reversed(self._parents[:-1]), 1):
                    if name in self._models[parent].fields:
                        return f"It belongs {count(steps, 'level')} further out, in the {parent}."
        return ""


def _scalar(value: Any, kind: str) -> Any:
    found = type(value)
    if kind == "string":
        return value if found is str else None
    if kind == "boolean":
        return value if found is bool else None
    if kind == "text":
        return _text(value) if found in (str, int, float, bool) else None
    if kind == "number":
        return plain(value) if found in (int, float) else None
    if kind == "quantity":
        return canonical_quantity(str(value)) if found in (str, int, float) else None
    if found is str:
        return value if kind == "port" else None
    if found is int or (found is float and value.is_integer()):
        return int(value) if abs(value) < 2**63 else None
    return None


def _mismatch(value: Any, kind: str) -> tuple[str, str]:
    expected = _EXPECTED.get(kind) or ("a list" if kind[0] == "[" else "a mapping")
    is_number = type(value) in (int, float)
    if value is None:
        return f"is empty, but must be {expected}", "Remove the item or fill it in."
    if kind in _EXPECTED and isinstance(value, str) and "${" in value:
        cause = f"must be {expected}, and holds a ${{...}} that nothing has expanded"
        return cause, PLACEHOLDER_REMEDY
    if kind == "quantity" and (is_number or isinstance(value, str)):
        return f"{quoted(str(value))} is not a quantity", "Write it like 2, 500m, 512Mi or 4G."
    if kind in ("integer", "port") and is_number:
        return "is not a whole number that fits 64 bits", "Correct the number."
    remedy = f"Write {expected} here."
    if kind == "string" and isinstance(value, int | float):
        remedy = "Put it in quotes."
    elif kind in ("integer", "number", "boolean") and isinstance(value, str):
        remedy = f"Write {expected}, without quotes."
    elif kind[0] == "[":
        remedy = 'Start each item with "- ".'
    return f"must be {expected}, not {_FOUND.get(type(value), 'this type of value')}", remedy
