"""Tells what each document is. What might be a managed object gone wrong is an error, or that would look deleted."""

from collections.abc import Collection, Iterable, Iterator
from enum import Enum, auto
from functools import partial
from typing import Any

from raysync.document import SAVED_PLAN_KIND, Document, FieldPath, Json
from raysync.spec import companions
from raysync.spec.canonical_form import API_VERSION, KIND
from raysync.spec.findings import Findings, nearest, quoted
from raysync.spec.kinds import KINDS_KEY, SWITCHABLE, is_among, switchable_kind
from raysync.spec.model import WorkloadKind
from raysync.spec.versions import looks_like_ray

API_VERSIONS = (API_VERSION, "ray.io/v1alpha1")
# Fields of the spec that no other kind has.
_SIGNS_OF: dict[str, tuple[str, ...]] = {
    WorkloadKind.SERVICE: ("rayClusterConfig", "serveConfigV2"),
    WorkloadKind.JOB: ("rayClusterSpec", "runtimeEnvYAML"),
}
_NAME_IT = "Name the file raysync.yaml and give its folder, or leave it out with .raysyncignore."
_VALUES_SECTIONS = ("head", "worker", "image")
_RAY_VALUES = ("additionalWorkerGroups", "gcsFaultTolerance")
_IN_A_PARENT_CHART = "ray-cluster"
_COMMON_VALUES = ("nameOverride", "fullnameOverride", "imagePullSecrets", "annotations", "common", "service")


class Role(Enum):
    CLUSTER = auto()
    WORKLOAD = auto()
    # A RayService or RayJob whose kind is neither switched on nor included.
    UNMANAGED_WORKLOAD = auto()
    COMPANION = auto()
    # A companion only because its kind is switched on.
    LISTED_COMPANION = auto()
    # An object of any other kind.
    UNMANAGED = auto()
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


def role_of(
    body: Any,
    include_kinds: Collection[str],
    findings: Findings,
    managed: Collection[str] = (),
    listed: Collection[str] = (),
) -> Role:
    """`managed` are the kinds of workload that are switched on, and `listed` those of companions."""
    fields: Json = body if isinstance(body, dict) else {}
    kind, version = (value if isinstance(value := fields.get(key), str) else "" for key in ("kind", "apiVersion"))
    # A managed kind is never a companion, in whatever letter case.
    included = kind.lower() in {name.lower() for name in include_kinds} - {name.lower() for name in managed}
    if is_encrypted(fields):
        findings.error(("sops",), *companions.ENCRYPTED)
    elif kind == KIND or kind in managed:
        if version not in API_VERSIONS:
            cause = f"{quoted(version)} is not an API version of {kind}" if version else "is missing"
            findings.unusable(("apiVersion",), cause, f"Write apiVersion: {API_VERSION}.")
        return Role.CLUSTER if kind == KIND else Role.WORKLOAD
    elif (kind in companions.KINDS and version == "v1") or (included and version):
        return Role.COMPANION
    elif meant := _kind_meant(fields, kind, version, managed):
        cause = f"this looks like a {meant}, but " + (f"its kind is {quoted(kind)}" if kind else "it has no kind")
        findings.error(("kind",), cause, f"Write kind: {meant}.")
    elif not kind and not version and _resembles_values(fields):
        remedy = "List the file in a raysync.yaml, give it with --values, or leave it out with .raysyncignore."
        findings.error((), "these look like Helm values for a Ray cluster, but no release uses them", remedy)
    elif version.startswith("kustomize.config.k8s.io/") or (not kind and _resembles_kustomization(fields)):
        remedy = "Name the file kustomization.yaml and give its folder, or leave it out with .raysyncignore."
        findings.error((), "this looks like a kustomization, but is not built", remedy)
    elif not kind and _resembles_releases(fields):
        findings.error((), "this looks like a list of Helm releases, but is not read as one", _NAME_IT)
    elif not kind and isinstance(fields.get("kubernetes"), dict) and "uid" in fields["kubernetes"]:
        findings.error((), "this looks like a pin to a Kubernetes cluster, but is not read as one", _NAME_IT)
    elif not kind and _resembles_kinds(fields):
        findings.error((), "this looks like a list of kinds to switch on, but is not read as one", _NAME_IT)
    elif held := next((each for each in (KIND, *sorted(managed)) if _holds(body, each)), None):
        findings.error((), f"a {held} is inside a list", 'Make each object a document of its own, with "---" between.')
    elif version and kind not in SWITCHABLE and is_among(version, kind, listed):
        return Role.LISTED_COMPANION
    elif (kind in companions.KINDS or included or is_among(version, kind, listed)) and "." not in version:
        findings.error(("apiVersion",), f"is missing or wrong for a {kind}", "Correct it; the core kinds have v1.")
    elif kind in SWITCHABLE and version in API_VERSIONS:
        return Role.UNMANAGED_WORKLOAD
    elif kind and version:
        return Role.UNMANAGED
    elif kind == SAVED_PLAN_KIND:
        findings.warning((), "this is a saved plan, and is left alone", "Apply it with `raysync apply --plan FILE`.")
    else:
        findings.warning((), "this document is no Kubernetes object, and is left alone")
    return Role.OTHER


