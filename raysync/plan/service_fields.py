"""What people see of a Service in a plan: its labels, annotations and spec, without what the server fills in."""

from raysync.document import Json
from raysync.plan.diff import field_changes
from raysync.plan.model import FieldChange
from raysync.state.labels import APPLIED, REFUSED

_DEFAULTS = {
    "allocateLoadBalancerNodePorts": True,
    "externalTrafficPolicy": "Cluster",
    "internalTrafficPolicy": "Cluster",
    "ipFamilyPolicy": "SingleStack",
    "sessionAffinity": "None",
}
# The server chooses these, unless a manifest does.
ALLOCATED = ("clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies")


def sections_of(service: Json) -> dict[str, Json]:
    metadata = service["metadata"]
    annotations = {k: v for k, v in (metadata.get("annotations") or {}).items() if k not in (APPLIED, REFUSED)}
    return {"labels": metadata.get("labels") or {}, "annotations": annotations, "spec": service["spec"]}


def ports_as_asked(live: list[Json], wanted: list[Json]) -> list[Json]:
    """The live ports, without the defaults and node ports that writing `wanted` in their place would leave alone."""
    by_name = {port.get("name"): port for port in wanted}
    ports = []
    for port in live:
        implied = {"protocol": "TCP", "targetPort": port["port"], "nodePort": port.get("nodePort")}
        asked = by_name.get(port.get("name"), {})
        ports.append({key: value for key, value in port.items() if key in asked or implied.get(key) != value})
    return ports


def replacement_changes(old: Json, new: Json) -> tuple[FieldChange, ...]:
    """A Service that is made again also loses whatever others had added to it."""
    before, after = sections_of(old), sections_of(new)
    spec = {
        key: value
        for key, value in before["spec"].items()
        if key in after["spec"] or (key not in ALLOCATED and _DEFAULTS.get(key) != value)
    }
    if before["spec"].get("clusterIP") == "None":
        spec["clusterIP"] = "None"
    spec["ports"] = ports_as_asked(spec.get("ports", []), after["spec"].get("ports", []))
    return tuple(field_changes(before | {"spec": spec}, after))
