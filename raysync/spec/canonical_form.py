"""The one spelling of a RayCluster: manifests that mean the same are equal in this form."""

from raysync.document import Json
from raysync.spec.annotations import TOOL_MARKS
from raysync.spec.groups import groups_of
from raysync.spec.schema.fields import MAX_INT32
from raysync.spec.schema.walk import Walk

API_VERSION = "ray.io/v1"
KIND = "RayCluster"


def canonical(manifest: Json, namespace: str) -> Json:
    """A copy that shares nothing with `manifest`. `namespace` is used if the manifest names none."""
    return canonical_by(Walk(), manifest, namespace)


def canonical_by(walk: Walk, manifest: Json, namespace: str) -> Json:
    body = walk.model(manifest, KIND, ())
    metadata = canonical_metadata(body.pop("metadata", {}), namespace)
    spec = body.pop("spec", {})
    complete_cluster_spec(spec)
    return {**body, "apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}


def canonical_metadata(walked: Json, namespace: str) -> Json:
    metadata = {"name": walked.get("name", ""), "namespace": walked.get("namespace", namespace)}
    metadata |= {key: walked[key] for key in ("labels", "annotations") if key in walked}
    drop_tool_marks(metadata)
    return metadata


def complete_cluster_spec(spec: Json) -> None:
    """Does in place what a walk by types cannot: fills in the counts, and drops the marks in pod templates."""
    spec.setdefault("headGroupSpec", {})
    for group in spec.get("workerGroupSpecs", ()):
        for key, default in (("replicas", 0), ("minReplicas", 0), ("maxReplicas", MAX_INT32)):
            group.setdefault(key, default)
    for _, group in groups_of(spec):
        template = group.get("template", {})
        if "metadata" in template:
            # Only annotations: the staleness mark is one, whereas our labels in a template are an error to report.
            drop_tool_marks(template["metadata"], ("annotations",))
            if not template["metadata"]:
                del template["metadata"]


def drop_tool_marks(metadata: Json, sections: tuple[str, ...] = ("labels", "annotations")) -> None:
    for section in sections:
        if kept := {key: value for key, value in metadata.get(section, {}).items() if key not in TOOL_MARKS}:
            metadata[section] = kept
        else:
            metadata.pop(section, None)


def pod_of(group: Json) -> Json:
    pod: Json = group.get("template", {}).get("spec", {})
    return pod


def ray_container(group: Json) -> Json:
    container: Json = pod_of(group).get("containers", [{}])[0]
    return container
