"""The operator makes the head Service once and never updates it. raysync does that."""

from raysync.document import Json
from raysync.drivers.kuberay.release import head_service_name
from raysync.plan.context import ClusterContext
from raysync.plan.driver import DriverPlan, Renewal
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.renewal import as_copy, kept_head_service
from raysync.plan.services import keys_of, plan_service, still_being_deleted
from raysync.plan.shared_head_service import held_by_workload
from raysync.plan.steps import MAIN, Stage, create, delete, key_of
from raysync.problems import Problem
from raysync.spec.cluster import service_name
from raysync.spec.model import Cluster
from raysync.state import labels
from raysync.state.kinds import SERVICE
from raysync.state.made_once import is_made_for
from raysync.state.raycluster import LiveRayCluster
from raysync.state.snapshot import Object

_DEFAULT_PORTS = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "metrics": 8080, "serve": 8000}
# The one label in the operator's selector that a head's template can override.
_NAME = "app.kubernetes.io/name"
_OPERATORS_LABELS = ("ray.io/", _NAME, "app.kubernetes.io/created-by")


def update_service(context: ClusterContext, cluster: Cluster, driver_plan: DriverPlan) -> None:
    raycluster, services = context.raycluster, _head_services(context)
    if not raycluster or not services:
        _plan_missing(context, cluster, driver_plan)
        return
    name = head_service_name(context, cluster)
    live = next((each for each in services if each.name == name), services[0])
    if live.terminating:
        driver_plan.pending[live.name] = still_being_deleted(live)
        return
    own = DriverPlan()
    if live.name == name:
        if held := held_by_workload(context, live):
            driver_plan.warnings.append(held)
            return
        before = raycluster.manifest
        wanted = _named(_as_the_operator_would(cluster.manifest, live.body, before), name)
        earlier = keys_of(_as_the_operator_would(before, live.body, before))
        plan_service(wanted, live, own, fixed_address=True, earlier=earlier)
        if not own.renewals:
            driver_plan.steps += own.steps
            driver_plan.objects += own.objects
            _remove_others(raycluster, services, live, driver_plan)
            return
    # The operator stops at two head Services, so the old one goes first, once the RayCluster describes the new one.
    # The operator would make that too, but would tell nobody if it were refused.
    successor = _named(_whole(cluster.manifest, live.body), name)
    driver_plan.renewals.append(Renewal(live, successor, Stage.RETIRE_AFTER_WRITE, Stage.RENEW_AFTER_WRITE))


def first_service(cluster: Cluster) -> Json:
    """The head Service that the operator makes for a new RayCluster, as far as the manifest tells."""
    return _whole(cluster.manifest, {"metadata": {}, "spec": {}})


def _named(service: Json, name: str) -> Json:
    return service | {"metadata": service["metadata"] | {"name": name}}


def _head_services(context: ClusterContext) -> list[Object]:
    heads = (each for each in context.observed.services if each.labels.get(labels.RAY_NODE_TYPE) == "head")
    return [each for each in heads if not each.is_companion]


def _plan_missing(context: ClusterContext, cluster: Cluster, driver_plan: DriverPlan) -> None:
    if context.raycluster and (old := kept_head_service(context)):
        successor = _named(_whole(cluster.manifest, old), head_service_name(context, cluster))
        driver_plan.steps.append(create(SERVICE, successor, Stage.RENEW_AFTER_WRITE))
        driver_plan.objects.append(ObjectEffect(Action.CREATE, SERVICE.name, key_of(successor)))
        return
    driver_plan.awaited_service = first_service(cluster)
    if not cluster.suspended and any(pod.made_by_operator and pod.alive for pod in context.pods):
        remedy = f"If this lasts, run: kubectl describe raycluster -n {cluster.key.namespace} {cluster.key.name}"
        driver_plan.pending.setdefault(MAIN, Problem("the operator has yet to make the head Service", remedy))


