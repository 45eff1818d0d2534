"""Turns live RayClusters, RayServices and RayJobs into manifests that can be committed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from raysync.document import Json
from raysync.drivers.kuberay.exporting import exported_cluster, exported_workload, may_hold_kueues_entries
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.masking import mask_value
from raysync.operations.inputs import ConnectionOptions, InvalidRequest
from raysync.plan.steps import key_of
from raysync.problems import Failure, Problem, warning
from raysync.spec.model import WorkloadKind
from raysync.state.kinds import RAYCLUSTER, WORKLOAD_KINDS
from raysync.state.raycluster import LiveRayCluster
from raysync.state.snapshot import Object, object_from, parent_of
from raysync.status.names import CLUSTER, Named, patterns_of, resolve_all

_EVERYWHERE = ""


@dataclass(frozen=True, slots=True)
class ExportRequest:
    connection: ConnectionOptions
    name: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False
    # What to print when there is no name. Empty for clusters.
    kinds: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ExportResult:
    manifests: tuple[Json, ...]
    warnings: tuple[Problem, ...]


def export(request: ExportRequest) -> ExportResult:
    if request.name and request.kinds:
        raise InvalidRequest("--kind does not go with a NAME. Write KIND/NAME.")
    client = request.connection.connect()
    if not client.discover(RAYCLUSTER.api_version, RAYCLUSTER.name):
        raise Failure("this Kubernetes has no RayCluster CRD, so there is nothing to export")
    namespace = _EVERYWHERE if request.all_namespaces else request.namespace or client.namespace
    if request.name:
        found = _named(client, request.name, namespace)
    else:
        found = _all_of(client, request.kinds or (CLUSTER,), namespace)
    manifests: list[Json] = []
    warnings: list[Problem] = []
    for named, live in found.items():
        if maker := _maker_of(named, live):
            warnings += _left_out(named, live, maker, found)
            continue
        manifest = exported_cluster(live) if named.is_cluster else exported_workload(live)
        manifests.append(manifest)
        warnings += _cautions(named, live, manifest)
    if not manifests:
        raise Failure([*warnings, Problem("there is nothing to export")])
    if kinds := [kind for kind in WorkloadKind if any(each["kind"] == kind for each in manifests)]:
        remedy = f"Add the line `kinds: [{', '.join(kinds)}]` to raysync.yaml, unless it has them."
        warnings.append(warning(f"raysync manages a {' or '.join(kinds)} only in a source that says so", remedy))
    return ExportResult(tuple(manifests), tuple(warnings))


def _all_of(client: Client, kinds: Collection[str], namespace: str) -> dict[Named, Object]:
    found = {named: live for kind in kinds for named, live in _listed(client, kind, namespace).items()}
    if not found:
        raise Failure(f"there is no {' or '.join(kinds)} in {_place(namespace)}", "Check -n and --kind.")
    return found


def _named(client: Client, name: str, namespace: str) -> dict[Named, Object]:
    """Across all namespaces, a name can mean one in each."""
    patterns = patterns_of(name)
    found: dict[Named, Object] = {}
    denial = None
    for kinds in ([CLUSTER], list(WorkloadKind)):
        places = {
            (kind, each.namespace or namespace) for each in patterns for kind in kinds if each.kind in (None, kind)
        }
        for kind, place in sorted(places):
            try:
                found |= _listed(client, kind, place)
            except ApiError as error:
                if not error.denied:
                    raise
                denial = denial or error
        if meant := resolve_all(name, found):
            return {each: found[each] for each in meant}
    first = patterns[0]
    cause = f"there is no {first.kind or CLUSTER} named {first.name} in {_place(first.namespace or namespace)}"
    raise denial or Failure(cause if first.kind else f"{cause}, nor a RayService or RayJob", "Check -n.")


def _listed(client: Client, kind_name: str, namespace: str) -> dict[Named, Object]:
    kind = WORKLOAD_KINDS.get(kind_name, RAYCLUSTER)
    if not client.discover(kind.api_version, kind.name):
        return {}
    return {Named(kind_name, key_of(raw)): object_from(raw) for raw in client.list_of(kind, namespace)}


def _place(namespace: str) -> str:
    return "any namespace" if namespace == _EVERYWHERE else f"namespace {namespace}"


def _maker_of(named: Named, live: Object) -> str | None:
    """What controls it, such as the RayService of a cluster, or the RayCronJob of a job."""
    if named.is_cluster:
        return LiveRayCluster(live).parent or None
    owners = live.body["metadata"].get("ownerReferences") or ()
    return next((f"{each['kind']} {each['name']}" for each in owners if each.get("controller")), None)


def _left_out(named: Named, live: Object, maker: str, found: Collection[Named]) -> Iterator[Problem]:
    """Nothing is said of a cluster whose workload is exported."""
    cause = f"{named} is left out: it belongs to {maker}"
    workload = parent_of(live) if named.is_cluster else None
    if not workload:
        yield warning(cause)
    elif (parent := Named(*workload)) not in found:
        yield warning(cause, f"Export {parent.full_name} instead.")


def _cautions(named: Named, live: Object, manifest: Json) -> Iterator[Problem]:
    if may_hold_kueues_entries(live):
        cause = f"Kueue has admitted {named}, and may have added node selectors and tolerations"
        yield warning(cause, "Remove those of its ResourceFlavor before you commit it.")
    if mask_value(manifest["spec"]) != manifest["spec"]:
        effect = "replaces those pods" if named.is_cluster else "is an edit like any other"
        cause = f"{named} seems to hold a password, which is printed as it is"
        yield warning(cause, f"Mind where you commit it. Moving it to a Secret {effect}.")
