"""The operator makes the head Service once and never updates it. raysync does that."""

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.driver import DriverPlan
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.services import keys_of, plan_service
from raysync.plan.steps import MAIN, Stage, Verb, delete, key_of
from raysync.problems import Problem, warning
from raysync.spec.cluster import service_name
from raysync.spec.model import Cluster
from raysync.state import labels
from raysync.state.kinds import SERVICE
from raysync.state.snapshot import Object

_DEFAULT_PORTS = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "metrics": 8080, "serve": 8000}
# The one label in the operator's selector that a head's template can override.
_NAME = "app.kubernetes.io/name"


def head_service(context: ClusterContext) -> Object | None:
    heads = (each for each in context.observed.services if each.labels.get(labels.RAY_NODE_TYPE) == "head")
    return next((each for each in heads if not each.is_companion), None)


def update_service(context: ClusterContext, cluster: Cluster, driver_plan: DriverPlan) -> None:
    live, raycluster = head_service(context), context.raycluster
    if not live or not raycluster or live.terminating:
        return
    before = raycluster.manifest
    wanted = _as_the_operator_would(cluster.manifest, live, before)
    own = DriverPlan()
    if live.name == cluster.service_name:
        earlier = keys_of(_as_the_operator_would(before, live, before))
        plan_service(wanted, live, own, fixed_address=True, earlier=earlier)
        if all(step.verb is Verb.PATCH for step in own.steps):
            driver_plan.steps += own.steps
            driver_plan.objects += own.objects
            return
    # The operator stops at two head Services, so the old one goes first, once the RayCluster describes the new one.
    driver_plan.steps.append(delete(SERVICE, live, Stage.TIDY))
    driver_plan.objects += own.objects or [
        ObjectEffect(Action.DELETE, SERVICE.name, key_of(live.body)),
        ObjectEffect(Action.CREATE, SERVICE.name, key_of(wanted)),
    ]
    driver_plan.pending.setdefault(MAIN, Problem("the operator has yet to make the new head Service"))
    if live.body["spec"].get("clusterIP") != "None":
        driver_plan.warnings.append(warning(f"the Service {live.name} is made anew, which cuts open connections"))


def _as_the_operator_would(manifest: Json, live: Object, before: Json) -> Json:
    """Only what the manifest decides. The rest differs between versions of the operator, and stays as it is."""
    metadata, spec = manifest["metadata"], manifest["spec"]
    head = spec["headGroupSpec"]
    own = head.get("headService", {})
    own_metadata, own_spec = own.get("metadata", {}), own.get("spec", {})
    identifying = {labels.RAY_CLUSTER: metadata["name"], labels.RAY_NODE_TYPE: "head"}
    selector = live.body["spec"].get("selector") or {}
    # The operator puts its selector among the Service's labels too, which shows an edited one for what it is.
    intact = identifying.items() <= selector.items() <= live.labels.items()
    name = head.get("template", {}).get("metadata", {}).get("labels", {}).get(_NAME, "kuberay")
    intact = intact and selector.get(_NAME, name) == name
    ports, live_ports = _ports(head), live.body["spec"].get("ports") or []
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
