"""Reads a Cluster out of a canonical manifest, deciding which fields reach which pods.

Live RayClusters come through here unvalidated, so nothing is assumed beyond the types.
"""

import re

from raysync.document import Document, Json
from raysync.spec import annotations as keys
from raysync.spec.canonical_form import ray_container
from raysync.spec.hashing import template_from
from raysync.spec.model import HEAD, Cluster, Group, Key, Template
from raysync.spec.versions import at_least, image_version

COUNT_FIELDS = ("replicas", "minReplicas", "maxReplicas", "scaleStrategy")
TUNING_FIELDS = ("idleTimeoutSeconds", "priority")
EXPOSURE_FIELDS = ("headService", "serviceType", "enableIngress", "ingressOptions")
AUTOSCALER_TUNING = ("idleTimeoutSeconds", "upscalingMode")
_NOT_IN_PODS = frozenset({"groupName", "suspend", *COUNT_FIELDS, *TUNING_FIELDS, *EXPOSURE_FIELDS})


def cluster_from(manifest: Json, document: Document | None = None) -> Cluster:
    metadata, spec = manifest["metadata"], manifest["spec"]
    annotations, head = metadata.get("annotations", {}), spec["headGroupSpec"]
    suspended = spec.get("suspend", False)
    service = service_name(manifest)
    everywhere = _for_every_pod(metadata, spec)
    for_head = everywhere | _for_head(annotations, spec)
    for_workers = everywhere | _for_workers(annotations, spec, service)
    version = spec.get("rayVersion", "")
    head_count = 0 if suspended else 1
    return Cluster(
        key=Key(metadata["namespace"], metadata["name"]),
        manifest=manifest,
        head=Group(HEAD, _template(HEAD, head, for_head, version), head_count, 1, 1),
        workers=tuple(_workers(group, for_workers, version, suspended) for group in spec.get("workerGroupSpecs", ())),
        policy=keys.policy_from(annotations),
        service_name=service,
        dashboard_port=port_number(head.get("rayStartParams", {}).get("dashboard-port", "")) or 8265,
        token_secret=token_secret_name(metadata["name"], everywhere.get("auth")),
        ray_version=image_version(ray_container(head).get("image", "")) or version,
        suspended=suspended,
        autoscaling="autoscaler" in for_head,
        fault_tolerant="faultTolerance" in for_head,
        document=document,
    )


def service_name(manifest: Json) -> str:
    custom = manifest["spec"]["headGroupSpec"].get("headService", {}).get("metadata", {}).get("name")
    return str(custom or f"{manifest['metadata']['name']}-head-svc")


def port_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,5}", text) and int(text) < 65536 else None


def _workers(group: Json, cluster: Json, version: str, suspended: bool) -> Group:
    name, low, high = group.get("groupName", ""), group["minReplicas"], group["maxReplicas"]
    return Group(
        name=name,
        template=_template(name, group, cluster, version),
        replicas=0 if suspended or group.get("suspend") else max(low, min(group["replicas"], high)),
        min_replicas=low,
        max_replicas=high,
        workers_to_delete=tuple(group.get("scaleStrategy", {}).get("workersToDelete", ())),
    )


def _template(name: str, group: Json, cluster: Json, version: str) -> Template:
    container = ray_container(group)
    # The version only picks the default probes, so correcting it alone should restart nothing.
    if at_least(version, "2.53.0") and not ("livenessProbe" in container and "readinessProbe" in container):
        cluster = cluster | {"httpProbes": True}
    fields = {key: value for key, value in group.items() if key not in _NOT_IN_PODS}
    return template_from({**fields, "group": name, "cluster": cluster})


def _for_every_pod(metadata: Json, spec: Json) -> Json:
    """Defaults are left out here and below, so that a key added in a later release changes no existing hash."""
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    fields: Json = {"name": metadata["name"]}
    if keys.is_true(annotations, keys.OVERWRITE_COMMAND):
        fields["overwriteCommand"] = True
    if annotations.get(keys.CLUSTER_DOMAIN, "cluster.local") != "cluster.local":
        fields["clusterDomain"] = annotations[keys.CLUSTER_DOMAIN]
    auth = spec.get("authOptions", {})
    if auth.get("mode") == "token" or auth.get("enableK8sTokenAuth"):
        fields["auth"] = auth
    scheduling = {key: labels[key] for key in keys.SCHEDULING_LABELS if key in labels}
    if keys.BATCH_SCHEDULER in annotations:
        scheduling[keys.BATCH_SCHEDULER] = annotations[keys.BATCH_SCHEDULER]
    if scheduling:
        fields["scheduling"] = scheduling
    return fields | {key: spec[key] for key in ("tlsOptions", "historyServerOptions") if key in spec}


def _for_head(annotations: Json, spec: Json) -> Json:
    fields: Json = {}
    if "gcsFaultToleranceOptions" in spec:
        fields["faultTolerance"] = spec["gcsFaultToleranceOptions"]
    elif keys.is_true(annotations, keys.FAULT_TOLERANCE):
        fields["faultTolerance"] = {"legacy": True}
        if annotations.get(keys.STORAGE_NAMESPACE):
            fields["faultTolerance"]["externalStorageNamespace"] = annotations[keys.STORAGE_NAMESPACE]
    if spec.get("enableInTreeAutoscaling"):
        options = spec.get("autoscalerOptions", {})
        fields["autoscaler"] = {key: value for key, value in options.items() if key not in AUTOSCALER_TUNING}
    return fields


def _for_workers(annotations: Json, spec: Json, service: str) -> Json:
    fields: Json = {"service": service, "port": spec["headGroupSpec"].get("rayStartParams", {}).get("port", "6379")}
    if annotations.get(keys.WAIT_FOR_GCS) == "false":
        fields["waitForGcs"] = False
    if "gcsFaultToleranceOptions" in spec or keys.is_true(annotations, keys.FAULT_TOLERANCE):
        fields["faultTolerance"] = True
    if spec.get("enableInTreeAutoscaling") and spec.get("autoscalerOptions", {}).get("version") == "v2":
        fields["autoscalerV2"] = True
    return fields


def token_secret_name(cluster: str, auth: Json | None) -> str:
    if not auth or auth.get("enableK8sTokenAuth"):
        return ""
    return str(auth.get("secretName") or shortened(cluster))


def shortened(name: str) -> str:
    """As KubeRay names some of its objects: the last 50 characters, made to start with a letter."""
    return re.sub(r"^[^a-z]", "r", name[-50:])
