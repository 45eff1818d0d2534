"""Names the likely cause of a file that does not parse. No text from the file is repeated, as it may be a secret."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.reader import ReaderError

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.problems import Problem

_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_TEMPLATE = re.compile(r"^(?:[^#\"']*[\s\[,])?(?:\{\{|\{%)")
_HELM_VALUE = re.compile(r"\{\{[^{}]{0,200}\.(?:Values|Release|Chart)\.")
_ODD_SPACE = re.compile(r"[ -]*(?:[\w./][-\w./]*:)?[\xa0\u2000-\u200a\u202f\u3000]")
_TAB_INDENT = re.compile(r"[ -]*\t")
# Only the pure-Python parser quotes what it found.
_QUOTED_INPUT = re.compile(r",? but (?:found|got) .*|(?<=character) ['\"].+['\"]|(?<=handle) ['\"].+['\"]")
_UNRENDERED = (
    "this is a template that has not been rendered ({{ ... }})",
    "Render it first, as in `helm template ... | raysync plan -`.",
)
_REMEDIES = {
    "mapping values": "Check the indentation, and quote a value that holds a colon and a space.",
    "cannot start any token": "Quote a value that starts with @, ` or %.",
    "escape": "Double the backslash, or use single quotes.",
    "end of stream": "Close the quote or bracket.",
}


def merge_conflict(text: str) -> Problem | None:
    # Looked for before parsing, because markers between documents can be valid YAML.
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (match := _CONFLICT.search(text)):
        line = text.count("\n", 0, match.start()) + 1
        return Problem("the file has a merge-conflict marker", "Finish the merge and remove the markers.", line=line)
    return None


def lfs_pointer(text: str) -> Problem | None:
    # It is valid YAML, and would make the clusters in the real file look deleted.
    if text.startswith("version https://git-lfs."):
        return Problem("the file is a Git LFS pointer", "Commit manifests as ordinary files.", line=1)
    return None


def syntax_error(text: str, error: Exception) -> Problem:
    if isinstance(error, ReaderError):
        match = _CONTROL.search(text)
        line = text.count("\n", 0, match.start()) + 1 if match else 0
        return Problem("the file has a control character", "Remove it, and save the file as UTF-8 text.", line=line)
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return Problem("invalid YAML: an escape or a tag names no character", "Correct it, or use single quotes.")
    lines = text.split("\n")
    found = min(error.problem_mark.line + 1, len(lines))
    begun = error.context_mark.line + 1 if error.context_mark else found
    what = _QUOTED_INPUT.sub("", error.problem or "")
    # libyaml can look so far ahead that it reaches its own limit before we reach ours.
    if "nesting depth" in what:
        return Problem(f"values are nested more than {limits.NESTING} deep", "Flatten them.", line=found)
    if "tab character" in what or _TAB_INDENT.match(lines[found - 1]) or _is_tab(lines[found - 1], error):
        return Problem("YAML does not allow a tab here", "Indent with spaces.", line=found)
    if lines[found - 1].startswith("```"):
        return Problem("this is a Markdown code fence, not YAML", "Remove the lines that start with ```.", line=found)
    # The parser stumbles only on the line after.
    for number in (found, found - 1):
        if number and _ODD_SPACE.match(lines[number - 1]):
            cause = "this line has a no-break or wide space, which YAML does not count as a space"
            return Problem(cause, "Type an ordinary space in its place.", line=number)
    # These are noticed only further down, often at the end of the file.
    line = begun if "end of stream" in what or "expected ':'" in what else found
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in what), "Check the indentation and quotes.")
    context = f" in what starts on line {begun}" if begun != line else ""
    return blame_template(text, Problem(f"invalid YAML: {what}{context}", remedy, line=line))


def blame_template(text: str, problem: Problem) -> Problem:
    """A template action on the line of an error, or on the one before, explains it better than the parser can."""
    lines = text.split("\n")
    for line in (problem.line, problem.line - 1):
        if 0 < line <= len(lines) and _TEMPLATE.match(lines[line - 1]):
            return Problem(*_UNRENDERED, line=line)
    return problem


def quoted_templates(document: Document, runs_ray: bool = False) -> list[Problem]:
    """Template actions inside strings are valid YAML, and Vault or Grafana need theirs, so only sure ones count.

    `runs_ray` says that the document holds a cluster, though it is no RayCluster.
    """
    is_cluster = runs_ray or (isinstance(document.body, dict) and document.body.get("kind") == "RayCluster")
    return [
        document.problem(path, *_UNRENDERED)
        for path, text in _strings_with_braces(document.body, ())
        if path in (("kind",), ("apiVersion",)) or (is_cluster and _is_unrendered_in_cluster(path, text))
    ]


def _is_unrendered_in_cluster(path: FieldPath, text: str) -> bool:
    never_has_braces = path[-1] in ("image", "groupName") or "rayStartParams" in path
    return never_has_braces or bool(_HELM_VALUE.search(text))


def _strings_with_braces(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, str) and "{{" in value:
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings_with_braces(item, (*path, key))


def _is_tab(line: str, error: yaml.MarkedYAMLError) -> bool:
    return error.problem_mark is not None and line[error.problem_mark.column :].startswith("\t")
