"""Under upgradeStrategy Recreate, the operator deletes every pod once its hash of the stored spec changes."""

from raysync.drivers.kuberay.parts import REST, parts_of
from raysync.drivers.kuberay.shape import Shape
from raysync.plan.context import ClusterContext
from raysync.spec.groups import groups_by_name
from raysync.spec.model import Cluster

_STRATEGY = "upgradeStrategy"


def why_operator_recreates(context: ClusterContext, wanted: Cluster) -> str | None:
    raycluster = context.raycluster
    if not raycluster or not context.heads or _STRATEGY not in wanted.manifest["spec"]:
        return None
    shape, live, groups = Shape(context, wanted), raycluster.groups, groups_by_name(wanted.manifest).items()
    paused = any(bool(group.get("suspend")) != bool(live.get(name, {}).get("suspend")) for name, group in groups)
    if _STRATEGY not in raycluster.manifest["spec"]:
        # Even a default that is no longer spelt out changes the operator's hash.
        before, after = (
            {**rest, _STRATEGY: None} for rest in (parts_of(raycluster.resource.body)[REST], shape.wanted[REST])
        )
        untouched = raycluster.resource.body["metadata"].get("generation") == 1
        if untouched and shape.changed == {REST} and before == after and not paused:
            return None
        return "turning on upgradeStrategy Recreate deletes every pod if the spec has changed since the head was made"
    if shape.changed or paused or _written_but_unseen(context):
        return "upgradeStrategy is Recreate, so the operator deletes every pod on this edit"
    return None


def _written_but_unseen(context: ClusterContext) -> bool:
    record, recorded, head = context.record, context.recorded, context.head
    if not (record and record.replacing and recorded and head and head.uid in record.replacing.uids):
        return False
    return not Shape(context, recorded).changed
