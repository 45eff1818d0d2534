"""What the operator makes for a RayCluster once and never updates, and what a manifest asks of each such object.

The annotation raysync.dev/outdated lists those that an edit has left behind, until raysync has seen them put right.
It is a stored format: the values of `Part`, with commas between.
"""

from enum import StrEnum
from typing import NamedTuple

from raysync.document import Json
from raysync.spec.annotations import PREFIX
from raysync.spec.canonical_form import pod_of, ray_container
from raysync.spec.cluster import service_name, shortened
from raysync.state import labels
from raysync.state.raycluster import LiveRayCluster
from raysync.state.snapshot import Object

_INGRESS_CLASS = "kubernetes.io/ingress.class"
_SERVE_SERVICE = "ray.io/enable-serve-service"


class Part(StrEnum):
    ROLE_BINDING = "role-binding"
    # On OpenShift it is a Route.
    INGRESS = "ingress"
    SERVE_SERVICE = "serve-service"


class WantedIngress(NamedTuple):
    class_name: str | None
    annotations: dict[str, str]
    service: str
    port: int


class WantedServeService(NamedTuple):
    type: str
    ports: dict[str, int]


def autoscaler_account(manifest: Json) -> str | None:
    """The service account that the head runs as; None with autoscaling off."""
    spec = manifest["spec"]
    if not spec.get("enableInTreeAutoscaling"):
        return None
    return shortened(pod_of(spec["headGroupSpec"]).get("serviceAccountName") or manifest["metadata"]["name"])


def wanted_ingress(manifest: Json) -> WantedIngress | None:
    if not manifest["spec"]["headGroupSpec"].get("enableIngress"):
        return None
    given = manifest["metadata"].get("annotations", {})
    copied = {key: value for key, value in given.items() if key != _INGRESS_CLASS and not key.startswith(PREFIX)}
    port = _head_ports(manifest).get("dashboard", 8265)
    return WantedIngress(given.get(_INGRESS_CLASS), copied, service_name(manifest), port)


def wanted_serve_service(manifest: Json) -> WantedServeService | None:
    if manifest["metadata"].get("annotations", {}).get(_SERVE_SERVICE) != "true":
        return None
    declared = _head_ports(manifest) or {"serve": 8000}
    ports = {name: port for name, port in declared.items() if name == "serve" or name.startswith("serve-")}
    return WantedServeService(manifest["spec"]["headGroupSpec"].get("serviceType", "ClusterIP"), ports)


def _head_ports(manifest: Json) -> dict[str, int]:
    declared = ray_container(manifest["spec"]["headGroupSpec"]).get("ports", ())
    return {port.get("name", ""): port["containerPort"] for port in declared}


def noted_parts(raycluster: LiveRayCluster) -> set[Part]:
    noted = raycluster.resource.annotations.get(labels.OUTDATED, "").split(",")
    return {part for part in Part if part in noted}


def as_last_written(raycluster: LiveRayCluster) -> Json:
    """The live manifest without other people's annotations, which are not Git's to remove."""
    metadata = raycluster.manifest["metadata"]
    ours = {
        key: value for key, value in metadata.get("annotations", {}).items() if key in raycluster.applied.annotations
    }
    return raycluster.manifest | {"metadata": metadata | {"annotations": ours}}


def parts_to_check(raycluster: LiveRayCluster, manifest: Json) -> set[Part]:
    """Those that may be outdated once `manifest` is written. An unchanged cluster has none, so it costs no request."""
    parts = noted_parts(raycluster)
    if not (autoscaler_account(manifest) or _may_be_exposed(raycluster)):
        return parts
    before = as_last_written(raycluster)
    old_account, account = autoscaler_account(before), autoscaler_account(manifest)
    # Also when autoscaling is switched on, since the RoleBinding of an earlier time is still there.
    if account and account != old_account:
        parts.add(Part.ROLE_BINDING)
    if wanted_ingress(before) not in (None, wanted_ingress(manifest)):
        parts.add(Part.INGRESS)
    if wanted_serve_service(before) not in (None, wanted_serve_service(manifest)):
        parts.add(Part.SERVE_SERVICE)
    return parts


def _may_be_exposed(raycluster: LiveRayCluster) -> bool:
    """Whether it may have an Ingress or a serve Service. This spares most clusters their canonical form."""
    head = raycluster.spec.get("headGroupSpec") or {}
    return bool(head.get("enableIngress")) or _SERVE_SERVICE in raycluster.applied.annotations


def is_made_for(found: Object, raycluster: LiveRayCluster) -> bool:
    owners = found.body["metadata"].get("ownerReferences") or ()
    return any(owner["uid"] == raycluster.resource.uid for owner in owners)


def binds(binding: Json, account: str) -> bool:
    return any((each["kind"], each["name"]) == ("ServiceAccount", account) for each in binding.get("subjects") or ())
