"""The fields that differ between two RayServices or RayJobs, but for the YAML that they hold in strings."""

from collections.abc import Collection

from raysync.document import Json
from raysync.plan.diff import field_changes
from raysync.plan.model import FieldChange
from raysync.spec.groups import groups_by_name, without_groups
from raysync.spec.model import Workload


def workload_changes(old: Workload, new: Workload, cluster_field: str, apart: Collection[str]) -> list[FieldChange]:
    """`cluster_field` of the spec holds the nested cluster. The caller compares the fields in `apart`."""
    old_fields, new_fields = (_beside_groups(each.manifest, cluster_field, apart) for each in (old, new))
    changes = field_changes(old_fields, new_fields)
    before, after = (each.manifest["spec"].get(cluster_field) for each in (old, new))
    return changes + (group_changes(before, after) if before and after else [])


def group_changes(old: Json, new: Json) -> list[FieldChange]:
    """Between two cluster specs. Groups are matched by name, and one that comes or goes is a single change."""
    before, after = groups_by_name({"spec": old}), groups_by_name({"spec": new})
    changes = []
    for name, group in after.items():
        if name in before:
            changes += field_changes(before[name], group, name)
        else:
            changes.append(FieldChange(name, "groupName", None, name))
    return changes + [FieldChange(name, "groupName", name, None) for name in before if name not in after]


def _beside_groups(manifest: Json, cluster_field: str, apart: Collection[str]) -> Json:
    fields = {name: value for name, value in manifest["spec"].items() if name not in apart}
    if cluster_field in fields:
        fields[cluster_field] = without_groups(fields[cluster_field])
    return {"metadata": manifest["metadata"], **fields}
