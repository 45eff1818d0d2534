"""The part of a live object that a server-side apply touches: what it sets, and what it set last time and now drops."""

import json
from typing import Any

from raysync.document import Json
from raysync.plan.matching import shaped_like


def touched_part(live: Any, wanted: Any, owned: Json | None) -> Any:
    """`owned` is what the last apply set here, in the notation of managedFields. None if it set nothing."""
    if owned is None:
        return shaped_like(live, wanted)
    if not owned:  # It is replaced whole.
        return live
    if isinstance(live, list):
        return _touched_items(live, wanted if isinstance(wanted, list) else [], owned)
    if not isinstance(live, dict):
        return live
    wanted = wanted if isinstance(wanted, dict) else {}
    touched = (key for key in live if key in wanted or f"f:{key}" in owned)
    return {key: touched_part(live[key], wanted.get(key), owned.get(f"f:{key}")) for key in touched}


def _touched_items(live: list[Any], wanted: list[Any], owned: Json) -> list[Any]:
    """The items of such a list are named by some of their fields, as a port is by its number and protocol."""
    entries = [(json.loads(name[2:]), fields) for name, fields in owned.items() if name.startswith("k:")]
    if not entries:
        return live
    items = []
    for item in live:
        key, fields = next((entry for entry in entries if entry[0].items() <= item.items()), (None, None))
        if key is None:
            items.append(item)
            continue
        # A key that the manifest leaves out has its default.
        match: Json = next((each for each in wanted if all(each.get(k, v) == v for k, v in key.items())), {})
        items.append(touched_part(item, match, fields))
    return items
