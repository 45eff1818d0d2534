"""Who, other than raysync, has written which fields of an object, by its managedFields."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from raysync.document import Json
from raysync.state import labels
from raysync.text import one_line


class Writer(NamedTuple):
    manager: str
    # The entry's `fieldsV1`. It is looked into only when there is drift.
    fields: Json


def writers_in(managed_fields: Iterable[Json]) -> tuple[Writer, ...]:
    """Nothing is kept of an object that only raysync has written."""
    entries = (entry for entry in managed_fields if entry.get("subresource") != "status")
    writers = tuple(Writer(entry.get("manager", ""), entry.get("fieldsV1") or {}) for entry in entries)
    return writers if any(writer.manager != labels.FIELD_MANAGER for writer in writers) else ()


def writers_of(writers: Iterable[Writer], paths: Collection[str]) -> tuple[str, ...]:
    """The other managers that own one of these dotted paths, part of one, or a field that holds one."""
    found = set()
    for writer in writers:
        owned = dict(_owned(writer.fields))
        if writer.manager != labels.FIELD_MANAGER:
            if any(_holds(each, path) or _holds(path, each) for each in owned for path in paths):
                found.add(one_line(writer.manager, 100))
        # Whoever changes a value takes it over, so one that raysync still shares is as raysync wrote it.
        elif any(owned.get(path) == {} for path in paths):
            return ()
    return tuple(sorted(found))


def _holds(outer: str, inner: str) -> bool:
    return inner == outer or inner.startswith((f"{outer}.", f"{outer}["))


def _owned(fields: Json, parent: str = "") -> Iterator[tuple[str, Json]]:
    """Each field, with what is owned inside it. A list counts as one field."""
    for key, inside in fields.items():
        if key.startswith("f:"):
            path = parent + key.removeprefix("f:")
            if any(each.startswith("f:") for each in inside):
                yield from _owned(inside, f"{path}.")
            else:
                yield path, inside
