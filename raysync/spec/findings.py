"""Collects what is wrong with one document."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from raysync.document import Document, FieldPath, format_path
from raysync.masking import mask_text
from raysync.problems import Problem, Severity
from raysync.text import one_line
from raysync.values import replace


class Findings:
    def __init__(self, document: Document | None = None) -> None:
        self._document = document or Document(None, "")
        self._broken: set[FieldPath] = set()
        self.problems: list[Problem] = []

    @property
    def failed(self) -> bool:
        return any(problem.is_error for problem in self.problems)

    @property
    def silenced(self) -> frozenset[FieldPath]:
        return frozenset(self._broken)

    @property
    def is_substituted(self) -> bool:
        return self._document.unfilled is not None

    def report_unfilled(self) -> None:
        for each in self._document.unfilled or ():
            self.error(*each)
        for each in self._document.unfilled or ():
            self.silence(each.path)

    def copy(self) -> "Findings":
        copied = Findings(self._document)
        copied.problems, copied._broken = list(self.problems), set(self._broken)
        return copied

    def error(self, path: FieldPath, cause: str, remedy: str = "") -> None:
        self._add(path, cause, remedy, Severity.ERROR)

    def warning(self, path: FieldPath, cause: str, remedy: str = "") -> None:
        self._add(path, cause, remedy, Severity.WARNING)

    def unusable(self, path: FieldPath, cause: str, remedy: str = "") -> None:
        """An error after which anything more about this field, or those inside it, would be an echo."""
        self.error(path, cause, remedy)
        self.silence(path)

    def missing(self, path: FieldPath) -> None:
        # A field that is empty only because its contents were unusable has been reported already.
        if not any(broken[: len(path)] == path for broken in self._broken):
            self.error(path, "is required, but missing or empty", f"Add {path[-1]}.")
        self.silence(path)

    def silence(self, path: FieldPath) -> None:
        self._broken.add(path)

    def _add(self, path: FieldPath, cause: str, remedy: str, severity: Severity) -> None:
        if not any(path[:length] in self._broken for length in range(len(path) + 1)):
            self.problems.append(problem_at(self._document, path, cause, remedy, severity))


def problem_at(document: Document, path: FieldPath, cause: str, remedy: str, severity: Severity) -> Problem:
    problem = document.problem(path, cause, remedy, severity)
    # A document that was built from other files names the field as they have it.
    is_as_written = problem.field == format_path(path)
    return replace(problem, field=shown_path(path)) if is_as_written else problem


def shown_path(path: FieldPath) -> str:
    return format_path(tuple(part if isinstance(part, int) else _shown_key(part) for part in path))


def _shown_key(key: str) -> str:
    # A slip such as `{value:hunter2}` or `redis-password=hunter2:` puts a secret in a key.
    return one_line(re.sub(r"([:=\s]).+", r"\1...", key, flags=re.DOTALL), 100)


def quoted(text: str) -> str:
    """For names and other values that are no secret. Values of unknown purpose are never shown."""
    return f'"{one_line(mask_text(text[:200]), 80)}"'


def nearest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str:
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower()[:100], by_lower, 1, cutoff)
    return by_lower[matches[0]] if matches else ""


def either(choices: Iterable[str]) -> str:
    *others, last = (f'"{choice}"' for choice in choices)
    return f"{', '.join(others)} or {last}" if others else last
