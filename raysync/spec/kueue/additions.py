"""What Kueue adds to a pod template when it admits a workload.

A flavor or an admission check can add any label, annotation, selector or toleration, and the field managers do not
tell which: all worker groups are one field. So an entry in those places is Kueue's unless the author wrote it.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from raysync.document import Json
from raysync.spec import annotations
from raysync.spec.kueue import marks

# Each place that admission writes to, and the part of the template that holds it.
_MAPS = {"labels": "metadata", "annotations": "metadata", "nodeSelector": "spec"}
_LISTS = {"tolerations": "spec", "schedulingGates": "spec"}
_PLACES = _MAPS | _LISTS


class Entry(NamedTuple):
    place: str
    # A map's key, or all that a list's item says.
    key: str
    value: Any

    @property
    def name(self) -> str:
        return f"{self.place}:{self.key}"


ELASTIC_GATE = Entry("schedulingGates", f"name={marks.ELASTIC_GATE}", {"name": marks.ELASTIC_GATE})
_KNOWN_BY_NAME = frozenset(
    {
        *(f"labels:{marks.PREFIX}{key}" for key in ("podset", "local-queue-name", "cluster-queue-name")),
        *(f"annotations:{marks.PREFIX}{key}" for key in ("workload", "workload-slice-name")),
        f"schedulingGates:name={marks.PREFIX}topology",
        ELASTIC_GATE.name,
    }
)


def entry_names(template: Json) -> list[str]:
    return sorted(entry.name for entry in _entries(template))


def added_to(template: Json, authors: Collection[str]) -> list[Entry]:
    """`authors` are the names of the entries that the workload's author wrote."""
    return [entry for entry in _entries(template) if entry.name not in authors]


def surely_added_to(template: Json) -> list[Entry]:
    """For when it is not known what the author wrote."""
    return [entry for entry in _entries(template) if entry.name in _KNOWN_BY_NAME]


def without(template: Json, entries: Collection[Entry]) -> Json:
    for entry in entries:
        if entry.place in _MAPS:
            kept: Any = {key: value for key, value in _at(template, entry.place).items() if key != entry.key}
        else:
            kept = [item for item in _at(template, entry.place) if item != entry.value]
        template = _with(template, entry.place, kept)
    return template


def with_entries(template: Json, entries: Collection[Entry]) -> Json:
    """An entry that the template has already stays as it is."""
    present = set(entry_names(template))
    for entry in (each for each in entries if each.name not in present):
        found = _at(template, entry.place)
        grown = {**found, entry.key: entry.value} if entry.place in _MAPS else [*found, entry.value]
        template = _with(template, entry.place, grown)
    return template


def contradicted_selector(template: Json, added: Collection[Entry]) -> str | None:
    """The key of a node selector that the admission set, and that the template gives another value."""
    selector = _at(template, "nodeSelector")
    chosen = (entry for entry in added if entry.place == "nodeSelector")
    return next((entry.key for entry in chosen if selector.get(entry.key, entry.value) != entry.value), None)


def _entries(template: Json) -> Iterator[Entry]:
    for place in _MAPS:
        for key, value in _at(template, place).items():
            if not key.startswith(annotations.PREFIX):
                yield Entry(place, key, value)
    for place in _LISTS:
        for item in _at(template, place):
            said = (f"{key}={value}" for key, value in sorted(item.items()) if value not in (None, ""))
            yield Entry(place, ",".join(said), item)


def _at(template: Json, place: str) -> Any:
    return (template.get(_PLACES[place]) or {}).get(place) or ({} if place in _MAPS else [])


def _with(template: Json, place: str, content: Any) -> Json:
    part = {key: value for key, value in (template.get(_PLACES[place]) or {}).items() if key != place}
    if content:
        part[place] = content
    return {**template, _PLACES[place]: part}
