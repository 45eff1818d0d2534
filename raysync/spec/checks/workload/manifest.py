"""Checks a whole workload: its metadata and nested cluster here, and its own fields by its kind."""

from raysync.document import Document, FieldPath, Json
from raysync.spec import annotations as keys
from raysync.spec.checks import names
from raysync.spec.checks.cautions import cautions
from raysync.spec.checks.cluster import check_cluster_spec, check_metadata_beside_name
from raysync.spec.checks.drivers import refusals
from raysync.spec.checks.exposure import misplaced_annotations
from raysync.spec.checks.other_controllers import check_workload_ignored_fields
from raysync.spec.checks.placeholders import check_placeholders
from raysync.spec.checks.workload.job import check_job
from raysync.spec.checks.workload.service import check_service
from raysync.spec.cluster import cluster_from
from raysync.spec.findings import Findings
from raysync.spec.model import WorkloadKind
from raysync.spec.workload import CLUSTER_FIELD, RUNTIME_ENV, SERVE_CONFIG, nested_cluster, nested_document
from raysync.yaml_reader.diagnosis import quoted_templates

# The operator adds six characters for the name of the cluster.
_NAME = names.CLUSTER._replace(limit=names.CLUSTER.limit - 6)
# A shell runs the entrypoint, and the YAML in the other two is searched once it is parsed.
_NOT_SEARCHED = ("entrypoint", SERVE_CONFIG, RUNTIME_ENV)


def check_workload(manifest: Json, document: Document, findings: Findings) -> None:
    """`manifest` is the canonical form of `document`."""
    kind = WorkloadKind(manifest["kind"])
    if unrendered := quoted_templates(document, runs_ray=True):
        findings.problems += unrendered
        return
    _check_name(manifest, document.body, findings)
    manifest = _without_annotations(manifest, _meaningless_annotations(manifest, findings))
    check_metadata_beside_name(manifest["metadata"], findings)
    check_workload_ignored_fields(manifest, CLUSTER_FIELD[kind], findings)
    # Those paths are the workload's, not a RayCluster's.
    if cluster := nested_cluster(_without_annotations(manifest, [keys.IGNORE_FIELDS])):
        _check_nested_cluster(cluster, kind, document, findings)
    if kind is WorkloadKind.SERVICE:
        check_service(manifest, document, findings)
    else:
        check_job(manifest, document, findings)
    check_placeholders(manifest, findings, _NOT_SEARCHED)


def _check_name(manifest: Json, as_written: Json, findings: Findings) -> None:
    kind, name, written = manifest["kind"], manifest["metadata"]["name"], as_written.get("metadata")
    if isinstance(written, dict) and written.get("generateName"):
        cause = f"a generated name is new each time, so raysync could not tell whether this {kind} exists already"
        remedy = "Give it a name instead."
        if kind == WorkloadKind.JOB:
            remedy += " An edit runs the job again, and so does `raysync rerun NAME`."
        findings.error(("metadata", "generateName"), cause, remedy)
    elif name:
        _NAME.check(name, f"{kind} name", ("metadata", "name"), findings)
    else:
        findings.missing(("metadata", "name"))


def _meaningless_annotations(manifest: Json, findings: Findings) -> list[str]:
    """Reports them. The cluster's checks must not see them, as they would take them at their word."""
    annotations = manifest["metadata"].get("annotations", {})
    meaningless = [key for key in annotations if key in keys.KNOWN and key not in keys.OF_WORKLOADS]
    for key in meaningless:
        cause = f"has no effect on a {manifest['kind']}, only on a RayCluster"
        findings.warning(("metadata", "annotations", key), cause, "Remove it.")
    return meaningless


def _without_annotations(manifest: Json, unwanted: list[str]) -> Json:
    kept = {key: value for key, value in manifest["metadata"].get("annotations", {}).items() if key not in unwanted}
    return {**manifest, "metadata": {**manifest["metadata"], "annotations": kept}}


def _check_nested_cluster(cluster: Json, kind: WorkloadKind, workload: Document, findings: Findings) -> None:
    document, place = nested_document(workload, kind), ("spec", CLUSTER_FIELD[kind])
    nested = Findings(document)
    for path in findings.silenced:
        if (in_cluster := _path_in_cluster(path, place)) is not None:
            nested.silence(in_cluster)
    check_cluster_spec(cluster, workload.body["spec"][CLUSTER_FIELD[kind]], nested)
    findings.problems += nested.problems
    # As for a RayCluster, the operator's rules are for a cluster that is sound otherwise.
    if not findings.failed:
        sound = cluster_from(cluster, document)
        for check in (refusals, cautions, misplaced_annotations):
            findings.problems += check(sound, "kuberay")


def _path_in_cluster(path: FieldPath, cluster_place: FieldPath) -> FieldPath | None:
    if path[: len(cluster_place)] == cluster_place:
        return ("spec", *path[len(cluster_place) :])
    return path if path[:1] == ("metadata",) else None
