"""The two Services in front of a RayService, and what Git asks of them that they lack.

The operator writes a Service's spec again when the traffic moves to a new cluster, and its metadata never.
"""

from collections.abc import Callable, Iterator
from typing import Any

from raysync.document import Json
from raysync.plan.lookups import Forbidden, Lookups
from raysync.plan.matching import covers
from raysync.plan.workload.service.view import CLUSTER, ServiceView, Strategy, strategy_of
from raysync.problems import Problem, warning
from raysync.spec.model import Key, Workload
from raysync.state.kinds import SERVICE
from raysync.state.rayservice_memory import DroppedField
from raysync.state.snapshot import Object
from raysync.text import printable, some

FindService = Callable[[str], Object | None]
Fields = dict[tuple[str, ...], Any]

# Kubernetes fills these in, so a Service has them also when Git does not.
_DEFAULTS = {
    "type": "ClusterIP",
    "sessionAffinity": "None",
    "externalTrafficPolicy": "Cluster",
    "internalTrafficPolicy": "Cluster",
    "ipFamilyPolicy": "SingleStack",
    "ipFamilies": ["IPv4"],
    "allocateLoadBalancerNodePorts": True,
}
# The operator sets the selector, a Service keeps its address, and ports are compared one by one.
_NOT_COMPARED = ("selector", "clusterIP", "clusterIPs", "ports")


def read_service(lookups: Lookups, namespace: str, name: str) -> Object | None:
    """None also if it may not be read."""
    try:
        return lookups.get(SERVICE, Key(namespace, name))
    except Forbidden:
        return None


def unmet_by_services(view: ServiceView, wanted: Workload, find: FindService, *, traffic_moves: bool) -> list[Problem]:
    problems = []
    for name, fields in _asked_of_services(wanted).items():
        dropped = [each for each in dropped_fields(view, wanted) if each.service == name]
        if not (fields or dropped) or not (service := find(name)):
            continue
        actual = _fields_of(service.body)
        paths = [path for path, value in fields.items() if not _is_met(path, value, actual)]
        paths += [each.path for each in dropped if actual.get(each.path) == each.value]
        if unmet := [printable(".".join(path)) for path in paths if path[0] == "metadata" or not traffic_moves]:
            cause = f"the operator does not update the Service {name}, which differs from Git in {some(unmet)}"
            remedy = (
                "Make the same edit to that Service with kubectl. Or delete it, and the operator makes it again "
                "within seconds, with a new address."
            )
            problems.append(warning(cause, remedy))
    return problems


def dropped_fields(view: ServiceView, wanted: Workload) -> tuple[DroppedField, ...]:
    """What earlier versions asked for and `wanted` does not."""
    before = [
        DroppedField(name, path, value)
        for name, fields in _asked_of_services(view.workload).items()
        for path, value in fields.items()
        if path[0] == "metadata" or (len(path) == 2 and value != _DEFAULTS.get(path[1]))
    ]
    after = _asked_of_services(wanted)
    known = [*view.memory.dropped_fields, *(each for each in before if each not in view.memory.dropped_fields)]
    return tuple(each for each in known if each.service in after and each.path not in after[each.service])


def serve_service_name(service: Workload) -> str:
    given = service.manifest["spec"].get("serveService", {}).get("metadata", {}).get("name")
    return str(given or f"{service.key.name}-serve-svc")


def _asked_of_services(service: Workload) -> dict[str, Fields]:
    spec = service.manifest["spec"]
    head = spec.get(CLUSTER, {}).get("headGroupSpec", {})
    # The head Service's spec is part of the cluster's shape, and the operator replaces its labels.
    annotations = head.get("headService", {}).get("metadata", {}).get("annotations", {})
    asked = {f"{service.key.name}-head-svc": _fields_of({"metadata": {"annotations": annotations}})}
    # An incremental upgrade has a Service for each cluster, and disregards serveService.
    if strategy_of(spec) is not Strategy.INCREMENTAL:
        inherited: Fields = {("spec", "type"): head["serviceType"]} if "serviceType" in head else {}
        asked[serve_service_name(service)] = inherited | _fields_of(spec.get("serveService", {}))
    return asked


def _fields_of(service: Json) -> Fields:
    return dict(_leaves(service.get("metadata") or {}, service.get("spec") or {}))


def _leaves(metadata: Json, spec: Json) -> Iterator[tuple[tuple[str, ...], Any]]:
    for section in ("labels", "annotations"):
        for key, value in (metadata.get(section) or {}).items():
            yield ("metadata", section, key), value
    for key, value in spec.items():
        if key not in _NOT_COMPARED:
            yield ("spec", key), value
    for port in spec.get("ports") or ():
        yield ("spec", "ports", port.get("name", "")), port


def _is_met(path: tuple[str, ...], value: Any, actual: Fields) -> bool:
    # The operator leaves out a port that is not one of the head's Serve ports, however often the Service is made.
    if path[:2] == ("spec", "ports") and path not in actual:
        return True
    return covers(actual.get(path), value)
