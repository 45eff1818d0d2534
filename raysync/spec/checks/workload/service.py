"""Checks on a RayService's own fields. The API server accepts most of these mistakes, and the operator then stops."""

import re

from raysync.document import Document, FieldPath, Json
from raysync.spec.canonical_form import ray_container
from raysync.spec.checks import names
from raysync.spec.checks.cluster import check_range, check_service_template
from raysync.spec.checks.workload.embedded import check_embedded
from raysync.spec.checks.workload.serve_config import check_serve_config
from raysync.spec.findings import Findings, quoted
from raysync.spec.workload import SERVE_CONFIG

_CLUSTER: FieldPath = ("spec", "rayClusterConfig")
_INCREMENTAL = "NewClusterWithIncrementalUpgrade"
_INITIALIZING_TIMEOUT = "ray.io/initializing-timeout"
# A whole number of seconds, or a duration as Go writes it.
_DURATION = re.compile(r"\+?(?:[0-9]+|(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:ns|us|\u00b5s|\u03bcs|ms|s|m|h))+)")


def check_service(manifest: Json, document: Document, findings: Findings) -> None:
    metadata, spec = manifest["metadata"], manifest["spec"]
    _check_initializing_timeout(metadata.get("annotations", {}), findings)
    for key in (
        "rayClusterDeletionDelaySeconds",
        "serviceUnhealthySecondThreshold",
        "deploymentUnhealthySecondThreshold",
    ):
        check_range(spec, key, 0, ("spec",), findings)
    check_service_template(spec.get("serveService", {}), ("spec", "serveService"), findings)
    if "rayClusterConfig" in spec:
        _check_cluster(spec, findings)
        _check_upgrade(spec, findings)
    if SERVE_CONFIG in spec:
        check_embedded(manifest, SERVE_CONFIG, check_serve_config, document, findings)
    elif spec:
        cause = "is missing, so the service has no application and will never be ready"
        findings.warning(("spec", SERVE_CONFIG), cause, "Add Serve's config, as `serve build` prints it.")


def _check_initializing_timeout(annotations: Json, findings: Findings) -> None:
    value = annotations.get(_INITIALIZING_TIMEOUT)
    if value and not (_DURATION.fullmatch(value) and re.search("[1-9]", value)):
        cause = f"{quoted(value)} is not a duration above zero"
        findings.error(("metadata", "annotations", _INITIALIZING_TIMEOUT), cause, 'Write one such as "600" or "30m".')


def _check_cluster(spec: Json, findings: Findings) -> None:
    cluster, head_path = spec["rayClusterConfig"], (*_CLUSTER, "headGroupSpec")
    head = cluster["headGroupSpec"]
    if "enableK8sTokenAuth" in cluster.get("authOptions", {}):
        cause = "the KubeRay operator does not support Kubernetes' tokens for a RayService"
        findings.error((*_CLUSTER, "authOptions", "enableK8sTokenAuth"), cause, "Remove it.")
    if "name" in head.get("headService", {}).get("metadata", {}):
        cause = "the KubeRay operator rejects this, since each of a RayService's clusters needs a name of its own"
        findings.error((*head_path, "headService", "metadata", "name"), cause, "Remove it.")
    ports = [port.get("name", "") for port in ray_container(head).get("ports", ())]
    serves = any(name == "serve" or name.startswith("serve-") for name in ports)
    # A head that declares no port gets all the usual ones.
    if ports and not serves and "serveService" not in spec:
        cause = 'no port is named "serve", so the operator cannot make the Service that takes the traffic'
        remedy = "Add {name: serve, containerPort: 8000}, or declare no ports."
        findings.warning((*head_path, "template", "spec", "containers", 0, "ports"), cause, remedy)


def _check_upgrade(spec: Json, findings: Findings) -> None:
    strategy, path = spec.get("upgradeStrategy", {}), ("spec", "upgradeStrategy", "clusterUpgradeOptions")
    if strategy.get("type") != _INCREMENTAL:
        return
    if "enableInTreeAutoscaling" not in spec["rayClusterConfig"]:
        remedy = "Set spec.rayClusterConfig.enableInTreeAutoscaling: true."
        findings.error(("spec", "upgradeStrategy", "type"), "an incremental upgrade needs the Ray autoscaler", remedy)
    if not (options := strategy.get("clusterUpgradeOptions")):
        findings.missing(path)
        return
    check_range(options, "intervalSeconds", 1, path, findings)
    if "gatewayClassName" in options:
        names.SUBDOMAIN.check(options["gatewayClassName"], "class name", (*path, "gatewayClassName"), findings)
    in_range = [check_range(options, key, 0, path, findings, 100) for key in ("stepSizePercent", "maxSurgePercent")]
    step, surge = options.get("stepSizePercent", 0), options.get("maxSurgePercent", 100)
    if all(in_range) and step > surge:
        cause = f"stepSizePercent ({step}) is above maxSurgePercent ({surge})"
        findings.error((*path, "stepSizePercent"), cause, "Lower the one or raise the other.")
