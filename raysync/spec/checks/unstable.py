"""Refuses an object that its chart renders differently each time. Every new render would change it, and roll pods."""

from typing import Any

from raysync.document import Document, FieldPath, Json
from raysync.spec.annotations import IGNORE_FIELDS
from raysync.spec.findings import Findings
from raysync.spec.ignored_fields import Path, listed_in, overlap, parse_path

_CAUSE = "the chart renders this differently each time, as it does with a random value or the time"
_FIX_IT = "Give it a fixed value"
_IDENTITY = (("metadata", "name"), ("metadata", "namespace"))
_NAME_OF_AN_ITEM: tuple[FieldPath, ...] = (("name",), ("groupName",))


def check_unstable_fields(document: Document, findings: Findings) -> None:
    ignored = _ignored_in(document.body)
    for field in document.unstable_fields:
        path = _by_names(document.body, field)
        if any(len(each) <= len(path) and overlap(each, path) for each in ignored):
            continue
        text = _written(path, field)
        if len(path) < 2 or path in _IDENTITY or parse_path(text) != path:
            findings.error(field, _CAUSE, f"{_FIX_IT}.")
        else:
            remedy = f"{_FIX_IT}, or keep its first one with the object's annotation {IGNORE_FIELDS}: {text}"
            is_cluster = document.body["kind"] == "RayCluster"
            findings.error(field, _CAUSE, remedy + (" (under the kuberay driver)." if is_cluster else "."))


def _ignored_in(body: Json) -> list[Path]:
    metadata = body.get("metadata")
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    listed = annotations.get(IGNORE_FIELDS) if isinstance(annotations, dict) else None
    return [path for text in listed_in(listed) if (path := parse_path(text))] if isinstance(listed, str) else []


def _by_names(value: Any, field: FieldPath) -> Path:
    """As the annotation names a field. It can pick a list's item only by name, so the path ends at any other list."""
    steps: list[str] = []
    for step in field:
        value = value[step]
        if isinstance(step, int):
            name = value.get("groupName", value.get("name")) if isinstance(value, dict) else None
            if not isinstance(name, str) or field[len(steps) + 1 :] in _NAME_OF_AN_ITEM:
                break
            step = name
        steps.append(step)
    return tuple(steps)


def _written(path: Path, field: FieldPath) -> str:
    """Brackets pick a list's item, or hold a key that is no plain word."""
    text = ""
    for name, step in zip(path, field, strict=False):
        is_plain_key = isinstance(step, str) and name.replace("-", "_").isidentifier()
        text += f".{name}" if is_plain_key else f"[{name}]"
    return text.lstrip(".")
