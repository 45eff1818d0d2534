"""JSON merge patches: making one, and what the server makes of one."""

from typing import Any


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
