"""What a driver cannot honour in a valid cluster. Such a field is an error, never ignored."""

from collections.abc import Iterator

from raysync.document import FieldPath, Json
from raysync.problems import Problem, Severity
from raysync.spec.annotations import (
    BATCH_SCHEDULER,
    CLUSTER_DOMAIN,
    GANG,
    IGNORE_FIELDS,
    KAI_QUEUE,
    PRIORITY_CLASS,
    WAIT_FOR_GCS,
)
from raysync.spec.canonical_form import KIND
from raysync.spec.checks.operator_rules import IsAtLeast, operator_objections
from raysync.spec.findings import Findings
from raysync.spec.gang import VOLCANO, scheduling_of
from raysync.spec.groups import HEAD_PATH, groups_of
from raysync.spec.kueue import marks as kueue
from raysync.spec.model import Cluster
from raysync.spec.schema.fields import models

_OPERATOR_ONLY = {
    "enableInTreeAutoscaling": "run the Ray autoscaler, which scales by editing a RayCluster resource",
    "networkPolicy": "create NetworkPolicies",
    "tlsOptions": "issue TLS certificates",
    "historyServerOptions": "add the history server's collector",
    "upgradeStrategy": "recreate every pod on an edit: it replaces only the groups that changed",
    "managedBy": "hand a cluster to another controller",
}


def refusals(cluster: Cluster, driver: str, is_at_least: IsAtLeast = lambda _release: True) -> list[Problem]:
    """Without word of the operator's release, the newest one's rules apply."""
    findings = Findings(cluster.document)
    if driver == "direct":
        for path, action in _beyond_direct(cluster.manifest):
            cause = f"{cluster.key}: the direct driver cannot {action}"
            findings.error(path, cause, "Remove it, or use the KubeRay operator with --driver kuberay.")
        scheduling = scheduling_of(cluster.head.template.body)
        if scheduling.gang and not scheduling.scheduler:
            remedy = f"Add the annotation {BATCH_SCHEDULER}: yunikorn or volcano, or that scheduler's queue label."
            findings.error(
                ("metadata", "labels", GANG),
                f"{cluster.key}: the direct driver cannot start a gang that names no scheduler",
                remedy,
            )
        if scheduling.priority_class and scheduling.scheduler != VOLCANO:
            cause = f"{cluster.key}: only a Volcano PodGroup takes this priority class"
            findings.error(("metadata", "labels", PRIORITY_CLASS), cause, "Set priorityClassName in the pod templates.")
    else:
        for path, cause, remedy in operator_objections(cluster, is_at_least):
            findings.error(path, f"{cluster.key}: the KubeRay operator rejects {cause}", remedy)
        for key in (WAIT_FOR_GCS, CLUSTER_DOMAIN):
            if cluster.manifest["metadata"].get("annotations", {}).get(key, "true") not in ("true", "cluster.local"):
                cause = f"{cluster.key}: the operator has this setting for all its clusters, not for one"
                findings.error(("metadata", "annotations", key), cause, "Remove it, or use --driver direct.")
    return findings.problems


def unqueued_pods(cluster: Cluster, severity: Severity) -> Problem | None:
    """For the direct driver. Kueue queues a RayCluster resource, and that driver makes none."""
    if not (queue := kueue.queue_of(cluster.manifest)):
        return None
    findings, path = Findings(cluster.document), ("metadata", "labels", kueue.QUEUE)
    if severity is Severity.ERROR:
        cause = (
            f"{cluster.key}: the direct driver cannot wait for Kueue, so its pods would start outside the queue {queue}"
        )
        findings.error(path, cause, "Remove the label, or use the KubeRay operator with --driver kuberay.")
    else:
        cause = f"{cluster.key}: the direct driver cannot wait for Kueue, so its pods run outside the queue {queue}"
        findings.warning(path, cause, "Remove the label, or make the cluster under another name with --driver kuberay.")
    return findings.problems[0]


def _beyond_direct(manifest: Json) -> Iterator[tuple[FieldPath, str]]:
    metadata, spec = manifest["metadata"], manifest["spec"]
    for key, action in _OPERATOR_ONLY.items():
        if key in spec:
            yield ("spec", key), action
    for key in ("enableIngress", "ingressOptions"):
        if key in spec["headGroupSpec"]:
            yield (*HEAD_PATH, key), "create an Ingress"
    for key in ("backend", "storage"):
        if key in spec.get("gcsFaultToleranceOptions", {}):
            yield ("spec", "gcsFaultToleranceOptions", key), "keep the GCS in RocksDB, only in Redis"
    if KAI_QUEUE in metadata.get("labels", {}):
        yield ("metadata", "labels", KAI_QUEUE), "submit pods to the KAI scheduler, only to YuniKorn and Volcano"
    if metadata.get("annotations", {}).get(IGNORE_FIELDS):
        yield ("metadata", "annotations", IGNORE_FIELDS), "share a RayCluster with another controller: it makes none"
    for path in _unknown_fields(manifest):
        yield path, "honour a field that it does not know"


def _unknown_fields(manifest: Json) -> Iterator[FieldPath]:
    """Those in a pod template or a Service are not here: they pass through to the API server."""
    spec = manifest["spec"]
    parts: list[tuple[FieldPath, Json, str]] = [
        ((), manifest, KIND),
        (("spec",), spec, "RayClusterSpec"),
        (("spec", "authOptions"), spec.get("authOptions", {}), "AuthOptions"),
        (("spec", "gcsFaultToleranceOptions"), spec.get("gcsFaultToleranceOptions", {}), "GcsFaultToleranceOptions"),
    ]
    for path, group in groups_of(spec):
        parts.append((path, group, "HeadGroupSpec" if path == HEAD_PATH else "WorkerGroupSpec"))

    for path, part, model in parts:
        yield from ((*path, key) for key in part if key not in models()[model].fields)
