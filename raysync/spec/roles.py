"""Tells what each document is. Anything that might be a cluster gone wrong is an error, or it would look deleted."""

from collections.abc import Collection, Iterable, Iterator
from enum import Enum, auto
from functools import partial
from typing import Any

from raysync.document import Document, FieldPath, Json
from raysync.spec import companions
from raysync.spec.canonical_form import API_VERSION, KIND
from raysync.spec.findings import Findings, nearest, quoted
from raysync.spec.versions import looks_like_ray

_API_VERSIONS = (API_VERSION, "ray.io/v1alpha1")
_VALUES_SECTIONS = ("head", "worker", "image")
_RAY_VALUES = ("additionalWorkerGroups", "gcsFaultTolerance")
_COMMON_VALUES = ("nameOverride", "fullnameOverride", "imagePullSecrets", "annotations", "common", "service")


class Role(Enum):
    CLUSTER = auto()
    WORKLOAD = auto()
    COMPANION = auto()
    OTHER = auto()


def objects_in(documents: Iterable[Document]) -> Iterator[Document]:
    """Skips empty documents and opens the lists that `kubectl get` prints."""
    for document in documents:
        body = document.body
        if (
            isinstance(body, dict)
            and body.get("kind") in ("List", f"{KIND}List")
            and isinstance(body.get("items"), list)
        ):
            yield from objects_in(
                Document(item, document.file, partial(_line_of_item, document, index))
                for index, item in enumerate(body["items"])
            )
        elif body is not None:
            yield document


def _line_of_item(whole: Document, index: int, path: FieldPath) -> int:
    return whole.line_of(("items", index, *path))


def role_of(body: Any, include_kinds: Collection[str], findings: Findings, managed: Collection[str] = ()) -> Role:
    fields: Json = body if isinstance(body, dict) else {}
    kind, version = (value if isinstance(value := fields.get(key), str) else "" for key in ("kind", "apiVersion"))
    included = kind.lower() in (name.lower() for name in include_kinds)
    if is_encrypted(fields):
        findings.error(("sops",), *companions.ENCRYPTED)
    elif kind == KIND or kind in managed:
        if version not in _API_VERSIONS:
            cause = f"{quoted(version)} is not an API version of {kind}" if version else "is missing"
            findings.unusable(("apiVersion",), cause, f"Write apiVersion: {API_VERSION}.")
        return Role.CLUSTER if kind == KIND else Role.WORKLOAD
    elif (kind in companions.KINDS and version == "v1") or (included and version):
        return Role.COMPANION
    elif _resembles_cluster(fields, kind, version):
        cause = f"this looks like a {KIND}, but " + (f"its kind is {quoted(kind)}" if kind else "it has no kind")
        findings.error(("kind",), cause, f"Write kind: {KIND}.")
    elif not kind and not version and _resembles_values(fields):
        remedy = "List the file in a raysync.yaml, give it with --values, or leave it out with .raysyncignore."
        findings.error((), "these look like Helm values for a Ray cluster, but no release uses them", remedy)
    elif version.startswith("kustomize.config.k8s.io/") or (not kind and _resembles_kustomization(fields)):
        remedy = "Name the file kustomization.yaml and give its folder, or leave it out with .raysyncignore."
        findings.error((), "this looks like a kustomization, but is not built", remedy)
    elif not kind and _resembles_releases(fields):
        remedy = "Name the file raysync.yaml and give its folder, or leave it out with .raysyncignore."
        findings.error((), "this looks like a list of Helm releases, but is not read as one", remedy)
    elif not kind and isinstance(fields.get("kubernetes"), dict) and "uid" in fields["kubernetes"]:
        remedy = "Name the file raysync.yaml and give its folder, or leave it out with .raysyncignore."
        findings.error((), "this looks like a pin to a Kubernetes cluster, but is not read as one", remedy)
    elif _holds_cluster(body):
        findings.error((), f"a {KIND} is inside a list", 'Make each object a document of its own, with "---" between.')
    elif (kind in companions.KINDS or included) and "." not in version:
        findings.error(("apiVersion",), f"is missing or wrong for a {kind}", "Correct it; the core kinds have v1.")
    elif kind and version:
        metadata = fields.get("metadata")
        name = metadata.get("name") if isinstance(metadata, dict) else None
        what = f"{quoted(kind)[1:-1]} {quoted(name)}" if isinstance(name, str) else quoted(kind)[1:-1]
        remedy = "Apply it yourself or, if its kind is namespaced, pass --include-kind."
        findings.warning((), f"{what} is left alone: raysync does not manage this kind", remedy)
    else:
        findings.warning((), "this document is no Kubernetes object, and is left alone")
    return Role.OTHER


def is_foreign(body: Any) -> bool:
    """Whether a document is no Kubernetes object, and like none, whichever kinds are included."""
    if isinstance(body, dict) and isinstance(body.get("kind"), str) and body["kind"]:
        return False
    findings = Findings()
    return role_of(body, (), findings) is Role.OTHER and not findings.failed


def is_encrypted(fields: Json) -> bool:
    return isinstance(fields.get("sops"), dict) and "mac" in fields["sops"]


def _resembles_values(fields: Json) -> bool:
    """Other charts have workers and images too, so those count only beside a sign of Ray, or nothing foreign."""
    head, worker, image = (each if isinstance(each := fields.get(key), dict) else {} for key in _VALUES_SECTIONS)
    return bool(
        head
        or fields.keys() & _RAY_VALUES
        or worker.keys() & {"groupName", "rayStartParams", "initArgs"}
        or looks_like_ray(str(image.get("repository")))
        or (fields and fields.keys() <= {*_VALUES_SECTIONS, *_COMMON_VALUES})
    )


def _resembles_kustomization(fields: Json) -> bool:
    named = fields.get("resources") or fields.get("bases")
    return isinstance(named, list) and any(
        isinstance(each, str) and (each.startswith("../") or each.endswith((".yaml", ".yml"))) for each in named
    )


def _resembles_releases(fields: Json) -> bool:
    """A helmfile has releases too, but each names its chart."""
    listed = fields.get("releases")
    return isinstance(listed, list) and any(
        isinstance(each, dict) and each.keys() - {"namespace"} == {"name", "values"} for each in listed
    )


def _resembles_cluster(fields: Json, kind: str, version: str) -> bool:
    parts = [part for part in (fields, fields.get("spec")) if isinstance(part, dict)]
    if any("headGroupSpec" in part or "workerGroupSpecs" in part for part in parts):
        return True
    return bool(nearest(kind, [KIND], 0.83)) if kind else version.lower().startswith("ray.io")


def _holds_cluster(body: Any) -> bool:
    items = body.get("items") if isinstance(body, dict) else body
    return isinstance(items, list) and any(
        isinstance(item, dict) and item.get("kind") == KIND and "spec" in item for item in items
    )
