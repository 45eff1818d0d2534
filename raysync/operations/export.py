"""Turns live RayClusters into manifests that can be committed."""

from dataclasses import dataclass

from raysync.document import Json
from raysync.drivers.kuberay.tracking import untracked
from raysync.masking import mask_value
from raysync.operations.inputs import ConnectionOptions
from raysync.problems import Failure, Problem, warning
from raysync.spec import canonical
from raysync.spec.groups import with_groups
from raysync.spec.ignored_fields import SUSPEND, with_values_of
from raysync.spec.kueue import marks as kueue
from raysync.spec.kueue.additions import added_to, surely_added_to, without
from raysync.spec.schema.fields import MAX_INT32
from raysync.state.kinds import RAYCLUSTER
from raysync.state.others_fields import noted_own_entries
from raysync.state.raycluster import LiveRayCluster
from raysync.state.snapshot import object_from


@dataclass(frozen=True, slots=True)
class ExportRequest:
    connection: ConnectionOptions
    name: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False


@dataclass(frozen=True, slots=True)
class ExportResult:
    manifests: tuple[Json, ...]
    warnings: tuple[Problem, ...]


def export(request: ExportRequest) -> ExportResult:
    client = request.connection.connect()
    if not client.discover(RAYCLUSTER.api_version, RAYCLUSTER.name):
        raise Failure("this Kubernetes has no RayCluster CRD, so there is nothing to export")
    named_namespace, _, name = (request.name or "").rpartition("/")
    namespace = named_namespace or ("" if request.all_namespaces else request.namespace or client.namespace)
    found = [LiveRayCluster(object_from(raw)) for raw in client.list_of(RAYCLUSTER, namespace)]
    found = [each for each in found if name in ("", each.resource.name)]
    if not found:
        what = f"no RayCluster named {name}" if name else "no RayCluster"
        raise Failure(f"there is {what} in {f'namespace {namespace}' if namespace else 'any namespace'}", "Check -n.")
    manifests, warnings = [], []
    for each in found:
        if each.parent:
            warnings.append(warning(f"{each.cluster.key} is left out: it belongs to {each.parent}"))
            continue
        manifests.append(_clean(_unadmitted(each)))
        if kueue.has_admission_marks(each.manifest) and not noted_own_entries(each.resource.annotations):
            cause = f"Kueue has admitted {each.cluster.key}, and may have added node selectors and tolerations"
            warnings.append(warning(cause, "Remove those of its ResourceFlavor before you commit it."))
        if mask_value(each.manifest["spec"]) != each.manifest["spec"]:
            cause = f"{each.cluster.key} seems to hold a password, which is printed as it is"
            warnings.append(warning(cause, "Mind where you commit it. Moving it to a Secret replaces those pods."))
    if not manifests:
        raise Failure([*warnings, Problem("there is nothing to export")])
    return ExportResult(tuple(manifests), tuple(warnings))


def _unadmitted(raycluster: LiveRayCluster) -> Json:
    """In Git, what Kueue added for one admission would stand in the way of the next."""
    manifest, own = raycluster.manifest, noted_own_entries(raycluster.resource.annotations)
    if not kueue.queue_of(manifest):
        return manifest

    def as_written(name: str, group: Json) -> Json:
        template = group.get("template", {})
        added = added_to(template, own.get(name, ())) if own else surely_added_to(template)
        return group | {"template": without(template, added)}

    return canonical(with_values_of(with_groups(manifest, as_written), {}, [SUSPEND]), "")


def _clean(manifest: Json) -> Json:
    def lasting(_name: str, group: Json) -> Json:
        kept = {
            key: value
            for key, value in group.items()
            if key != "scaleStrategy" and (key, value) != ("maxReplicas", MAX_INT32)
        }
        return {key: kept[key] for key in sorted(kept, key=lambda key: key == "template")}

    spec = with_groups(manifest, lasting)["spec"]
    return {
        "apiVersion": manifest["apiVersion"],
        "kind": manifest["kind"],
        "metadata": untracked(manifest["metadata"]),
        "spec": spec,
    }
