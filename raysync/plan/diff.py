"""The fields that differ between two specs, with secrets masked."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from raysync import json_codec
from raysync.document import Json
from raysync.masking import MASK, mask_all, mask_value
from raysync.plan.model import FieldChange
from raysync.spec.groups import groups_by_name, without_groups
from raysync.spec.model import HEAD, Cluster
from raysync.text import printable

_ORDER = "(order)"
_POD_SPEC = "template.spec."
_ABSENT = "(none)"
_SHOWN_LENGTH = 120
_REMEMBERED_BYTES = 64 * 1024


def cluster_changes(old: Cluster, new: Cluster) -> list[FieldChange]:
    changes = field_changes(_beside_groups(old), _beside_groups(new))
    before = groups_by_name(old.manifest)
    for name, group in groups_by_name(new.manifest).items():
        if name in before:
            changes += field_changes(before[name], group, name)
    return changes


def _beside_groups(cluster: Cluster) -> Json:
    return {"metadata": cluster.manifest["metadata"], **without_groups(cluster.manifest["spec"])}


def field_changes(old: Json, new: Json, group: str = "", secret: bool = False) -> list[FieldChange]:
    """`secret` says that every value is one."""
    if old == new:
        return []
    pair = json_codec.encode((old, new))
    if len(pair) > _REMEMBERED_BYTES:
        return _compare(old, new, group, secret)
    return list(_compare_once(pair, group, secret))


@lru_cache(maxsize=256)
def _compare_once(pair: bytes, group: str, secret: bool) -> tuple[FieldChange, ...]:
    """Every round of a roll, or of a change that waits, compares the same two specs."""
    old, new = json_codec.decode(pair)
    return tuple(_compare(old, new, group, secret))


def _compare(old: Json, new: Json, group: str, secret: bool) -> list[FieldChange]:
    from deepdiff import DeepDiff

    before, after = _keyed(old), _keyed(new)
    shown = [_keyed(mask_all(side) if secret else mask_value(side)) for side in (old, new)]
    found = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0, ignore_private_variables=False)
    changes = []
    for level in (level for levels in found.values() for level in levels):
        for path in _leaves(tuple(level.path(output_format="list")), level.t1, level.t2):
            if path[-1] != _ORDER or _reordered(_at(before, path), _at(after, path)):
                pairs = zip((before, after), shown, strict=True)
                values = [None if _at(raw, path) is None else _text(_at(masked, path)) for raw, masked in pairs]
                changes.append(FieldChange(group, _format(path), *values))
    return sorted(changes, key=lambda change: change.path)


def describe(change: FieldChange) -> str:
    place = "head: " if change.group == HEAD else f"group {change.group}: " if change.group else ""
    before, after = (_ABSENT if value is None else value for value in (change.before, change.after))
    if before == after:
        return f"{place}{change.path}  changed (hidden)"
    # Long values, such as scripts, are shown from where they begin to differ.
    same = next((index for index, pair in enumerate(zip(before, after, strict=False)) if len(set(pair)) > 1), None)
    start = min(len(before), len(after)) if same is None else same
    start = max(0, start - 20) if max(len(before), len(after)) > _SHOWN_LENGTH else 0
    return f"{place}{change.path}  {_window(before, start)} -> {_window(after, start)}"


def _window(text: str, start: int) -> str:
    end = start + _SHOWN_LENGTH
    return ("..." if start else "") + text[start:end].replace("\n", "\\n") + ("..." if end < len(text) else "")


class _Whole(str):
    """A list whose items have no names, compared and shown as one value."""


def _keyed(value: Any) -> Any:
    """Named items are matched by name, so that inserting a variable does not show every later one as changed."""
    if isinstance(value, dict):
        return {key: _keyed(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    names = [item.get("name") if isinstance(item, dict) else None for item in value]
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        return _Whole(json.dumps(value, ensure_ascii=False, sort_keys=True))
    items = {f"[{item['name']}]": _keyed({key: each for key, each in item.items() if key != "name"}) for item in value}
    return {**items, _ORDER: "\n".join(map(str, names))}


def _leaves(path: tuple[str, ...], before: Any, after: Any) -> Iterator[tuple[str, ...]]:
    """Opens a part that was added or removed whole."""
    parts = [side for side in (before, after) if isinstance(side, dict)]
    if len(parts) != 1 or not parts[0]:
        yield path
        return
    for key, item in parts[0].items():
        yield from _leaves((*path, key), item, None)


def _at(tree: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def _reordered(before: str | None, after: str | None) -> bool:
    old, new = (before or "").split("\n"), (after or "").split("\n")
    return [name for name in old if name in new] != [name for name in new if name in old]


def _text(value: Any) -> str:
    if value is None:  # Masking changed a name on the way to it.
        return MASK
    return printable(value) or '""' if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _format(path: tuple[str, ...]) -> str:
    text = "".join(part if part.startswith("[") else f".{part}" for part in path).lstrip(".")
    return printable(text.removeprefix(_POD_SPEC)).replace("\n", " ")