def _remove_others(raycluster: LiveRayCluster, services: list[Object], live: Object, driver_plan: DriverPlan) -> None:
    """The operator stops at two head Services, and a renewal can leave two.

    An operator that is a write behind makes the old one again. Or it is let make the one that raysync was refused,
    just as the old one is put back.
    """
    for each in services:
        is_left_over = labels.REFUSED in each.annotations or is_made_for(each, raycluster)
        if each is not live and is_left_over and not each.terminating:
            driver_plan.steps.append(delete(SERVICE, each, Stage.TIDY))
            driver_plan.objects.append(ObjectEffect(Action.DELETE, SERVICE.name, key_of(each.body)))


def _whole(manifest: Json, model: Json) -> Json:
    """A new head Service. What the manifest does not decide is as in `model`, which the operator made."""
    head = manifest["spec"]["headGroupSpec"]
    decided = _as_the_operator_would(manifest, model, manifest)
    metadata, spec = decided["metadata"], decided["spec"] | {"ports": _ports(head)}
    operators = {k: v for k, v in model["metadata"].get("labels", {}).items() if k.startswith(_OPERATORS_LABELS)}
    metadata["labels"] |= operators | spec["selector"]
    if "headService" not in head and spec["type"] == "ClusterIP":
        spec |= {"clusterIP": "None", "publishNotReadyAddresses": True}
    return as_copy({"metadata": model["metadata"] | metadata, "spec": spec})


def _as_the_operator_would(manifest: Json, live: Json, before: Json) -> Json:
    """Only what the manifest decides. The rest differs between versions of the operator, and stays as it is."""
    metadata, spec = manifest["metadata"], manifest["spec"]
    head = spec["headGroupSpec"]
    own = head.get("headService", {})
    own_metadata, own_spec = own.get("metadata", {}), own.get("spec", {})
    identifying = {labels.RAY_CLUSTER: metadata["name"], labels.RAY_NODE_TYPE: "head"}
    selector = live["spec"].get("selector") or {}
    # The operator puts its selector among the Service's labels too, which shows an edited one for what it is.
    intact = identifying.items() <= selector.items() <= live["metadata"].get("labels", {}).items()
    name = head.get("template", {}).get("metadata", {}).get("labels", {}).get(_NAME, "kuberay")
    intact = intact and selector.get(_NAME, name) == name
    ports, live_ports = _ports(head), live["spec"].get("ports") or []
    withdrawn = _routes(_ports(before["spec"]["headGroupSpec"])) - _routes(ports)
    routed = _routes(ports) <= _routes(live_ports) and not withdrawn & _routes(live_ports)
    return {
        "metadata": {
            "name": service_name(manifest),
            "namespace": metadata["namespace"],
            "labels": {k: v for k, v in own_metadata.get("labels", {}).items() if k not in selector},
            "annotations": own_metadata.get("annotations", {}) | spec.get("headServiceAnnotations", {}),
        },
        "spec": {
            **own_spec,
            "type": own_spec.get("type") or head.get("serviceType") or "ClusterIP",
            "selector": selector if intact else identifying,
            "ports": live_ports if routed and _node_ports(ports) <= _node_ports(live_ports) else ports,
        },
    }


def _ports(head: Json) -> list[Json]:
    containers = head.get("template", {}).get("spec", {}).get("containers") or [{}]
    declared = {
        port.get("name") or f"{port['containerPort']}-port": port["containerPort"]
        for port in containers[0].get("ports", ())
    }
    numbers = {"metrics": _DEFAULT_PORTS["metrics"], **(declared or _DEFAULT_PORTS)}
    own = head.get("headService", {}).get("spec", {}).get("ports", ())
    return [*own, *({"name": name, "port": number, "appProtocol": "tcp"} for name, number in sorted(numbers.items()))]


def _routes(ports: list[Json]) -> set[tuple[int, int | str]]:
    return {(port["port"], port.get("targetPort") or port["port"]) for port in ports}


def _node_ports(ports: list[Json]) -> set[tuple[int, int]]:
    return {(port["port"], port["nodePort"]) for port in ports if port.get("nodePort")}
