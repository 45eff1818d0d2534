"""Whether any node could hold a pod, going by resources, selectors and taints. Other pods on it are not counted."""

from raysync.document import Json
from raysync.spec import format_quantity
from raysync.spec.resources import Amounts, amounts, pod_requests
from raysync.text import some


def why_no_node_fits(spec: Json, nodes: list[Json]) -> str:
    """Empty if one does."""
    requests = pod_requests(spec)
    by_reason: dict[str, list[str]] = {}
    for node in nodes:
        reason = _why_not(spec, requests, node)
        if not reason:
            return ""
        by_reason.setdefault(reason, []).append(node["metadata"]["name"])
    reasons = [f"{some(names, 2)} {'has' if len(names) == 1 else 'have'} {why}" for why, names in by_reason.items()]
    return "; ".join(reasons[:5]) or "the cluster has no nodes"


def fitting_nodes(spec: Json, nodes: list[Json]) -> list[Json]:
    requests = pod_requests(spec)
    return [node for node in nodes if not _why_not(spec, requests, node)]


def allocatable(node: Json) -> Amounts:
    return amounts(node.get("status", {}).get("allocatable", {}))


def _why_not(spec: Json, requests: Amounts, node: Json) -> str:
    labels = node["metadata"].get("labels") or {}
    for key, value in spec.get("nodeSelector", {}).items():
        if labels.get(key) != value:
            return f"no label {key}={value}"
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    if required and not any(_term_holds(term, node) for term in required.get("nodeSelectorTerms", ())):
        return "labels that its node affinity excludes"
    room = allocatable(node)
    for name, amount in requests.items():
        if not room.get(name):
            return f"no {name}"
        if room[name] < amount:
            return f"only {format_quantity(room[name])} {name}, and a pod needs {format_quantity(amount)}"
    for taint in node.get("spec", {}).get("taints") or ():
        tolerated = any(_tolerates(each, taint) for each in spec.get("tolerations", ()))
        if taint["effect"] != "PreferNoSchedule" and not tolerated:
            value = f"={taint['value']}" if taint.get("value") else ""
            return f"the untolerated taint {taint['key']}{value}:{taint['effect']}"
    return ""


def _tolerates(toleration: Json, taint: Json) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    return (toleration.get("key"), toleration.get("value", "")) == (taint["key"], taint.get("value", ""))


def _term_holds(term: Json, node: Json) -> bool:
    metadata = node["metadata"]
    checks = [matches(each, metadata.get("labels") or {}) for each in term.get("matchExpressions", ())]
    checks += [matches(each, {"metadata.name": metadata["name"]}) for each in term.get("matchFields", ())]
    return bool(checks) and all(checks)


def matches(requirement: Json, labels: Json) -> bool:
    value, values = labels.get(requirement.get("key", "")), requirement.get("values", [])
    operator = requirement.get("operator")
    if operator in ("Gt", "Lt"):
        try:
            return int(value or "") > int(values[0]) if operator == "Gt" else int(value or "") < int(values[0])
        except (ValueError, IndexError):
            return False
    if operator in ("Exists", "DoesNotExist"):
        return value is not None if operator == "Exists" else value is None
    return value in values if operator == "In" else value not in values
