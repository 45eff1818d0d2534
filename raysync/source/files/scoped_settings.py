"""The keys of raysync.yaml that hold for the files in its folder and below: `substitute`, and two switches."""

import re
from collections.abc import Collection
from typing import Any

from raysync import json_codec
from raysync.document import Document, FolderSettings
from raysync.problems import Failure
from raysync.spec.findings import Findings, nearest
from raysync.spec.schema.settings import (
    PLACEHOLDER_NAME_PATTERN,
    RESTART_KEY,
    SCOPED_FIELDS,
    SUBSTITUTE_KEY,
    SWITCH_FIELDS,
)
from raysync.spec.switches import PRUNE_COMPANIONS_KEY

_NAME = re.compile(PLACEHOLDER_NAME_PATTERN, re.ASCII)
_BOOLEAN_KEYS = {
    "true": re.compile(rb"\b(y|yes|on)\s*:", re.IGNORECASE),
    "false": re.compile(rb"\b(n|no|off)\s*:", re.IGNORECASE),
}
_EXAMPLE = f"Write it as {SUBSTITUTE_KEY}: {{NAME: value}}."


def folder_settings_of(document: Document, data: bytes, folder: str, known: Collection[str]) -> list[FolderSettings]:
    """Raises Failure, since without these settings sync would apply placeholders, or let a held change go live."""
    body, findings = document.body, Findings(document)
    for key in body:
        if key not in known and (guess := nearest(key, SCOPED_FIELDS)):
            findings.error((key,), "unknown field", f'Did you mean "{guess}"?')
    for key in SWITCH_FIELDS:
        if not isinstance(body.get(key, False), bool):
            findings.error((key,), "must be true or false", "Write it without quotes.")
    values = _values(body[SUBSTITUTE_KEY], data, findings) if SUBSTITUTE_KEY in body else None
    if findings.failed:
        raise Failure(findings.problems)
    if body.keys().isdisjoint(SCOPED_FIELDS):
        return []
    return [FolderSettings(document.file, folder, values, body.get(RESTART_KEY), body.get(PRUNE_COMPANIONS_KEY))]


def _values(given: Any, data: bytes, findings: Findings) -> tuple[tuple[str, str], ...]:
    if not isinstance(given, dict):
        findings.error((SUBSTITUTE_KEY,), "must be a mapping", _EXAMPLE)
        return ()
    values = []
    for key, value in given.items():
        path, name = (SUBSTITUTE_KEY, key), _as_spelt(key, data)
        if not _NAME.fullmatch(name):
            findings.error(path, "is not the name of a placeholder", 'Use letters, digits and "_".')
        elif name in _BOOLEAN_KEYS:
            findings.error(path, f"YAML reads this name as {name}", "Put it in quotes.")
        elif isinstance(value, str):
            values.append((name, value))
        elif value is None or isinstance(value, dict | list):
            findings.error(path, "must be text", 'Put it in quotes. For an empty value, write "".')
        elif _is_written(name, text := json_codec.encode(value).decode(), data):
            values.append((name, text))
        else:
            findings.error(path, "YAML does not read this value as it is written", "Put it in quotes.")
    return tuple(values)


def _as_spelt(key: str, data: bytes) -> str:
    """YAML reads names such as N and ON as booleans. The spelling is taken from the file, if it has only one."""
    if key not in _BOOLEAN_KEYS:
        return key
    spellings = set(_BOOLEAN_KEYS[key].findall(data))
    return spellings.pop().decode() if len(spellings) == 1 else key


def _is_written(name: str, text: str, data: bytes) -> bool:
    """The version 2.10 reads as 2.1, the commit 0123456 as an octal number, and the country `no` as false."""
    entry = rf"""\b{name}["']?\s*:\s*{re.escape(text)}\s*(?:[,}}#]|$)"""
    return bool(re.search(entry.encode(), data, re.MULTILINE))
