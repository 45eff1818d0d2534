"""A live RayCluster, RayService or RayJob as its author would have written it."""

from raysync.document import Json
from raysync.drivers.kuberay.tracking import untracked
from raysync.spec import canonical
from raysync.spec.groups import with_groups
from raysync.spec.ignored_fields import SUSPEND, with_values_of
from raysync.spec.kueue import marks as kueue
from raysync.spec.kueue.additions import added_to, surely_added_to, without
from raysync.spec.model import WorkloadKind
from raysync.spec.schema.fields import MAX_INT32
from raysync.spec.workload import CLUSTER_FIELD, canonical_workload, nested_cluster
from raysync.state import labels
from raysync.state.kinds import WORKLOAD_KINDS
from raysync.state.others_fields import noted_own_entries
from raysync.state.raycluster import LiveRayCluster
from raysync.state.snapshot import Object

_SUBMITTER = "submitterPodTemplate"


def exported_cluster(live: Object) -> Json:
    manifest = _unadmitted(LiveRayCluster(live).manifest, live)
    return _in_order(manifest, _lasting_spec(manifest))


def exported_workload(live: Object) -> Json:
    """The operator hashes a service's groups in their order, so that is kept."""
    manifest = canonical_workload(live.body, "")
    manifest["metadata"].get("annotations", {}).pop(labels.COMPANION, None)
    spec = manifest["spec"]
    if cluster := nested_cluster(manifest):
        spec[CLUSTER_FIELD[WorkloadKind(manifest["kind"])]] = _lasting_spec(_unadmitted(cluster, live))
    if kueue.queue_of(manifest):
        spec.pop("suspend", None)
        if submitter := spec.get(_SUBMITTER):
            spec[_SUBMITTER] = without(submitter, surely_added_to(submitter))
    return _in_order(manifest, spec)


def may_hold_kueues_entries(live: Object) -> bool:
    """Kueue has admitted it, and nothing says which of its selectors and tolerations were there before."""
    is_workload = live.body["kind"] in WORKLOAD_KINDS
    cluster = nested_cluster(canonical_workload(live.body, "")) if is_workload else LiveRayCluster(live).manifest
    return cluster is not None and kueue.has_admission_marks(cluster) and not noted_own_entries(live.annotations)


def _unadmitted(cluster: Json, live: Object) -> Json:
    """In Git, what Kueue added for one admission would stand in the way of the next."""
    own = noted_own_entries(live.annotations)
    if not kueue.queue_of(cluster):
        return cluster

    def as_written(name: str, group: Json) -> Json:
        template = group.get("template", {})
        added = added_to(template, own.get(name, ())) if own else surely_added_to(template)
        return group | {"template": without(template, added)}

    return canonical(with_values_of(with_groups(cluster, as_written), {}, [SUSPEND]), "")


def _lasting_spec(cluster: Json) -> Json:
    def lasting(_name: str, group: Json) -> Json:
        kept = {
            key: value
            for key, value in group.items()
            if key != "scaleStrategy" and (key, value) != ("maxReplicas", MAX_INT32)
        }
        return {key: kept[key] for key in sorted(kept, key=lambda key: key == "template")}

    spec: Json = with_groups(cluster, lasting)["spec"]
    return spec


def _in_order(manifest: Json, spec: Json) -> Json:
    return {
        "apiVersion": manifest["apiVersion"],
        "kind": manifest["kind"],
        "metadata": untracked(manifest["metadata"]),
        "spec": spec,
    }
