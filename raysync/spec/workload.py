"""The canonical form of a RayService or RayJob, and the Workload that is read out of it.

Live objects come through here unvalidated, so nothing is assumed beyond the types.
"""

import re
from dataclasses import dataclass, field

from raysync.document import Document, FieldPath, Json
from raysync.problems import Problem, Severity
from raysync.spec.annotations import policy_from
from raysync.spec.canonical_form import API_VERSION, KIND, canonical_metadata, complete_cluster_spec
from raysync.spec.cluster import cluster_from
from raysync.spec.findings import problem_at
from raysync.spec.model import Key, Workload, WorkloadKind
from raysync.spec.schema.fields import models
from raysync.spec.schema.walk import Walk
from raysync.values import replace

# The field of `spec` that holds each kind's cluster.
CLUSTER_FIELD = {WorkloadKind.SERVICE: "rayClusterConfig", WorkloadKind.JOB: "rayClusterSpec"}
SERVE_CONFIG = "serveConfigV2"
RUNTIME_ENV = "runtimeEnvYAML"
# The key of `clusterSelector` that names the cluster. The operator reads no other.
SELECTED_CLUSTER = "ray.io/cluster"


def canonical_workload(manifest: Json, namespace: str) -> Json:
    """A copy that shares nothing with `manifest`, which must have its `kind`.

    Only what means the same to the operator when it is left out is dropped. Groups stay in their order, and the YAML
    in strings stays as it was written.
    """
    return canonical_workload_by(Walk(), manifest, namespace)


def canonical_workload_by(walk: Walk, manifest: Json, namespace: str) -> Json:
    kind = WorkloadKind(manifest["kind"])
    body = walk.model(manifest, kind.value, ())
    metadata = canonical_metadata(body.pop("metadata", {}), namespace)
    spec = body.pop("spec", {})
    if CLUSTER_FIELD[kind] in spec:
        complete_cluster_spec(spec[CLUSTER_FIELD[kind]])
    return {**body, "apiVersion": API_VERSION, "kind": kind.value, "metadata": metadata, "spec": spec}


def workload_from(canonical: Json, document: Document | None = None) -> Workload:
    kind, metadata = WorkloadKind(canonical["kind"]), canonical["metadata"]
    cluster = None
    # The operator makes no cluster for a job that selects one, even if the job has a spec for one too.
    if (nested := nested_cluster(canonical)) and "clusterSelector" not in canonical["spec"]:
        cluster = cluster_from(nested, nested_document(document, kind) if document else None)
    return Workload(
        kind=kind,
        key=Key(metadata["namespace"], metadata["name"]),
        manifest=canonical,
        policy=policy_from(metadata.get("annotations", {})),
        cluster=cluster,
        document=document,
    )


def nested_cluster(canonical: Json) -> Json | None:
    """As a canonical RayCluster. The operator gives it the workload's labels and annotations."""
    spec = canonical["spec"].get(CLUSTER_FIELD[WorkloadKind(canonical["kind"])])
    if spec is None:
        return None
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": canonical["metadata"], "spec": spec}


def serve_config(workload: Workload) -> Json:
    """Empty if there is none, or if it cannot be read."""
    return _mapping_in(workload.manifest["spec"].get(SERVE_CONFIG, ""))


def runtime_env(workload: Workload) -> Json:
    """Empty if there is none, or if it cannot be read."""
    return _mapping_in(workload.manifest["spec"].get(RUNTIME_ENV, ""))


def _mapping_in(text: str) -> Json:
    from raysync.spec.embedded_yaml import parse_text

    # As the operator does, which matters for a live object that was never validated.
    documents = parse_text(text, keeps_last_duplicate=True).documents
    return documents[0] if documents and isinstance(documents[0], dict) else {}


def nested_document(workload: Document, kind: WorkloadKind) -> Document:
    """Takes the paths of a RayCluster, and reports the places that they have in the workload."""
    return _NestedCluster(
        None,
        workload.file,
        lambda path: workload.line_of(_in_workload(path, CLUSTER_FIELD[kind])),
        workload=workload,
        cluster_field=CLUSTER_FIELD[kind],
    )


@dataclass(frozen=True, slots=True)
class _NestedCluster(Document):
    workload: Document = field(kw_only=True)
    cluster_field: str = field(kw_only=True)

    def problem(self, path: FieldPath, cause: str, remedy: str = "", severity: Severity = Severity.ERROR) -> Problem:
        found = problem_at(self.workload, _in_workload(path, self.cluster_field), cause, remedy, severity)
        # Some remedies name a field by its path in a RayCluster.
        cluster_fields = "|".join(models()["RayClusterSpec"].fields)
        return replace(
            found, remedy=re.sub(rf"(?<= spec\.)(?=(?:{cluster_fields})\b)", f"{self.cluster_field}.", remedy)
        )


def _in_workload(path: FieldPath, cluster_field: str) -> FieldPath:
    return ("spec", cluster_field, *path[1:]) if path[:1] == ("spec",) else path
