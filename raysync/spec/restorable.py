"""Splits a manifest into what a rollback restores, and the counts and policies, which always follow Git."""

from collections.abc import Iterator
from typing import Any

from raysync.document import Json
from raysync.spec import annotations as keys
from raysync.spec.cluster import COUNT_FIELDS
from raysync.spec.workload import CLUSTER_FIELD, RUNTIME_ENV, SERVE_CONFIG

Path = tuple[str, ...]

_GROUP_COUNTS = (*COUNT_FIELDS, "suspend")
# An old spec must not bring back standing consent that Git has since withdrawn.
_POLICIES = (
    keys.REPLACE_HEAD,
    keys.REPLACE_WORKERS,
    keys.PRUNE,
    keys.MAX_UNAVAILABLE,
    keys.MAX_SURGE,
    keys.DRAIN_TIMEOUT,
    keys.UNKNOWN_WORK,
    keys.PROTECT_WORK,
    keys.RESTART_ON_CONFIG,
)
_NAME_KEYS = ("groupName", "name")


def differ_beyond_counts(one: Json, other: Json) -> bool:
    """Policies do not count as a difference either."""
    return one != other and restorable_fields(one) != restorable_fields(other)


def restorable_fields(manifest: Json) -> dict[Path, Any]:
    """Each value by its path, in which groups, containers and the like go by their names."""
    fields = dict(_leaves(("metadata",), _with_policies(manifest["metadata"], {})))
    spec = _without(manifest["spec"], ("suspend",))
    for name in (SERVE_CONFIG, RUNTIME_ENV):
        if name in spec:
            spec[name] = _parsed(spec[name])
    groups = [_without(group, _GROUP_COUNTS) for group in worker_groups(manifest)]
    return fields | dict(_leaves(("spec",), _with_worker_groups(manifest["kind"], spec, groups)))


def with_counts_of(manifest: Json, current: Json) -> Json:
    """`manifest` with the counts, suspension and policies of `current`. A group that `current` lacks keeps its own."""
    counts = {group.get("groupName"): group for group in worker_groups(current)}
    groups = [
        _with_fields(group, counts.get(group.get("groupName"), group), _GROUP_COUNTS)
        for group in worker_groups(manifest)
    ]
    spec = _with_fields(manifest["spec"], current["spec"], ("suspend",))
    return {
        **manifest,
        "metadata": _with_policies(manifest["metadata"], current["metadata"]),
        "spec": _with_worker_groups(manifest["kind"], spec, groups),
    }


def worker_groups(manifest: Json) -> list[Json]:
    field = CLUSTER_FIELD.get(manifest["kind"])
    cluster = manifest["spec"].get(field, {}) if field else manifest["spec"]
    return list(cluster.get("workerGroupSpecs", ()))


def _with_worker_groups(kind: Any, spec: Json, groups: list[Json]) -> Json:
    if not groups:
        return spec
    if field := CLUSTER_FIELD.get(kind):
        return {**spec, field: {**spec[field], "workerGroupSpecs": groups}}
    return {**spec, "workerGroupSpecs": groups}


def _with_policies(metadata: Json, given: Json) -> Json:
    annotations = _with_fields(metadata.get("annotations", {}), given.get("annotations", {}), _POLICIES)
    return {**metadata, "annotations": annotations} if annotations else _without(metadata, ("annotations",))


def _with_fields(body: Json, given: Json, names: tuple[str, ...]) -> Json:
    return _without(body, names) | {name: given[name] for name in names if name in given}


def _without(body: Json, names: tuple[str, ...]) -> Json:
    return {name: value for name, value in body.items() if name not in names}


def _parsed(text: str) -> Any:
    from raysync.spec.embedded_yaml import parse_text

    documents = parse_text(text, keeps_last_duplicate=True).documents
    return documents[0] if documents else text


def _leaves(path: Path, value: Any) -> Iterator[tuple[Path, Any]]:
    parts = _by_name(value) if isinstance(value, list) else value
    if not isinstance(parts, dict) or not parts:
        yield path, value
        return
    for name, part in parts.items():
        yield from _leaves((*path, str(name)), part)


def _by_name(items: list[Any]) -> Json | None:
    """None unless each item has a name of its own."""
    for key in _NAME_KEYS:
        named = {each[key]: each for each in items if isinstance(each, dict) and isinstance(each.get(key), str)}
        if len(named) == len(items):
            return named
    return None
