"""Checks the YAML in a string field, and reports each problem at its line of the file."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from raysync import limits
from raysync.document import Document, FieldPath, Json
from raysync.problems import Problem, Severity, errors_in
from raysync.spec.annotations import ALLOW_UNKNOWN
from raysync.spec.embedded_yaml import parse_text
from raysync.spec.findings import Findings, problem_at
from raysync.spec.ignored_fields import listed_in
from raysync.spec.model import WorkloadKind
from raysync.spec.workload import RUNTIME_ENV, SERVE_CONFIG
from raysync.values import replace
from raysync.yaml_reader.builder import Lines, line_in

_FIELD = {WorkloadKind.SERVICE: SERVE_CONFIG, WorkloadKind.JOB: RUNTIME_ENV}

# Is given the parsed text, and the names of the unknown fields that the user allows.
Check = Callable[[Json, Collection[str], Findings], None]


def check_written_as_text(as_written: Json, findings: Findings) -> None:
    """Goes before the check of types, whose remedy would be vaguer."""
    spec, key = as_written.get("spec"), _FIELD[WorkloadKind(as_written["kind"])]
    if isinstance(spec, dict) and isinstance(spec.get(key), dict):
        findings.unusable(("spec", key), "must be a string that holds YAML, not a mapping", f'Write "{key}: |".')


def check_embedded(manifest: Json, key: str, check: Check, document: Document, findings: Findings) -> None:
    """`key` is the field of the spec that holds the text."""
    text, path, lines = manifest["spec"][key], ("spec", key), Lines()
    parsed = parse_text(text, lines)
    if parsed.problems:
        findings.problems += _problems_in_syntax(text, path, document)
    if errors_in(parsed.problems):
        return
    first, *others = parsed.documents or [None]
    if any(each is not None for each in others):
        findings.error(path, "holds several YAML documents, and the operator reads only the first", "Make them one.")
    elif not isinstance(first, dict | None):
        remedy = f'Write "{key}: |", and below it lines of the form name: value.'
        findings.error(path, "the YAML in this text must be a mapping", remedy)
    else:
        embedded = _Embedded(
            first, document.file, lambda inner: line_in(parsed.documents, lines, (0, *inner)), outer=document, path=path
        )
        inside = Findings(embedded)
        check(first or {}, listed_in(manifest["metadata"].get("annotations", {}).get(ALLOW_UNKNOWN, "")), inside)
        findings.problems += inside.problems


@dataclass(frozen=True, slots=True)
class _Embedded(Document):
    """Its `line_of` counts from the start of the text."""

    outer: Document = field(kw_only=True)
    path: FieldPath = field(kw_only=True)

    def problem(self, path: FieldPath, cause: str, remedy: str = "", severity: Severity = Severity.ERROR) -> Problem:
        problem = problem_at(self.outer, (*self.path, *path), cause, remedy, severity)
        if first_line := _first_line(self.path, self.outer):
            return replace(problem, line=first_line + max(self.line_of(path), 1) - 1)
        return problem


def _first_line(path: FieldPath, document: Document) -> int | None:
    """Known only for a literal block in a file. The lines of any other string are not the file's."""
    line = document.line_of((*path, 0))
    return line if line != document.line_of(path) else None


def _problems_in_syntax(text: str, path: FieldPath, document: Document) -> list[Problem]:
    first_line = _first_line(path, document)
    # Blank lines in front make every line number the file's, also those that a message quotes.
    found = parse_text("\n" * (first_line - 1) + text if first_line else text).problems
    problems = []
    for each in sorted(found, key=lambda each: not each.is_error)[: limits.SHOWN_PROBLEMS]:
        if first_line and each.line:
            problems.append(replace(document.problem(path, each.cause, each.remedy, each.severity), line=each.line))
        else:
            cause = f"on line {each.line} of this text, {each.cause}" if each.line else each.cause
            remedy = each.remedy
            if "\n" not in text.strip():
                remedy += f' To keep the line breaks of a text, start it with "{path[-1]}: |".'
            problems.append(document.problem(path, cause, remedy, each.severity))
    return problems
