"""A RayCluster's spec is compared and written in parts: each group, and the rest."""

from typing import Any

from raysync.document import Json
from raysync.spec.cluster import COUNT_FIELDS
from raysync.spec.groups import groups_by_name, without_groups

# The fields beside the groups. No group can have this name.
REST = ""
_COUNT_KEYS = (*COUNT_FIELDS, "suspend")


def parts_of(manifest: Json) -> dict[str, Json]:
    """Without anything that scaling or suspending changes."""
    rest = {k: v for k, v in without_groups(manifest["spec"]).items() if k != "suspend"}
    groups = groups_by_name(manifest).items()
    return {REST: rest} | {name: {k: v for k, v in group.items() if k not in _COUNT_KEYS} for name, group in groups}


def merge_patch(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = {key: merge_patch(old.get(key), item) for key, item in new.items() if old.get(key) != item}
    return dict.fromkeys(old.keys() - new.keys()) | changed


def patched(old: Any, patch: Any) -> Any:
    """What the server makes of a merge patch. Neither argument is changed."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    merged = old | {key: patched(old.get(key), item) for key, item in patch.items()}
    return {key: item for key, item in merged.items() if item is not None}
