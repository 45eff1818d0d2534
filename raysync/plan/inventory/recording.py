"""Brings the inventory's pages up to date. Only a page that changes is written, and no crash loses an entry."""

import zlib
from collections.abc import Collection, Iterable, Mapping

from raysync import json_codec
from raysync.plan.steps import Stage, Step, Verb, create
from raysync.spec.ignored_fields import ignored_paths, with_values_of
from raysync.spec.model import Companion, ObjectId
from raysync.state.inventory import Entry, Inventory, Page, page_key, secret_from
from raysync.state.kinds import INVENTORY
from raysync.state.labels import Owner
from raysync.values import replace

# Compressed. A Secret holds 1 MiB.
PAGE_BYTES = 800_000

Entries = dict[ObjectId, Entry]


def record(
    inventory: Inventory, companions: Iterable[Companion], departed: Collection[ObjectId], owner: Owner
) -> list[Step]:
    """Any entry that is among neither stays as it is: this run may have seen only a part of the source."""
    wanted = {
        each: replace(entry, body=None) if each in departed else entry for each, entry in inventory.entries.items()
    }
    wanted |= {entry.id: _with_first_values(entry, wanted.get(entry.id)) for entry in map(_entry_for, companions)}
    return [] if wanted == inventory.entries else _rewrite(inventory, wanted, owner)


def forget(inventory: Inventory, gone: Collection[ObjectId], owner: Owner) -> list[Step]:
    steps = []
    for page in inventory.pages:
        kept = {each: entry for each, entry in page.entries.items() if each not in gone}
        if len(kept) < len(page.entries):
            steps.append(_write(page, kept, owner))
    return steps


def _entry_for(companion: Companion) -> Entry:
    entry = Entry(companion.api_version, companion.kind, companion.key, companion.body)
    is_too_large = len(json_codec.encode(companion.body)) > PAGE_BYTES and _size([entry]) > PAGE_BYTES
    return replace(entry, body=None) if is_too_large else entry


def _with_first_values(entry: Entry, stored: Entry | None) -> Entry:
    """An ignored field keeps its first value, as in the object itself. A chart may render a new one each time."""
    if not (entry.body and stored and stored.body):
        return entry
    paths = ignored_paths(entry.body).values()
    return replace(entry, body=with_values_of(entry.body, stored.body, paths))


def _size(entries: Iterable[Entry]) -> int:
    """Compressed together, they take no more."""
    return sum(len(zlib.compress(json_codec.encode(each.content))) for each in entries)


def _rewrite(inventory: Inventory, wanted: Entries, owner: Owner) -> list[Step]:
    """An entry that outgrows its page moves to a new one, which is created before the old one is written."""
    home = {each: page.number for page in inventory.pages for each in page.entries}
    new = {each: entry for each, entry in sorted(wanted.items()) if each not in home}
    moving: Entries = {}
    steps = []
    for page in inventory.pages:
        entries = {each: wanted[each] for each in page.entries if home[each] == page.number}
        if entries == page.entries and not new:
            continue
        kept = _take_pageful(entries, PAGE_BYTES)
        moving |= entries
        kept |= _take_pageful(new, PAGE_BYTES - _size(kept.values()))
        if kept != page.entries:
            steps.append(_write(page, kept, owner))
    moving |= new
    number = max((page.number for page in inventory.pages), default=0)
    while moving:
        number += 1
        steps.append(
            create(INVENTORY, secret_from(Page(number, _take_pageful(moving, PAGE_BYTES, 1)), owner), Stage.RECORD)
        )
    return steps


def _take_pageful(entries: Entries, room: int, at_least: int = 0) -> Entries:
    """Removes from `entries` those that it returns."""
    taken: Entries = {}
    for each in list(entries):
        size = _size([entries[each]])
        if size <= room or len(taken) < at_least:
            taken[each], room = entries.pop(each), room - size
    return taken


def _write(page: Page, entries: Mapping[ObjectId, Entry], owner: Owner) -> Step:
    key = page_key(owner, page.number)
    if not entries:
        return Step(Verb.DELETE, INVENTORY, key, Stage.FORGET, uid=page.uid, version=page.version)
    data = secret_from(Page(page.number, entries), owner)["data"]
    patch = {"metadata": {"uid": page.uid, "resourceVersion": str(page.version)}, "data": data}
    return Step(Verb.PATCH, INVENTORY, key, Stage.FORGET, patch)
