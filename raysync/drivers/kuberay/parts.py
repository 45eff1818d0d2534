"""A RayCluster's spec is compared and written in parts: each group, and the rest."""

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
