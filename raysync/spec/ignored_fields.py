"""The annotation raysync.dev/ignore-fields, which lists the fields of an object that another controller writes.

A path is a series of steps, each `.name` or `[name]`. In a list, a step picks an item by name, and `[*]` picks all.
"""

import re
from collections.abc import Iterable
from typing import Any

from raysync.document import Json
from raysync.spec.annotations import IGNORE_FIELDS

Path = tuple[str, ...]

ANY = "*"
SUSPEND: Path = ("spec", "suspend")
_STEP = re.compile(r"(?:^|\.)([-\w]+)|\[([-\w./]+|\*)\]", re.ASCII)


def listed_in(annotation: str) -> list[str]:
    return annotation.replace(",", " ").split()


def parse_path(text: str) -> Path | None:
    steps = list(_STEP.finditer(text))
    is_whole = "".join(step[0] for step in steps) == text and text[:1].isalpha()
    return tuple(step[1] or step[2] for step in steps) if is_whole else None


def ignored_paths(manifest: Json) -> dict[str, Path]:
    """By how each is written. A live object is not validated, so what is no path is passed over."""
    annotation = (manifest["metadata"].get("annotations") or {}).get(IGNORE_FIELDS, "")
    return {text: path for text in listed_in(annotation) if (path := parse_path(text))}


def stored_paths(companion: Json) -> list[Path]:
    """The ignored fields where the API server keeps them: a Secret's `stringData` goes into its `data`."""
    is_secret = (companion["apiVersion"], companion["kind"]) == ("v1", "Secret")
    paths = ignored_paths(companion).values()
    return [("data", *path[1:]) if is_secret and path[0] == "stringData" else path for path in paths]


def overlap(one: Path, other: Path) -> bool:
    """Whether one of them is, or lies inside, the other."""
    return all(ANY in pair or pair[0] == pair[1] for pair in zip(one, other, strict=False))


def is_replica_count(path: Path) -> bool:
    return len(path) == 4 and overlap(path, ("spec", "workerGroupSpecs", ANY, "replicas"))


def with_values_of(target: Json, source: Json, paths: Iterable[Path]) -> Json:
    """`target` with these fields as `source` has them, or lacks them. Neither argument is changed."""
    for path in paths:
        target = _taken(target, source, path)
    return target


def _taken(target: Any, source: Any, path: Path) -> Any:
    """None stands for an absent field."""
    if not path:
        return source
    if isinstance(target, list) or isinstance(source, list):
        result: Any = _taken_in_list(target or [], source or [], path)
    elif isinstance(target, dict | None) and isinstance(source, dict | None):
        result = _taken_in_map(target or {}, source or {}, path)
    else:
        return target
    if result:
        return result
    # What is emptied goes too, unless it is meant to be there and empty.
    if not target:
        return target
    return None if source is None else result


def _taken_in_map(target: Json, source: Json, path: Path) -> Json:
    keys = [*target, *source] if path[0] == ANY else [path[0]]
    taken = {key: _taken(target.get(key), source.get(key), path[1:]) for key in keys}
    return {key: value for key, value in (target | taken).items() if value is not None or key not in taken}


def _taken_in_list(target: list[Any], source: list[Any], path: Path) -> list[Any]:
    def is_picked(item: Any) -> bool:
        return _name(item) is not None and path[0] in (ANY, _name(item))

    theirs = {_name(item): item for item in source if is_picked(item)}
    if inside := path[1:]:
        # An item that only one side has, such as a new group, has no value to take.
        return [_taken(item, theirs[_name(item)], inside) if _name(item) in theirs else item for item in target]
    result = [theirs.get(_name(item), item) for item in target if not is_picked(item) or _name(item) in theirs]
    present = set(map(_name, result))
    for position, item in enumerate(source):
        if is_picked(item) and _name(item) not in present:
            result.insert(position, item)
    return result


def _name(item: Any) -> str | None:
    name = item.get("groupName", item.get("name")) if isinstance(item, dict) else None
    return name if isinstance(name, str) else None
