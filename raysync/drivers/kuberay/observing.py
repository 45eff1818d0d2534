"""What the RayCluster tells of the operator's pods: which hash each counts as having, and which are about to go."""

from collections.abc import Mapping

from raysync.drivers.kuberay.admission import as_written
from raysync.drivers.kuberay.others import set_aside, suspension
from raysync.drivers.kuberay.unlabelled_hosts import with_replicas
from raysync.plan.context import ClusterContext
from raysync.plan.gang.stranded import with_stragglers
from raysync.plan.matching import includes
from raysync.spec import cluster_from
from raysync.spec.annotations import POD_ANNOTATIONS, SCHEDULING_LABELS, YUNIKORN_APP
from raysync.spec.model import Cluster
from raysync.values import replace

# The hash of a pod that the operator made while its template was edited by hand.
EDITED = "edited"


def observe(context: ClusterContext) -> ClusterContext:
    context = set_aside(context)
    raycluster, record = context.raycluster, context.record
    if not raycluster:
        return context
    if not context.wanted and (raycluster.parent or raycluster.resource.owner != context.options.owner):
        return context
    recorded, baseline = context.recorded, record.baseline if record else {}
    if not record:
        wanted = context.wanted
        recorded = _as_found(context, wanted) if wanted else raycluster.cluster
        # Pods with no mark are taken to be what their unmarked template says.
        baseline = {group.name: group.template.hash for group in recorded.groups if not raycluster.mark(group.name)}
    edited = _edited_since(context, recorded, baseline) if record and recorded else {}
    named = {name for group in raycluster.groups for name in raycluster.named(group)}
    is_being_emptied = suspension(context) is not None
    pods = []
    for pod in context.observed.pods:
        if not pod.group:
            continue
        if not pod.marked_hash:
            pod = replace(pod, judged_hash=baseline.get(pod.group, ""))
        if (since := edited.get((pod.group, pod.hash))) and pod.created_at >= since:
            pod = replace(pod, judged_hash=EDITED)
        if pod.name in named or is_being_emptied:
            # It counts as deleted, since choosing another in its place would cost two.
            pod = replace(pod, named_for_deletion=True)
        pods.append(pod)
    app_id = raycluster.resource.labels.get(YUNIKORN_APP, "")
    return with_replicas(replace(context, recorded=recorded, pods=with_stragglers(pods, app_id), baseline=baseline))


def _as_found(context: ClusterContext, wanted: Cluster) -> Cluster:
    """Other people's labels and annotations stay on the RayCluster, so the plan must not show them as removed."""
    assert context.raycluster
    manifest = as_written(context, wanted)
    metadata = dict(manifest["metadata"])
    for section, reaching in (("labels", SCHEDULING_LABELS), ("annotations", POD_ANNOTATIONS)):
        ours = {*reaching, *getattr(context.raycluster.applied, section), *wanted.manifest["metadata"].get(section, {})}
        if kept := {key: value for key, value in metadata.pop(section, {}).items() if key in ours}:
            metadata[section] = kept
    return cluster_from(manifest | {"metadata": metadata})


def _edited_since(
    context: ClusterContext, recorded: Cluster, baseline: Mapping[str, str]
) -> dict[tuple[str, str], str]:
    """An edit keeps a template's mark, so pods made after it carry a hash that they do not deserve."""
    raycluster = context.raycluster
    if not raycluster or not (editors := raycluster.resource.other_editors):
        return {}
    last = max(editors, key=lambda editor: editor.time)
    live = {group.name: group.template for group in cluster_from(as_written(context, recorded)).groups}
    edited = {}
    for group in recorded.groups:
        ours, theirs = group.template, live.get(group.name)
        if (
            not theirs
            or theirs.hash == ours.hash
            or (raycluster.mark(group.name) or baseline.get(group.name)) != ours.hash
        ):
            continue
        # What was merely added may be a webhook's, with the autoscaler as the last editor.
        if last.manager.startswith("kubectl") or not includes(theirs.body, ours.body):
            edited[group.name, ours.hash] = last.time
    return edited
