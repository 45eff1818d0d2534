"""One file of YAML or JSON -> the documents that kubectl would find in it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import yaml

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.lazy import lazy
from raysync.problems import Problem
from raysync.source.budget import Budget
from raysync.source.yaml.decoding import decode
from raysync.values import replace
from raysync.yaml_reader import diagnosis
from raysync.yaml_reader.builder import Builder, Lines, Refused, line_in


def parse(
    data: bytes, file: str, budget: Budget | None = None, *, keeps_last_duplicate: bool = False
) -> tuple[list[Document], list[Problem]]:
    """A document with an error is left out. After a syntax error all are, as nobody knows where each one ends."""
    try:
        documents, problems = _parse(data, file, budget or Budget(), keeps_last_duplicate)
    except Refused as refusal:
        documents, problems = [], [refusal.problem]
    # Errors go first, so that a flood of warnings cannot push them out.
    problems.sort(key=lambda problem: not problem.is_error)
    return documents, [replace(problem, file=file) for problem in problems[: limits.SHOWN_PROBLEMS]]


def _parse(data: bytes, file: str, budget: Budget, keeps_last_duplicate: bool) -> tuple[list[Document], list[Problem]]:
    if len(data) > limits.FILE_BYTES:
        raise Refused(0, f"the file is larger than {limits.FILE_BYTES // limits.MIB} MiB", "Split it.")
    text = decode(data)
    if problem := diagnosis.merge_conflict(text) or diagnosis.lfs_pointer(text):
        return [], [problem]
    try:
        builder = Builder(text, keeps_last_duplicate=keeps_last_duplicate)
        try:
            bodies = builder.documents()
        finally:
            budget.spend(builder.copied, file)
    except Refused as refusal:
        return [], [diagnosis.blame_template(text, refusal.problem)]
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        return [], [diagnosis.syntax_error(text, error)]

    documents, problems = [], builder.problems
    finder = _LineFinder(text, builder.first_lines)
    has_braces = "{{" in text
    for number, body in enumerate(bodies):
        for path, item in _flatten(body, (number,)):
            document = Document(item, file, partial(finder.line_of, path))
            errors = _broken_list(document) or (diagnosis.quoted_templates(document) if has_braces else [])
            problems += errors
            if not errors:
                documents.append(document)
    if len(documents) > limits.DOCUMENTS_PER_FILE:
        raise Refused(0, f"the file has more than {limits.DOCUMENTS_PER_FILE:,} documents", "Split it.")
    return documents, problems


def _flatten(body: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    kind = body.get("kind") if isinstance(body, dict) else None
    if isinstance(kind, str) and kind.endswith("List") and isinstance(body.get("items", 0), list | None):
        for index, item in enumerate(body["items"] or ()):
            # The API server leaves the type out of the items of a typed list.
            if kind != "List" and isinstance(item, dict) and not item.keys() & {"kind", "apiVersion"}:
                item = {"apiVersion": body.get("apiVersion"), "kind": kind.removesuffix("List"), **item}
            yield from _flatten(item, (*path, "items", index))
    elif body is not None:
        yield path, body


def _broken_list(document: Document) -> list[Problem]:
    # Passed on as an unknown kind, it would make the clusters in it look deleted.
    if isinstance(document.body, dict) and document.body.get("kind") in ("List", "RayClusterList"):
        return [document.problem(("items",), "a List needs a list of items", "Start each item with a dash.")]
    return []


class _LineFinder:
    """Parses the file a second time, and only if somebody asks for a line inside a document."""

    def __init__(self, text: str, first_lines: list[int]) -> None:
        self._text, self._first_lines = text, first_lines

    @lazy
    def _parsed(self) -> tuple[list[Any], Lines]:
        lines: Lines = {}
        return Builder(self._text, lines).documents(), lines

    def line_of(self, document: FieldPath, field: FieldPath) -> int:
        if len(document) == 1 and not field:
            return self._first_lines[int(document[0])]
        return line_in(*self._parsed, (*document, *field))
