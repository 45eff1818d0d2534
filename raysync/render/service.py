"""The head's Service, and the one by which the hosts of a multi-host replica find each other."""

from raysync.document import Json
from raysync.render.identity import DESCRIPTIVE_LABELS, Identity
from raysync.render.pod.ports import service_ports
from raysync.spec.model import Cluster
from raysync.state.labels import CLUSTER_ID, RAY_CLUSTER, RAY_NODE_TYPE

# The name resolves as soon as a pod has an address, without waiting for its probes.
_HEADLESS = {"clusterIP": "None", "publishNotReadyAddresses": True}
_NOT_INHERITED = ("raysync.dev/", "kubectl.kubernetes.io/last-applied-configuration")


def services(identity: Identity, cluster: Cluster) -> list[Json]:
    head = _head_service(identity, cluster)
    if any(group.template.hosts > 1 for group in cluster.workers):
        return [head, _worker_service(identity)]
    return [head]


def _head_service(identity: Identity, cluster: Cluster) -> Json:
    head = cluster.manifest["spec"]["headGroupSpec"]
    own = head.get("headService", {})
    own_metadata, own_spec = own.get("metadata", {}), own.get("spec", {})
    service_type = own_spec.get("type") or head.get("serviceType") or "ClusterIP"
    external = service_type != "ClusterIP" or bool(own_spec.get("externalIPs"))
    selector = identity.selector("head")
    metadata = {
        "name": cluster.service_name,
        "namespace": identity.key.namespace,
        "labels": {
            **DESCRIPTIVE_LABELS,
            **_inherited(cluster, "labels"),
            **own_metadata.get("labels", {}),
            **selector,
            **identity.labels,
        },
        "annotations": {
            **_inherited(cluster, "annotations"),
            **own_metadata.get("annotations", {}),
            **cluster.manifest["spec"].get("headServiceAnnotations", {}),
            CLUSTER_ID: identity.cluster_id,
        },
    }
    spec = {
        **(_HEADLESS if service_type == "ClusterIP" and not own else {}),
        **own_spec,
        "type": service_type,
        "selector": selector,
        "ports": service_ports(cluster.head.template, own_spec.get("ports", []), external=external),
    }
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def _inherited(cluster: Cluster, field: str) -> dict[str, str]:
    """No RayCluster object exists to carry these, and on a Service they can change without a restart."""
    entries = cluster.manifest["metadata"].get(field, {})
    return {name: value for name, value in entries.items() if not name.startswith(_NOT_INHERITED)}


def _worker_service(identity: Identity) -> Json:
    name = identity.key.name
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": f"{name}-headless",
            "namespace": identity.key.namespace,
            "labels": {**DESCRIPTIVE_LABELS, "ray.io/headless-worker-svc": name, **identity.labels},
        },
        "spec": {**_HEADLESS, "type": "ClusterIP", "selector": {RAY_CLUSTER: name, RAY_NODE_TYPE: "worker"}},
    }
