"""Fills `${NAME}` placeholders with the values under `substitute:`.

It works on parsed documents, one string at a time. So a value cannot change a document's structure, and every field
keeps its line.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from raysync import json_codec, limits
from raysync.document import Document, FieldPath, Unfilled
from raysync.source.budget import Budget
from raysync.spec.checks.placeholders import FOR_THE_SHELL, may_be_read_by_a_program, pasted_into_command, shown_name
from raysync.spec.findings import nearest
from raysync.spec.schema.fields import models
from raysync.values import replace

_PLACEHOLDER = re.compile(r"\$\{(?P<name>[A-Za-z_]\w*)(?P<rest>[^\w}][^}\n]{0,1000})?\}", re.ASCII)
_ESCAPE = "$${"
_ESCAPE_OR_PLACEHOLDER = re.compile(f"{re.escape(_ESCAPE)}|{_PLACEHOLDER.pattern}", re.ASCII)
_FLUX_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_DEFAULT = re.compile(r"(?P<if_empty>:)?[=-](?P<value>(?:(?!\$\{).)*)")
_NUMBER_OR_BOOLEAN = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})|-?(?:0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]")
# These hold YAML as text, which a value must not be able to restructure either.
_EMBEDDED_YAML = ("serveConfigV2", "runtimeEnvYAML")
_YAML_SYNTAX = re.compile(r"""[\x00-\x1f\x85\u2028\u2029"'\\{}\[\],]|:(?:\s|$)|(?:^|\s)#|^\s*(?:[&*!|>]|[-?]\s)""")
_READ_BY_PROGRAMS = (*FOR_THE_SHELL, "entrypoint", *_EMBEDDED_YAML)
# What holds text beside the fields that the schema knows: in other kinds, and in charts' values.
_MORE_TEXT_FIELDS = ("tag", "version", "value", "password", "host", "nameOverride", "fullnameOverride")
_MORE_TEXT_MAPS = ("data", "stringData", "binaryData", "podLabels", "podAnnotations")


def substituted(document: Document, values: Mapping[str, str], budget: Budget) -> Document:
    """What could not be filled stays as it is, and is listed in `unfilled`."""
    if b"${" not in json_codec.encode(document.body):
        return document
    if is_exempt(document.body):
        return replace(document, unfilled=())
    filling = _Filling(values, budget, document.file)
    body = filling.value(document.body, (), is_for_a_program=False)
    return replace(document, body=body, unfilled=tuple(dict.fromkeys(filling.unfilled))[: limits.SHOWN_PROBLEMS])


def is_exempt(body: Any) -> bool:
    """Flux's way to keep substitution out of one object, such as a ConfigMap of scripts."""
    metadata = body.get("metadata") if isinstance(body, dict) else None
    marks = (metadata.get("labels"), metadata.get("annotations")) if isinstance(metadata, dict) else ()
    return any(isinstance(each, dict) and each.get(_FLUX_SWITCH) == "disabled" for each in marks)


