"""The patterns of a .raysyncignore, which are those of a .gitignore."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from raysync.source import limits
from raysync.source.files.tree import Unreadable
from raysync.source.yaml.builder import Refused
from raysync.source.yaml.decoding import decode
from raysync.source.yaml.diagnosis import merge_conflict


class Rule(NamedTuple):
    # How many names of a path lead to the folder of the rule's file.
    depth: int
    parts: tuple[str, ...]
    folders_only: bool
    keeps: bool


def rules_in(data: bytes, depth: int) -> tuple[Rule, ...]:
    if len(data) > limits.IGNORE_BYTES:
        raise Unreadable(f"the file is larger than {limits.IGNORE_BYTES // 1024} KiB", "Use wildcards.")
    try:
        text = decode(data)
    except Refused as refusal:
        raise Unreadable(refusal.problem.cause, refusal.problem.remedy) from None
    if conflict := merge_conflict(text):
        raise Unreadable(conflict.cause, conflict.remedy)
    lines = (line.rstrip() for line in text.splitlines())
    return tuple(_rule(line, depth) for line in lines if line.strip("!/") and not line.startswith("#"))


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
