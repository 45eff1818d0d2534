"""The little that is kept of a Kubernetes Node: whether it is being emptied, and since when."""

from datetime import UTC, datetime

from msgspec import Struct

from raysync.document import Json
from raysync.values import replace

# Node autoscalers set one of these on a node that they are emptying, and need not cordon it.
_EMPTYING_TAINTS = ("karpenter.sh/disrupted", "karpenter.sh/disruption", "ToBeDeletedByClusterAutoscaler")
_CORDON_TAINT = "node.kubernetes.io/unschedulable"


class Node(Struct, frozen=True):
    uid: str
    version: int
    # In RFC 3339. None if it is not cordoned.
    cordoned_at: str | None = None
    # The Node does not say when, so `cordoned_at` is when this process first saw the cordon.
    time_is_unknown: bool = False

    def following(self, earlier: "Node") -> "Node":
        """A heartbeat must not look like a new cordon."""
        return replace(self, cordoned_at=earlier.cordoned_at) if self.time_is_unknown and earlier.cordoned_at else self


def node_from(raw: Json) -> Node:
    meta, spec = raw["metadata"], raw.get("spec") or {}
    taints = {taint["key"]: taint for taint in spec.get("taints") or ()}
    times = [taints[key].get("timeAdded") or _written_at(meta, "f:taints") for key in _EMPTYING_TAINTS if key in taints]
    if spec.get("unschedulable"):
        times.append(_written_at(meta, "f:unschedulable") or taints.get(_CORDON_TAINT, {}).get("timeAdded"))
    node = Node(meta["uid"], int(meta["resourceVersion"]))
    if not times:
        return node
    if known := [time for time in times if time]:
        return replace(node, cordoned_at=max(known))
    return replace(node, cordoned_at=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", time_is_unknown=True)


def _written_at(meta: Json, spec_field: str) -> str | None:
    entries = meta.get("managedFields") or ()
    owners = (entry for entry in entries if spec_field in (entry.get("fieldsV1") or {}).get("f:spec", ()))
    return max((entry["time"] for entry in owners if entry.get("time")), default=None)
