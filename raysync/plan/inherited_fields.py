"""Removes the fields that have left a companion's manifest, but that the tool which first applied it still owns.

A server-side apply removes a field only if no other manager owns it, and a detached tool never gives its fields up.
"""

from collections.abc import Sequence
from typing import Any

from raysync.document import Json
from raysync.state.snapshot import Object

# Parts of their managers' names. A field that a controller shares, such as an autoscaler's `replicas`, must stay.
_DEPLOYING_TOOLS = ("helm", "kubectl", "argocd", "kustomize-controller")


def removal_patch(live: Object, wanted: Json) -> Json | None:
    """A merge patch to send after the apply, or None if the apply alone removes everything."""
    tools = [each.fields for each in live.writers if any(name in each.manager for name in _DEPLOYING_TOOLS)]
    if not (patch := _removals(live.body, wanted, live.applied_fields or {}, tools)):
        return None
    return patch | {"metadata": patch.get("metadata", {}) | {"uid": live.uid}}


def _removals(live: Json, wanted: Json, ours: Json, tools: Sequence[Json]) -> Json:
    patch: Json = {}
    for key, value in live.items():
        field = f"f:{key}"
        theirs = [each[field] for each in tools if field in each]
        if field not in ours or not theirs:
            continue
        if not ours[field]:  # It is owned whole.
            if key not in wanted:
                patch[key] = None
        elif isinstance(value, dict) and (inside := _removals(value, _mapping(wanted.get(key)), ours[field], theirs)):
            is_emptied = key not in wanted and inside == dict.fromkeys(value)
            patch[key] = None if is_emptied else inside
    return patch


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
