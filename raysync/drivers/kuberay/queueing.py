"""Applies Kueue's rules, which are in spec/kueue, to the write that the kuberay driver is about to make."""

from collections.abc import Iterator

from raysync.document import Json
from raysync.drivers.kuberay.shape import Shape
from raysync.plan.context import ClusterContext
from raysync.problems import Problem, warning
from raysync.spec.groups import groups_by_name, with_groups
from raysync.spec.kueue import marks
from raysync.spec.kueue.edits import Standing, Upheaval, groups_placed_anew, objections_to, upheaval_of
from raysync.spec.model import Cluster
from raysync.text import group_title


def upheaval(context: ClusterContext, cluster: Cluster) -> Upheaval | None:
    """What writing `cluster` costs under Kueue."""
    raycluster = context.raycluster
    others = raycluster and raycluster.others
    if not raycluster or not others or not others.standing or raycluster.resource.terminating:
        return None
    edited = _as_edited(context, cluster)
    return upheaval_of(raycluster.manifest, edited, others.standing, others.added, elastic=others.is_elastic)


def has_fixed_size(context: ClusterContext) -> bool:
    """Any other count than Git's, even for a moment, would cost the admission."""
    others = context.raycluster and context.raycluster.others
    return bool(others and others.standing in (Standing.ADMITTED, Standing.WAITING) and not others.is_elastic)


def kueue_warnings(context: ClusterContext) -> Iterator[Problem]:
    wanted, raycluster = context.wanted, context.raycluster
    if not wanted or not marks.queue_of(wanted.manifest):
        return
    known = list(objections_to(raycluster.manifest)) if raycluster else []
    for objection in objections_to(wanted.manifest):
        if objection not in known:
            yield warning(f"Kueue refuses {objection}", f"Change that, or remove the label {marks.QUEUE}.")
    others = raycluster and raycluster.others
    if not raycluster or not others or others.standing is Standing.UNCLAIMED:
        return
    moved = groups_placed_anew(raycluster.manifest, wanted.manifest)
    if moved and not upheaval(context, wanted):
        cause = f"Kueue goes on choosing the flavor of {group_title(moved[0])} by its earlier selector and affinity"
        yield warning(
            cause, f"To have it queued afresh, which ends its pods, run: {workload_command(context, 'delete')}"
        )


def workload_command(context: ClusterContext, verb: str) -> str:
    assert context.raycluster
    selector = f"{marks.JOB_UID}={context.raycluster.resource.uid}"
    return f"kubectl {verb} workloads.kueue.x-k8s.io -n {context.key.namespace} -l {selector}"


def _as_edited(context: ClusterContext, cluster: Cluster) -> Json:
    """The canonical RayCluster once `cluster` is written."""
    raycluster = context.raycluster
    assert raycluster and raycluster.others
    others, live, changed = raycluster.others, groups_by_name(raycluster.manifest), Shape(context, cluster).changed

    def written(name: str, group: Json) -> Json:
        # An unchanged template is not sent, so it keeps whatever a webhook made of it.
        if name in live and name not in changed:
            group = group | {"template": live[name]["template"]}
        if name in live and others.scales(name):
            group = group | {"replicas": live[name]["replicas"]}
        return group

    metadata = {}
    for section in ("labels", "annotations"):
        from_git = getattr(raycluster.applied, section)
        found = raycluster.manifest["metadata"].get(section, {})
        kept = {key: value for key, value in found.items() if key not in from_git}
        metadata[section] = kept | cluster.manifest["metadata"].get(section, {})
    return with_groups(cluster.manifest, written) | {"metadata": metadata}
