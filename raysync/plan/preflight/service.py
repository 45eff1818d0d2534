"""Whether Kubernetes would accept a Service, once the one that it replaces is gone."""

from collections import Counter

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Admission, DryRun, Forbidden
from raysync.plan.preflight.quota import unused
from raysync.state.kinds import QUOTA, SERVICE
from raysync.state.record import digest
from raysync.state.snapshot import Object


def why_service_is_refused(context: ClusterContext, service: Json, old: Object | None) -> str | None:
    """None also if these credentials cannot find out."""
    outcome = _dry_run(context, service, old)
    if outcome.admission is Admission.REJECTED:
        return outcome.message
    if outcome.admission is Admission.ADMITTED:
        return None
    # The dry run counted the old Service against the quota too, so its refusal settles nothing.
    needed, held = _charge(service), _charge(old.body) if old else Counter[str]()
    try:
        return _shortfall(context.lookups.listing(QUOTA, context.key.namespace), needed, held)
    except Forbidden:
        lacks_more = any(f"{resource}=" in outcome.message for resource in needed - held)
        return outcome.message if outcome.admission is Admission.OVER_QUOTA and lacks_more else None


def _dry_run(context: ClusterContext, service: Json, old: Object | None) -> DryRun:
    if old:
        service = _without_addresses_of(old, service)
    else:
        # A fleet of new clusters shares one answer, unless that is a refusal, which may be of the name.
        spec = {key: value for key, value in service["spec"].items() if key != "selector"}
        shared = context.lookups.dry_create(SERVICE, service, digest([spec, service["metadata"].get("annotations")]))
        if shared.admission is not Admission.REJECTED:
            return shared
    return context.lookups.dry_create(SERVICE, service, digest(service))


def _without_addresses_of(old: Object, service: Json) -> Json:
    """The old Service holds them now, and will have given them up."""
    held, spec = old.body["spec"], dict(service["spec"])
    node_ports = {port.get("nodePort") for port in held.get("ports", ())} | {held.get("healthCheckNodePort")}
    spec["ports"] = [
        {key: value for key, value in port.items() if key != "nodePort" or value not in node_ports}
        for port in spec.get("ports", ())
    ]
    if spec.get("healthCheckNodePort") in node_ports:
        spec.pop("healthCheckNodePort", None)
    if spec.get("clusterIP") == held.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
        spec.pop("clusterIPs", None)
    return service | {"spec": spec}


def _charge(service: Json) -> Counter[str]:
    spec = service["spec"]
    charge, ports = Counter(["services", "count/services"]), spec.get("ports", ())
    if spec.get("type") == "LoadBalancer":
        charge["services.loadbalancers"] = 1
        if spec.get("allocateLoadBalancerNodePorts") is False:
            ports = [port for port in ports if port.get("nodePort")]
    if spec.get("type") in ("LoadBalancer", "NodePort"):
        charge["services.nodeports"] = len(ports)
    return charge


def _shortfall(quotas: list[Json], needed: Counter[str], held: Counter[str]) -> str | None:
    for quota in quotas:
        for resource, free in unused(quota):
            available = max(0, int(free) + held[resource])
            if needed[resource] > available:
                return (
                    f"the ResourceQuota {quota['metadata']['name']} is too small for {resource}: "
                    f"{needed[resource]} needed, {available} available"
                )
    return None
