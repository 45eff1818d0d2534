"""The operator enlists pods with the batch scheduler itself. raysync adds only what it leaves out or gets wrong."""

from collections.abc import Iterator

from raysync.plan.context import ClusterContext
from raysync.plan.gang.application import id_for_raycluster
from raysync.plan.gang.pod_group import find_pod_group
from raysync.plan.gang.restart import operator_ignores_task_groups
from raysync.plan.rollout.decision import Decision
from raysync.problems import Problem, warning
from raysync.render.gang.definitions import task_group_name
from raysync.spec import annotations as keys
from raysync.spec.gang import TASK_GROUPS, VOLCANO, YUNIKORN, operators_scheduling, policy_parameters, scheduling_of
from raysync.spec.model import Cluster
from raysync.state.derived import Additions, with_note


def additions(context: ClusterContext, decision: Decision) -> Additions:
    cluster, added = decision.cluster, {}
    gang = context.gang_of(cluster)
    if gang and gang.scheduling.is_yunikorn_gang and gang.members:
        # The operator's own task groups go by minReplicas, zero included, and leave the autoscaler out.
        labels = {keys.GANG: cluster.manifest["metadata"].get("labels", {}).get(keys.GANG, "true")}
        if app_id := id_for_raycluster(context, decision, context.raycluster):
            labels[keys.YUNIKORN_APP] = app_id
        added = {"labels": labels, "annotations": {TASK_GROUPS: gang.task_groups}}
    return with_note(cluster.manifest["metadata"], added, bool(template_policy(cluster)))


def template_policy(cluster: Cluster) -> str:
    """YuniKorn's policy parameters, unless the templates bring their own."""
    if scheduling_of(cluster.head.template.body).scheduler != YUNIKORN:
        return ""
    own = (group.template.body["template"].get("metadata", {}).get("annotations", {}) for group in cluster.groups)
    written = any(keys.YUNIKORN_POLICY in each for each in own)
    return "" if written else policy_parameters(cluster.manifest["metadata"].get("annotations", {}))


def shortfalls(context: ClusterContext, cluster: Cluster) -> Iterator[Problem]:
    """What Git asks of a gang and the operator will not do."""
    scheduling = operators_scheduling(cluster)
    if scheduling.is_yunikorn_gang and (gang := context.gang_of(cluster)):
        if context.head and operator_ignores_task_groups(context.head) and not _is_sized_by_minimum(cluster):
            cause = "before KubeRay 1.5 the operator sizes a gang by minReplicas, and a group with 0 voids the gang"
            yield warning(cause, "Give each group minReplicas equal to its replicas and above 0, or upgrade KubeRay.")
        for name in (each.group for each in gang.members if task_group_name(each.group) != each.group):
            cause = f"YuniKorn cannot name placeholder pods after group {name}, so the cluster starts as no gang"
            yield warning(cause, f"Call the group {task_group_name(name)}.")
    if scheduling.scheduler == VOLCANO and context.raycluster and (found := find_pod_group(context)):
        spec = found.body.get("spec", {})
        live = spec.get("queue") or "default", spec.get("priorityClassName", "")
        if live != (scheduling.queue or "default", scheduling.priority_class):
            cause = f"the operator never changes a PodGroup's queue or priority class, and {found.name} has others"
            command = f"kubectl delete podgroups.scheduling.volcano.sh -n {cluster.key.namespace} {found.name}"
            yield warning(cause, f"Once the change is applied, have it made again: {command}")


def _is_sized_by_minimum(cluster: Cluster) -> bool:
    return all(
        each.min_replicas and (cluster.autoscaling or each.min_replicas == each.replicas) for each in cluster.workers
    )


def wrong_scheduler(context: ClusterContext, cluster: Cluster | None) -> Problem | None:
    if not cluster or not (wanted := operators_scheduling(cluster).scheduler):
        return None
    current = {group.template.hash for group in cluster.groups}
    other = next((pod for pod in context.pods if pod.hash in current and pod.scheduler != wanted), None)
    if not other:
        return None
    cause = f"the operator is not set up for {wanted}: it gave {other.name} to {other.scheduler}, so there is no gang"
    return warning(cause, f"Start the operator with --batch-scheduler={wanted}, or use --driver direct.")
