"""Who, other than raysync, has written which fields of an object, by its managedFields."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from raysync.document import Json
from raysync.state import labels
from raysync.text import one_line


class Writer(NamedTuple):
    manager: str
    # The entry's `fieldsV1`. It is looked into only when there is drift.
    fields: Json


def writers_in(managed_fields: Iterable[Json]) -> tuple[Writer, ...]:
    return tuple(
        Writer(entry.get("manager", ""), entry.get("fieldsV1") or {})
        for entry in managed_fields
        if entry.get("manager") != labels.FIELD_MANAGER and entry.get("subresource") != "status"
    )


def writers_of(writers: Iterable[Writer], paths: Iterable[str]) -> tuple[str, ...]:
    """The managers that own one of these dotted paths, part of one, or a field that holds one."""
    paths = list(paths)
    found = {
        one_line(writer.manager, 100)
        for writer in writers
        if any(_holds(owned, path) or _holds(path, owned) for owned in _owned(writer.fields) for path in paths)
    }
    return tuple(sorted(found))


def _holds(outer: str, inner: str) -> bool:
    return inner == outer or inner.startswith((f"{outer}.", f"{outer}["))


def _owned(fields: Json, parent: str = "") -> Iterator[str]:
    """A list counts as one field."""
    for key, inside in fields.items():
        if key.startswith("f:"):
            path = parent + key.removeprefix("f:")
            if any(each.startswith("f:") for each in inside):
                yield from _owned(inside, f"{path}.")
            else:
                yield path
