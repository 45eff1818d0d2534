"""Gives the operator's pods the hashes by which the driver-neutral planning judges them."""

from collections.abc import Mapping
from dataclasses import replace

from raysync.drivers.kuberay.admission import as_written
from raysync.plan.context import ClusterContext
from raysync.plan.gang.restart import with_stragglers
from raysync.plan.matching import includes
from raysync.spec import cluster_from
from raysync.spec.annotations import POD_ANNOTATIONS, SCHEDULING_LABELS, YUNIKORN_APP
from raysync.spec.model import Cluster

# The hash of a pod that the operator made while its template was edited by hand.
EDITED = "edited"
# The deletion time of a pod that workersToDelete names, until the operator has deleted it.
SOON = "soon"


def observe(context: ClusterContext) -> ClusterContext:
    operated, record = context.operated, context.record
    if not operated:
        return context
    if not context.wanted and (operated.parent or operated.resource.owner != context.options.owner):
        return context
    recorded, baseline = context.recorded, record.baseline if record else {}
    if not record:
        wanted = context.wanted
        recorded = _as_found(context, wanted) if wanted else operated.cluster
        # Pods with no mark are taken to be what their unmarked template says.
        baseline = {group.name: group.template.hash for group in recorded.groups if not operated.mark(group.name)}
    edited = _edited_since(context, recorded, baseline) if record and recorded else {}
    named = {name for group in operated.groups for name in operated.named(group)}
    pods = []
    for pod in context.observed.pods:
        if not pod.group:
            continue
        pod = pod if pod.hash else replace(pod, hash=baseline.get(pod.group, ""))
        if (since := edited.get((pod.group, pod.hash))) and pod.created_at >= since:
            pod = replace(pod, hash=EDITED)
        # It is as good as deleted, and choosing another in its place would cost two.
        pods.append(replace(pod, deleted_at=SOON) if pod.name in named and not pod.terminating else pod)
    app_id = operated.resource.labels.get(YUNIKORN_APP, "")
    return replace(context, recorded=recorded, pods=with_stragglers(pods, app_id), baseline=baseline)


def _as_found(context: ClusterContext, wanted: Cluster) -> Cluster:
    """Other people's labels and annotations stay on the RayCluster, so the plan must not show them as removed."""
    assert context.operated
    manifest = as_written(context, wanted)
    metadata = dict(manifest["metadata"])
    for section, reaching in (("labels", SCHEDULING_LABELS), ("annotations", POD_ANNOTATIONS)):
        ours = {*reaching, *getattr(context.operated.applied, section), *wanted.manifest["metadata"].get(section, {})}
        if kept := {key: value for key, value in metadata.pop(section, {}).items() if key in ours}:
            metadata[section] = kept
    return cluster_from(manifest | {"metadata": metadata})


def _edited_since(
    context: ClusterContext, recorded: Cluster, baseline: Mapping[str, str]
) -> dict[tuple[str, str], str]:
    """An edit keeps a template's mark, so pods made after it carry a hash that they do not deserve."""
    operated = context.operated
    if not operated or not (editors := operated.resource.other_editors):
        return {}
    last = max(editors, key=lambda editor: editor.time)
    live = {group.name: group.template for group in cluster_from(as_written(context, recorded)).groups}
    edited = {}
    for group in recorded.groups:
        ours, theirs = group.template, live.get(group.name)
        if (
            not theirs
            or theirs.hash == ours.hash
            or (operated.mark(group.name) or baseline.get(group.name)) != ours.hash
        ):
            continue
        # What was merely added may be a webhook's, with the autoscaler as the last editor.
        if last.manager.startswith("kubectl") or not includes(theirs.body, ours.body):
            edited[group.name, ours.hash] = last.time
    return edited