class _Filling:
    """One pass over one document."""

    def __init__(self, values: Mapping[str, str], budget: Budget, file: str) -> None:
        self._values, self._budget, self._file = values, budget, file
        self._pasted: set[FieldPath] = set()
        self.unfilled: list[Unfilled] = []

    def value(self, value: Any, path: FieldPath, *, is_for_a_program: bool) -> Any:
        is_for_a_program = is_for_a_program or path in self._pasted
        if isinstance(value, list):
            return [self.value(item, (*path, at), is_for_a_program=is_for_a_program) for at, item in enumerate(value)]
        if isinstance(value, dict):
            self._pasted |= {(*path, *each) for each in pasted_into_command(value)}
            self._check_keys(value, path)
            return {
                key: self.value(item, (*path, key), is_for_a_program=is_for_a_program or key in _READ_BY_PROGRAMS)
                for key, item in value.items()
            }
        if not isinstance(value, str) or "${" not in value or not path:
            return value
        is_for_a_program = is_for_a_program or may_be_read_by_a_program(path, value)
        text = self._text(value, path, is_for_a_program)
        is_typed = _PLACEHOLDER.fullmatch(value) and _NUMBER_OR_BOOLEAN.fullmatch(text) and not _holds_text(path)
        return json_codec.decode(text.encode()) if is_typed else text

    def _check_keys(self, keys: Collection[str], path: FieldPath) -> None:
        for key in keys:
            if any(match["name"] in self._values for match in _PLACEHOLDER.finditer(key)):
                self.unfilled.append(Unfilled((*path, key), "only values are substituted, not keys", "Write the key."))

    def _text(self, text: str, path: FieldPath, is_for_a_program: bool) -> str:
        pieces, position = [], 0
        while match := _ESCAPE_OR_PLACEHOLDER.search(text, position):
            pieces.append(text[position : match.start()])
            if match[0] == _ESCAPE:
                piece, position = "${", match.end()
            elif is_for_a_program and self._is_the_programs_own(match, path):
                # Its default may hold a placeholder that has a value.
                piece, position = "${", match.start("name")
            else:
                piece, position = self._filled(match, path), match.end()
            pieces.append(piece)
        return "".join(pieces) + text[position:]

    def _is_the_programs_own(self, match: re.Match[str], path: FieldPath) -> bool:
        # Ray expands variables in some of its YAML, but knows no defaults.
        return match["name"] not in self._values and not (path[-1] in _EMBEDDED_YAML and match["rest"])

    def _filled(self, match: re.Match[str], path: FieldPath) -> str:
        value = self._values.get(match["name"])
        shown, default = shown_name(match["name"], is_whole=match[0] == match.string), None
        if match["rest"] and not (default := _DEFAULT.fullmatch(match["rest"])):
            remedy = "Write ${NAME} or ${NAME:=default}, or $${...} to keep it as it is."
            return self._leave(match, Unfilled(path, f"{shown} has a form that raysync does not substitute", remedy))
        if default and (value is None or (default["if_empty"] and not value)):
            return default["value"]
        if value is None:
            return self._leave(match, Unfilled(path, f"{shown} has no value", self._remedy(match["name"])))
        if path[-1] in _EMBEDDED_YAML and _YAML_SYNTAX.search(value):
            cause = f"the value of {shown} has characters that could change the structure of this YAML"
            return self._leave(match, Unfilled(path, cause, "Write the value here."))
        self._budget.spend(len(value) // limits.ALIAS_TEXT_UNIT, self._file)
        return value

    def _leave(self, match: re.Match[str], why: Unfilled) -> str:
        self.unfilled.append(why)
        return match[0]

    def _remedy(self, name: str) -> str:
        # Guessing is slow, and only the first problems are shown.
        if len(self.unfilled) < limits.SHOWN_PROBLEMS and (guess := nearest(name, self._values, 0.8)):
            return f"Did you mean ${{{guess}}}? If not, add it under substitute: in raysync.yaml."
        return "Add it under substitute: in raysync.yaml, or write $${...} to keep it as it is."


def _holds_text(path: FieldPath) -> bool:
    """Judged by the field's name and not by quotes, since kustomize drops those."""
    fields, maps = _text_fields()
    names = [step for step in path if isinstance(step, str)]
    return not names or names[-1] in fields or (len(names) > 1 and names[-2] in maps)


@cache
def _text_fields() -> tuple[frozenset[str], frozenset[str]]:
    """The names of the fields that hold text or a list of it, and of those that hold a mapping of it."""
    types = [(name, field.type) for model in models().values() for name, field in model.fields.items()]
    typed = {name for name, kind in types if kind.removeprefix("[]") in ("integer", "number", "boolean", "port")}
    fields = {name for name, kind in types if kind.removeprefix("[]") in ("string", "text")} - typed
    maps = {name for name, kind in types if kind in ("{}string", "{}text")}
    return frozenset({*fields, *_MORE_TEXT_FIELDS}), frozenset({*maps, *_MORE_TEXT_MAPS})
