"""Checks on a RayJob's own fields. The API server accepts most of these mistakes, and the job then fails or hangs."""

import json

from raysync.document import Document, FieldPath, Json
from raysync.spec.canonical_form import pod_of
from raysync.spec.checks.cluster import check_range
from raysync.spec.checks.pod import check_template
from raysync.spec.checks.workload.deletion import check_deletion
from raysync.spec.checks.workload.embedded import check_embedded
from raysync.spec.checks.workload.runtime_env import check_job_runtime_env
from raysync.spec.findings import Findings
from raysync.spec.workload import RUNTIME_ENV, SELECTED_CLUSTER

_CLUSTER: FieldPath = ("spec", "rayClusterSpec")
_SUBMITTER: FieldPath = ("spec", "submitterPodTemplate")
_LOWEST = {"activeDeadlineSeconds": 1, "preRunningDeadlineSeconds": 1, "backoffLimit": 0, "ttlSecondsAfterFinished": 0}


def check_job(manifest: Json, document: Document, findings: Findings) -> None:
    if not (spec := manifest["spec"]):
        return
    for key, lowest in _LOWEST.items():
        check_range(spec, key, lowest, ("spec",), findings)
    check_range(spec.get("submitterConfig", {}), "backoffLimit", 0, ("spec", "submitterConfig"), findings)
    if "suspend" in spec and "shutdownAfterJobFinishes" not in spec:
        cause = "the KubeRay operator suspends only a job that shuts its cluster down"
        findings.error(("spec", "suspend"), cause, "Set shutdownAfterJobFinishes: true.")
    _check_cluster(spec, findings)
    _check_entrypoint(spec, findings)
    _check_submission_mode(spec, findings)
    _check_submitter(spec, findings)
    check_deletion(spec, findings)
    if RUNTIME_ENV in spec:
        check_embedded(manifest, RUNTIME_ENV, check_job_runtime_env, document, findings)


def _check_cluster(spec: Json, findings: Findings) -> None:
    if "enableK8sTokenAuth" in spec.get("rayClusterSpec", {}).get("authOptions", {}):
        cause = "the KubeRay operator does not support Kubernetes' tokens for a RayJob"
        findings.error((*_CLUSTER, "authOptions", "enableK8sTokenAuth"), cause, "Remove it.")
    if "clusterSelector" in spec:
        _check_selector(spec, findings)
    elif "rayClusterSpec" not in spec and ("spec", "clusterSelector") not in findings.silenced:
        findings.error(_CLUSTER, "the job has no cluster", "Add rayClusterSpec, or name a cluster in clusterSelector.")


def _check_selector(spec: Json, findings: Findings) -> None:
    if not spec["clusterSelector"].get(SELECTED_CLUSTER):
        remedy = f"Write {SELECTED_CLUSTER}: NAME under it. The operator reads no other key."
        findings.error(("spec", "clusterSelector"), "names no cluster", remedy)
    if "rayClusterSpec" in spec:
        findings.warning(_CLUSTER, "no cluster is made from this, as clusterSelector names one", "Keep one of the two.")
    unsupported = {
        "suspend": "suspend" in spec,
        "backoffLimit": spec.get("backoffLimit", 0) > 0,
        "submissionMode": spec.get("submissionMode") == "SidecarMode",
    }
    for key in (key for key, is_set in unsupported.items() if is_set):
        cause = "the KubeRay operator rejects this beside clusterSelector"
        findings.error(("spec", key), cause, "Remove it, or give the job a cluster of its own.")


def _check_entrypoint(spec: Json, findings: Findings) -> None:
    submitter = _submitter_pod(spec).get("containers", [{}])[0]
    is_submitted_otherwise = spec.get("submissionMode") == "InteractiveMode" or "command" in submitter
    if not spec.get("entrypoint", "").strip() and not is_submitted_otherwise:
        findings.missing(("spec", "entrypoint"))
    for key in ("entrypointNumCpus", "entrypointNumGpus"):
        if spec.get(key, 0) < 0:
            findings.error(("spec", key), f"{spec[key]} is negative", "Use 0 or more.")
    if "entrypointResources" in spec and not _is_json_of_amounts(spec["entrypointResources"]):
        remedy = """Write it like '{"TPU": 1}'."""
        findings.error(("spec", "entrypointResources"), "is not a JSON object of names and numbers", remedy)


def _is_json_of_amounts(text: str) -> bool:
    try:
        amounts = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return isinstance(amounts, dict) and all(type(each) in (int, float) for each in amounts.values())


def _check_submission_mode(spec: Json, findings: Findings) -> None:
    mode = spec.get("submissionMode")
    if mode == "InteractiveMode" and spec.get("backoffLimit", 0) > 0:
        findings.error(("spec", "backoffLimit"), "the KubeRay operator cannot retry in InteractiveMode", "Remove it.")
    if mode != "SidecarMode":
        return
    for key in ("submitterPodTemplate", "submitterConfig"):
        if key in spec:
            findings.error(("spec", key), "the KubeRay operator rejects this in SidecarMode", "Remove it.")
    head = pod_of(spec.get("rayClusterSpec", {}).get("headGroupSpec", {}))
    if head.get("restartPolicy", "Never") != "Never":
        path = (*_CLUSTER, "headGroupSpec", "template", "spec", "restartPolicy")
        findings.error(path, "the KubeRay operator rejects this policy in SidecarMode", 'Use "Never", or remove it.')


def _check_submitter(spec: Json, findings: Findings) -> None:
    # Only the default mode has a pod that submits.
    if "submitterPodTemplate" not in spec or "submissionMode" in spec:
        return
    check_template(spec["submitterPodTemplate"], _SUBMITTER, findings)
    if _submitter_pod(spec).get("restartPolicy", "Always") == "Always":
        cause = 'the submitter runs as a Kubernetes Job, which needs "Never" or "OnFailure" here'
        findings.error((*_SUBMITTER, "spec", "restartPolicy"), cause, "Set restartPolicy: Never.")


def _submitter_pod(spec: Json) -> Json:
    pod: Json = spec.get("submitterPodTemplate", {}).get("spec", {})
    return pod
