"""The patterns of a .raysyncignore, which are those of a .gitignore.

A few rare forms are not matched as Git matches them. They get a warning and keep their effect, because matching more
would make clusters leave the source on an upgrade.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from raysync import limits
from raysync.problems import Problem, Severity
from raysync.source.files.tree import Unreadable
from raysync.source.yaml.decoding import decode
from raysync.yaml_reader.builder import Refused
from raysync.yaml_reader.diagnosis import merge_conflict

# An escaped character, a set in brackets, which may lack its end, or a run of characters that are neither.
_TOKEN = re.compile(r"\\.?|\[[!^]?\]?(?:\\.|[^\]])*\]?|[^\\\[]+")
_CLOSED_SET = re.compile(r"\[[!^]?+.+\]")


class Rule(NamedTuple):
    # How many names of a path lead to the folder of the rule's file.
    depth: int
    parts: tuple[str, ...]
    folders_only: bool
    keeps: bool


class _Difference(NamedTuple):
    """A way in which a pattern means something else here than in Git."""

    cause: str
    remedy: str


def rules_in(data: bytes, depth: int, file: str) -> tuple[tuple[Rule, ...], list[Problem]]:
    """The file's rules, and a warning for each that Git would read differently."""
    if len(data) > limits.IGNORE_BYTES:
        raise Unreadable(f"the file is larger than {limits.IGNORE_BYTES // 1024} KiB", "Use wildcards.")
    try:
        text = decode(data)
    except Refused as refusal:
        raise Unreadable(refusal.problem.cause, refusal.problem.remedy) from None
    if conflict := merge_conflict(text):
        raise Unreadable(conflict.cause, conflict.remedy)
    rules, warnings = [], []
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith("#") or not line.rstrip().strip("!/"):
            continue
        rules.append(_rule(line.rstrip(), depth))
        if difference := _difference_from_git(line):
            warnings.append(Problem(*difference, file, number, severity=Severity.WARNING))
    return tuple(rules), warnings


def is_ignored(rules: Sequence[Rule], path: tuple[str, ...], is_folder: bool) -> bool:
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and _matches(rule.parts, path[rule.depth :]):
            return not rule.keeps
    return False


def _rule(line: str, depth: int) -> Rule:
    pattern = line.removeprefix("!").rstrip("/").replace("[^", "[!")
    pattern = re.sub(r"\\(.)", lambda match: f"[{match[1]}]" if match[1] in "*?[" else match[1], pattern)
    parts = pattern.lstrip("/").split("/") if "/" in pattern else ["**", pattern]
    # A final ** means what is inside a folder, and not the folder.
    if parts[-1] == "**":
        parts.append("*")
    return Rule(depth, tuple(parts), line.endswith("/"), line.startswith("!"))


def _difference_from_git(line: str) -> _Difference | None:
    pattern = line.rstrip().removeprefix("!")
    tokens = _TOKEN.findall(pattern)
    for token in tokens:
        if token.startswith("[") and (difference := _difference_in_set(token)):
            return difference
    ends_in_backslash = tokens[-1] == "\\"
    if ends_in_backslash or line.rstrip(" ") != line.rstrip():
        return _Difference("a backslash or tab at the end of a pattern is not supported", "Remove it, or write ?.")
    if any(len(part) > 2 and not part.strip("*") for part in pattern.split("/")):
        return _Difference("three or more asterisks match one name here, and any folders in Git", "Write ** or *.")
    if "//" in pattern:
        return _Difference("a pattern with // matches nothing in Git", "Write one slash.")
    if "\\/" in tokens:
        return _Difference("a backslash before a slash is not supported", "Remove the backslash.")
    if "\\[^" in pattern:
        return _Difference("a ^ after an escaped [ is not supported", "Write ? in place of the ^.")
    return None


def _difference_in_set(token: str) -> _Difference | None:
    if re.search(r"\[:[a-z]+:\]", token[1:]):
        cause = "a POSIX class such as [[:digit:]] is not supported, and does not match what it does in Git"
        return _Difference(cause, "List the characters instead, as in [0-9] or [a-zA-Z].")
    if not _CLOSED_SET.fullmatch(token):
        return _Difference("a pattern with an unclosed [ matches nothing in Git", "Close it, or write \\[.")
    if "\\" in token:
        return _Difference(
            "escapes in brackets are not supported", "Remove the backslash, and put a ] first or a - last."
        )
    if "/" in token:
        return _Difference("a slash in brackets is not supported", "Remove the slash: it never matches.")
    if "[^" in token[1:]:
        return _Difference("[^ inside brackets is not supported", "Put another character between them.")
    members = re.sub(r"^\[[!^]?", "", token[:-1])
    if any(low > high for low, high in re.findall(r"(.)-(.)", members)):
        return _Difference("a range in brackets runs backwards", "Put its lower end first.")
    return None


def _matches(parts: tuple[str, ...], names: tuple[str, ...]) -> bool:
    """Tracks how many names the parts so far can cover, so that no pattern takes exponential time."""
    covered = {0}
    for part in parts:
        if part == "**":
            covered = set(range(min(covered), len(names) + 1))
        else:
            covered = {count + 1 for count in covered if count < len(names) and fnmatchcase(names[count], part)}
        if not covered:
            return False
    return len(names) in covered
