"""A document that is in no file, because raysync or kustomize built it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from raysync.document import Document, FieldPath
from raysync.problems import Problem, Severity


class Origin(NamedTuple):
    file: str
    line: int
    field: str
    note: str = ""


@dataclass(frozen=True, slots=True)
class Derived(Document):
    """Its problems point at what the user wrote."""

    origin_of: Callable[[FieldPath], Origin] = field(kw_only=True)

    def problem(self, path: FieldPath, cause: str, remedy: str = "", severity: Severity = Severity.ERROR) -> Problem:
        origin = self.origin_of(path)
        return Problem(cause + origin.note, remedy, origin.file, origin.line, origin.field, severity)
