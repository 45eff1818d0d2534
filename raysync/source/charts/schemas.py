"""Helm loads whatever a values.schema.json refers to, from any server or file. Such a schema is kept from it."""

import json
import posixpath
import re
from typing import Any

_FILE = "values.schema.json"
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# Helm has these built in.
_DRAFT = re.compile(r"https?://json-schema\.org/(?:draft-0[467]/|draft/(?:2019-09|2020-12)/)?schema#?")


def is_unsafe_schema(path: str, data: bytes) -> bool:
    if posixpath.basename(path) != _FILE or not data.strip():
        return False
    try:
        return _refers_outside(json.loads(data))
    except (ValueError, RecursionError):
        return True


def without_unsafe_schema(path: str, data: bytes) -> bytes:
    return b"{}" if is_unsafe_schema(path, data) else data


def _refers_outside(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_refers_outside, value))
    if not isinstance(value, dict):
        return False
    if any(isinstance(target := value.get(key), str) and not target.startswith("#") for key in _REFERENCES):
        return True
    if isinstance(draft := value.get("$schema"), str) and not _DRAFT.fullmatch(draft):
        return True
    return any(map(_refers_outside, value.values()))