def described(manifest: Json) -> str:
    kind, metadata = quoted(manifest["kind"])[1:-1], manifest.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return f"{kind} {quoted(name)}" if isinstance(name, str) else kind


def is_foreign(body: Any) -> bool:
    """Whether a document is no Kubernetes object, and like none, whichever kinds are included or switched on."""
    if isinstance(body, dict) and isinstance(body.get("kind"), str) and body["kind"]:
        return False
    findings = Findings()
    return role_of(body, (), findings, SWITCHABLE) is Role.OTHER and not findings.failed


def is_encrypted(fields: Json) -> bool:
    return isinstance(fields.get("sops"), dict) and "mac" in fields["sops"]


def _resembles_values(fields: Json) -> bool:
    """Other charts have workers and images too, so those count only beside a sign of Ray, or nothing foreign."""
    head, worker, image = (each if isinstance(each := fields.get(key), dict) else {} for key in _VALUES_SECTIONS)
    return bool(
        head
        or fields.keys() & _RAY_VALUES
        or isinstance(fields.get(_IN_A_PARENT_CHART), dict)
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


def _resembles_kinds(fields: Json) -> bool:
    listed = fields.get(KINDS_KEY)
    return isinstance(listed, list) and any(switchable_kind(str(each)) in SWITCHABLE for each in listed)


def _kind_meant(fields: Json, kind: str, version: str, managed: Collection[str]) -> str | None:
    for each in sorted(managed):
        if kind not in SWITCHABLE and _resembles_workload(fields, kind, each):
            return each
    return KIND if _resembles_cluster(fields, kind, version) else None


def _resembles_workload(fields: Json, kind: str, workload: str) -> bool:
    parts = [part for part in (fields, fields.get("spec")) if isinstance(part, dict)]
    if any(sign in part for part in parts for sign in _SIGNS_OF[workload]):
        return True
    return bool(nearest(kind.removesuffix("List"), [workload], 0.83))


def _resembles_cluster(fields: Json, kind: str, version: str) -> bool:
    parts = [part for part in (fields, fields.get("spec")) if isinstance(part, dict)]
    if any("headGroupSpec" in part or "workerGroupSpecs" in part for part in parts):
        return True
    return bool(nearest(kind, [KIND], 0.83)) if kind else version.lower().startswith("ray.io")


def _holds(body: Any, kind: str) -> bool:
    items = body.get("items") if isinstance(body, dict) else body
    return isinstance(items, list) and any(
        isinstance(item, dict) and item.get("kind") == kind and "spec" in item for item in items
    )
