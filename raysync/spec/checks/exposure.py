"""Finds annotations for a load balancer that are written where they never reach the head Service."""

import re
from collections.abc import Iterator

from raysync.document import FieldPath, Json
from raysync.problems import Problem
from raysync.spec.findings import Findings
from raysync.spec.groups import HEAD_PATH
from raysync.spec.model import Cluster

# Those that the clouds' controllers and MetalLB read from a Service.
_FOR_A_SERVICE = re.compile(
    r"service\.(?:alpha\.|beta\.)?kubernetes\.io/|metallb\.|cloud\.google\.com/(?:neg|backend-config|l4-rbs)$"
    r"|.*load-?balancer"
)
_PRIVATE = re.compile(r"internal|intranet|private", re.IGNORECASE)


def misplaced_annotations(cluster: Cluster, driver: str) -> list[Problem]:
    """With the driver "auto" it assumes the operator, which is used wherever it is installed."""
    spec, findings = cluster.manifest["spec"], Findings(cluster.document)
    head = spec["headGroupSpec"]
    service = head.get("headService", {})
    arriving = {*service.get("metadata", {}).get("annotations", {}), *spec.get("headServiceAnnotations", {})}
    if driver == "direct":
        arriving |= cluster.manifest["metadata"].get("annotations", {}).keys()
    is_balancer = (service.get("spec", {}).get("type") or head.get("serviceType")) == "LoadBalancer"
    for path, where, annotations in _other_places(cluster.manifest):
        for key, value in annotations.items():
            if key not in arriving and _FOR_A_SERVICE.match(key):
                cause = f"{where} does not reach the head Service"
                if is_balancer and _PRIVATE.search(f"{key} {value}") and value.lower() != "false":
                    cause += ", so the load balancer will be public and not internal"
                findings.warning((*path, key), cause, "Move it to spec.headServiceAnnotations.")
    return findings.problems


def _other_places(manifest: Json) -> Iterator[tuple[FieldPath, str, Json]]:
    annotations = manifest["metadata"].get("annotations", {})
    yield ("metadata", "annotations"), "under the KubeRay operator, an annotation on the RayCluster", annotations
    annotations = manifest["spec"]["headGroupSpec"].get("template", {}).get("metadata", {}).get("annotations", {})
    yield (*HEAD_PATH, "template", "metadata", "annotations"), "an annotation on the head's pod", annotations
