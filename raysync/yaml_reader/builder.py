"""Builds JSON values straight from YAML events.

PyYAML's own constructor is several times slower, accepts duplicate keys, and has no bound on nesting or aliases.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml
from yaml.events import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, StreamEndEvent

from raysync import limits
from raysync.document import FieldPath, Json
from raysync.problems import Problem, Severity
from raysync.text import one_line
from raysync.yaml_reader import scalars

LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class TextOf(NamedTuple):
    """Stands in `Lines` for the first line of the text that a key holds as a literal block, `key: |`."""

    key: str | int


# id(mapping or list) -> key or index -> line
Lines = dict[int, dict[str | int | TextOf, int]]


class Refused(Exception):
    """The rest of the file cannot be read."""

    def __init__(self, line: int, cause: str, remedy: str) -> None:
        self.problem = Problem(cause, remedy, line=line)


class Builder:
    """Reads one file. Given `lines`, it also notes there where each value is, which ordinary runs need not pay for."""

    def __init__(self, text: str, lines: Lines | None = None, *, keeps_last_duplicate: bool = False) -> None:
        self.problems: list[Problem] = []
        self._next: Callable[[], Any] = LOADER(text).get_event
        self._lines = lines
        self._keeps_last_duplicate = keeps_last_duplicate
        self._anchors: dict[str, Any] = {}
        self.copied = 0
        self.first_lines: list[int] = []
        self._spoilt = False
        self._errors = 0
        # An id is unique only while its object lives, and merged mappings are otherwise dropped.
        self._noted: list[Any] = []

    def documents(self) -> list[Any]:
        """One value for each document, and None for one that is empty or has an error."""
        documents: list[Any] = []
        self._next()
        while type(start := self._next()) is not StreamEndEvent:
            if len(documents) == limits.DOCUMENTS_PER_FILE:
                cause = f"the file has more than {limits.DOCUMENTS_PER_FILE:,} documents"
                raise Refused(_line(start), cause, "Split it.")
            self._anchors.clear()
            self._spoilt = False
            event = self._next()
            self.first_lines.append(_line(event))
            value = self._value(event, 0)
            self._note(documents, len(documents), event)
            documents.append(None if self._spoilt else value)
            self._next()
        return documents

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        value: Any
        if kind is ScalarEvent:
            value = self._scalar(event)
            return self._number(value, event) if type(value) is float else value
        if kind is AliasEvent:
            value = self._anchored(event)
            return self._copy(value, event, depth) if self._lines is None else value
        if depth >= limits.NESTING:
            raise _too_deep(event)
        value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> scalars.Scalar:
        value: scalars.Scalar
        if event.tag is None:
            value = event.value if event.style else scalars.plain(event.value)
        else:
            try:
                value = scalars.tagged(event.value, event.tag)
            except ValueError:
                self._error(event, "the value does not fit its !! tag", "Correct the value or remove the tag.")
                value = ""
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _number(self, number: float, event: Any) -> int | float:
        if not math.isfinite(number):
            self._error(event, "Kubernetes has no infinite or undefined numbers", "Quote the value if it is text.")
        return scalars.json_number(number)

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while type(event := self._next()) is not SequenceEndEvent:
            if self._lines is not None:
                self._note(items, len(items), event)
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> Json:
        mapping: Json = {}
        written: dict[str, Any] = {}
        while type(event := self._next()) is not MappingEndEvent:
            key: Any = self._scalar(event) if type(event) is ScalarEvent else self._value(event, depth)
            if type(key) is not str:
                key = _key_text(key, event)
            if key == "<<" and type(event) is ScalarEvent and not event.style:
                self._merge(mapping, written, event, self._value(self._next(), depth))
                continue
            if key in written and not self._keeps_last_duplicate:
                cause = f'duplicate key "{one_line(key, 60)}", first set on line {_line(written[key])}'
                self._error(event, cause, "Keep one of the two.")
            written[key] = event
            value = self._next()
            if self._lines is not None:
                self._note(mapping, key, event)
                if type(value) is ScalarEvent and value.style == "|":
                    self._lines[id(mapping)][TextOf(key)] = _line(value) + 1
            mapping[key] = self._value(value, depth)
        return mapping

    def _merge(self, mapping: Json, written: dict[str, Any], event: Any, merged: Any) -> None:
        others = merged if isinstance(merged, list) else [merged]
        if not all(isinstance(other, dict) for other in others):
            self._error(event, "<< can only merge mappings", "Give it an alias of a mapping, or a list of them.")
            return
        before = {key: mapping[key] for key in written}
        for other in reversed(others):
            mapping.update(other)
            if self._lines is not None:
                self._noted.append(mapping)
                self._lines.setdefault(id(mapping), {}).update(self._lines.get(id(other), {}))
        # The YAML specification lets the written key win wherever it stands. kubectl lets the later one win.
        for key in (key for key, value in before.items() if mapping[key] != value):
            cause = f'"{one_line(key, 60)}" is overridden by the << below it, as it is in kubectl'
            remedy = "Move << to the top of the mapping to keep this value."
            self.problems.append(Problem(cause, remedy, line=_line(written[key]), severity=Severity.WARNING))

    def _anchored(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            # The name is not shown: it may be a password that starts with a star.
            cause = "this alias names no anchor that is complete earlier in its document"
            raise Refused(_line(event), cause, "Define the anchor first, or quote a value that starts with *.")
        return self._anchors[event.anchor]

    def _copy(self, value: Any, event: Any, depth: int) -> Any:
        """Aliases are expanded here, so that later code never meets shared values or pays for an unbounded one."""
        self.copied += 1 + (len(value) // limits.ALIAS_TEXT_UNIT if type(value) is str else 0)
        if self.copied > limits.ALIAS_VALUES:
            cause = f"aliases expand to more than {limits.ALIAS_VALUES:,} values"
            raise Refused(_line(event), cause, "Use fewer aliases of aliases, or split the file.")
        if not isinstance(value, dict | list):
            return self._number(value, event) if type(value) is float else value
        if depth >= limits.NESTING:
            raise _too_deep(event)
        if isinstance(value, list):
            return [self._copy(item, event, depth + 1) for item in value]
        return {self._copy(key, event, depth): self._copy(item, event, depth + 1) for key, item in value.items()}

    def _note(self, container: Any, key: str | int, event: Any) -> None:
        if self._lines is not None:
            self._noted.append(container)
            self._lines.setdefault(id(container), {})[key] = _line(event)

    def _error(self, event: Any, cause: str, remedy: str) -> None:
        self._spoilt = True
        self._errors += 1
        if self._errors > limits.FILE_ERRORS:
            first = next(problem for problem in self.problems if problem.is_error)
            raise Refused(first.line, f"{first.cause}, and over {limits.FILE_ERRORS:,} errors follow", first.remedy)
        self.problems.append(Problem(cause, remedy, line=_line(event)))


def line_in(value: Any, lines: Lines, path: FieldPath) -> int:
    """The line of a field, or of its nearest parent that exists. A number after a literal block counts its lines."""
    line, text_start = 0, None
    for part in path:
        if text_start is not None and isinstance(part, int):
            return text_start + part
        noted = lines.get(id(value), {})
        if part not in noted:
            break
        line, text_start, value = noted[part], noted.get(TextOf(part)), value[part]
    return line


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _key_text(key: Any, event: Any) -> str:
    if key is None or isinstance(key, dict | list):
        raise Refused(_line(event), "a key is empty, null, a list or a mapping", "Quote it if it is text.")
    return scalars.key_text(key)


def _too_deep(event: Any) -> Refused:
    return Refused(_line(event), f"values are nested more than {limits.NESTING} deep", "Flatten them.")
