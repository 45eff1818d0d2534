"""Turns a Decision into one write of the RayCluster, and the deletes that the operator leaves undone."""

from dataclasses import replace

from raysync.document import Json
from raysync.drivers.kuberay.admission import as_written
from raysync.drivers.kuberay.counts import counts_of, group_counts, suspends
from raysync.drivers.kuberay.gang import additions, shortfalls, wrong_scheduler
from raysync.drivers.kuberay.observing import EDITED, SOON
from raysync.drivers.kuberay.recreate import why_operator_recreates
from raysync.drivers.kuberay.service import update_service
from raysync.drivers.kuberay.shape import Shape
from raysync.drivers.kuberay.tracking import trackers
from raysync.drivers.kuberay.writing import write_step
from raysync.plan.context import ClusterContext
from raysync.plan.diff import cluster_changes
from raysync.plan.gang.restart import why_gang_starts_over
from raysync.plan.model import Action, Block, FieldChange, ObjectEffect, Reason
from raysync.plan.ownership import not_ours
from raysync.plan.rollout.decision import Decision, DriverPlan, await_old_head
from raysync.plan.steps import MAIN, Stage, Step, Verb, delete, delete_pod
from raysync.problems import Problem, warning
from raysync.render.raycluster import groups_by_name
from raysync.spec import cluster_from
from raysync.spec.model import HEAD, Cluster, Key
from raysync.state import labels
from raysync.state.kinds import POD, RAYCLUSTER, SERVICE
from raysync.state.pod import Pod
from raysync.state.raycluster import neglect
from raysync.text import count

_OPERATOR_DOWN = "If this lasts, check that the KubeRay operator is running."


def foreign_part(context: ClusterContext, _wanted: Cluster) -> Block | None:
    owner, record, operated = context.options.owner, context.record, context.operated
    if record and record.owner != owner:
        return not_ours("this cluster", record.owner)
    if operated:
        return None if operated.resource.owner == owner else not_ours("the RayCluster", operated.resource.owner)
    # The operator would take them for its own, and delete what it finds surplus.
    strays = (pod for pod in context.observed.pods if pod.group and not pod.terminating and not pod.operated)
    return next((not_ours(f"the pod {pod.name}", None) for pod in strays), None)


def conflict(context: ClusterContext, wanted: Cluster) -> Block | None:
    operated, service = context.operated, context.observed.find(SERVICE, wanted.service_name)
    if operated and operated.parent:
        problem = Problem(f"the RayCluster belongs to {operated.parent}, and is never touched", "Choose another name.")
    elif not operated and not context.lookups.serves(RAYCLUSTER):
        problem = Problem("this Kubernetes has no RayCluster CRD", "Install KubeRay, or use --driver direct.")
    elif any(pod.direct for pod in context.observed.pods if not pod.terminating):
        problem = Problem(
            "a direct cluster has this name, and the operator would take its pods", "Choose another name."
        )
    elif service and service.labels.get(labels.RAY_CLUSTER) != wanted.key.name:
        cause = f"the Service {service.name} is in the way, and the operator would make no pods"
        problem = Problem(cause, "Delete it, or give headService another name.")
    else:
        return None
    return Block(Reason.CONFLICT, problem)


def remarks(context: ClusterContext) -> list[Problem]:
    operated = context.operated
    if not operated:
        return []
    found = (
        trackers(operated.resource) if operated.resource.owner != context.options.owner and not operated.parent else []
    )
    if problem := neglect(context.observed, context.lookups.now()):
        found.append(warning(problem.cause, problem.remedy))
    return found + list(filter(None, [wrong_scheduler(context, context.recorded)]))


def full_restart_reason(context: ClusterContext, wanted: Cluster) -> str:
    return why_operator_recreates(context, wanted) or why_gang_starts_over(context, wanted)


def removal(context: ClusterContext) -> list[Step]:
    operated = context.operated
    if not operated or operated.parent or operated.resource.terminating:
        return []
    if operated.resource.owner != context.options.owner:
        return []
    ending = tuple(pod for pod in context.pods if not pod.terminating)
    return [replace(delete(RAYCLUSTER, operated.resource, Stage.TEARDOWN), ends=ending)]


def moves_for(context: ClusterContext, decision: Decision) -> DriverPlan:
    moves, operated = DriverPlan(), context.operated
    if (operated and operated.resource.terminating) or (
        not operated and any(p.operated or p.direct for p in context.observed.pods)
    ):
        moves.pending[MAIN] = Problem("the cluster that had this name is still being deleted")
        return moves
    if decision.frozen:
        return moves
    unmarked = {pod.uid for pod in context.observed.pods if pod.hash != EDITED}
    moves.steps += [_mark_edited(pod) for pod in context.pods if pod.hash == EDITED and pod.uid in unmarked]
    moves.warnings += shortfalls(context, decision.cluster)
    update_service(context, decision.cluster, moves)
    _write(context, decision, moves)
    _head(context, decision, moves)
    moves.steps += [delete_pod(pod, Stage.REMOVE, pod.group) for pod in _overlooked(context)]
    for roll in decision.rolls:
        if not roll.goal.target:
            # The operator leaves a removed group's pods behind.
            moves.steps += [delete_pod(pod, Stage.REMOVE, roll.goal.name) for pod in roll.remove]
    return moves


def _write(context: ClusterContext, decision: Decision, moves: DriverPlan) -> None:
    cluster, operated, replaced_with_head = (
        decision.cluster,
        context.operated,
        decision.head_decision.replaced_with_head,
    )
    suspend, recreates = suspends(context, decision), why_operator_recreates(context, cluster)
    if recreates and not replaced_with_head and not suspend:
        return
    held = _held_whole(context, decision, moves)
    shape = Shape(context, cluster, held)
    # The operator would replace them at once, and the new ones would join the old head.
    later = replaced_with_head if any(pod.uid in replaced_with_head for pod in context.heads) else frozenset()
    groups = groups_by_name(cluster.manifest)
    counts: dict[str, Json] = {}
    deleting: list[str] = []
    ending = [decision.remove_head] if suspend and decision.remove_head else []
    for roll in (each for each in decision.rolls if each.goal.target):
        name, victims = roll.goal.name, [pod for pod in roll.remove if pod.uid not in later]
        if operated and name in held:
            counts |= {name: counts_of(operated.groups[name])} if name in operated.groups else {}
            deleting += [each for each in operated.named(name) if each in operated.applied.deleting]
            continue
        ending += victims
        # The operator empties a suspended group by itself, and never reads its list.
        by_operator = suspend or (groups[name].get("suspend") and not roll.excess)
        counts[name], ours = group_counts(
            context, decision, groups[name], roll, [p.name for p in victims if not by_operator]
        )
        deleting += ours
        if ours:
            unseen = any(pod.name in ours and not pod.terminating for pod in context.observed.pods)
            cause = roll.pending or f"group {name} waits for {count(len(ours), 'pod')} to go"
            moves.pending[name] = Problem(cause, _OPERATOR_DOWN * unseen)
    step = write_step(shape, context.options.owner, counts, suspend, deleting, additions(context, decision))
    if not step:
        if ending:
            cause = f"the operator has yet to delete {count(len(ending), 'pod')}"
            moves.pending.setdefault(MAIN, Problem(cause, _OPERATOR_DOWN))
        return
    if recreates:
        ending += [pod for pod in context.pods if pod.uid in later and not pod.terminating]
    moves.steps.append(replace(step, ends=tuple(ending)))
    if not operated or _is_news(step, shape) or ending:
        action = Action.UPDATE if operated else Action.CREATE
        moves.objects.append(ObjectEffect(action, RAYCLUSTER.name, cluster.key, _drift(context)))
    if shape.changed and (refusal := context.lookups.dry_write(step)):
        cause = f"Kubernetes rejects the RayCluster: {refusal}"
        moves.blocks.append(Block(Reason.PREFLIGHT, Problem(cause, "Correct it, or upgrade KubeRay's CRD.")))


def _held_whole(context: ClusterContext, decision: Decision, moves: DriverPlan) -> frozenset[str]:
    """Given another numOfHosts, the operator counts a group's pods anew and deletes what no longer adds up."""
    held = set()
    for roll in decision.rolls:
        name, going = roll.goal.name, {pod.uid for pod in roll.remove}
        if roll.goal.target and context.regroups(name, roll.goal.target):
            cause = f"numOfHosts changes, so the workers of group {name} go all at once, and only if all may"
            moves.warnings.append(warning(cause))
            if any(pod.alive and pod.uid not in going for pod in context.workers[name]):
                held.add(name)
    return frozenset(held)


def _overlooked(context: ClusterContext) -> list[Pod]:
    """In a multi-host group, the operator ignores a named pod that belongs to no replica."""
    operated = context.operated
    if not operated:
        return []
    loose = (pod for pod in context.pods if pod.deleted_at == SOON and not pod.replica_name)
    return [
        pod
        for pod in loose
        if pod.name in operated.named(pod.group) and operated.groups[pod.group].get("numOfHosts", 1) > 1
    ]


def _is_news(step: Step, shape: Shape) -> bool:
    return bool(shape.changed) or "spec" in (step.body or {})


def _drift(context: ClusterContext) -> tuple[FieldChange, ...]:
    """What was edited on the RayCluster behind raysync's back, and is put back."""
    operated, recorded = context.operated, context.recorded
    if not operated or not recorded or not context.record:
        return ()
    live = as_written(context, recorded) | {"metadata": recorded.manifest["metadata"]}
    ignored = ("scaleStrategy", "replicas") if recorded.autoscaling else ("scaleStrategy",)
    return tuple(each for each in cluster_changes(cluster_from(live), recorded) if not each.path.startswith(ignored))


def _head(context: ClusterContext, decision: Decision, moves: DriverPlan) -> None:
    wanted, head = decision.cluster.head, context.head
    if not wanted.replicas:
        return
    if head and head.uid in decision.head_decision.replaced_with_head:
        # After the write, or the operator would make the new head from the old template.
        moves.steps.append(delete_pod(head, Stage.TEARDOWN))
    if any(pod.uid in decision.head_decision.replaced_with_head for pod in context.heads):
        await_old_head(context, moves)
    elif not head and HEAD in decision.last_ready and decision.last_ready[HEAD].hash != wanted.template.hash:
        # Its mark has to be checked, since the operator may have been a write behind.
        moves.pending[MAIN] = Problem("the operator has yet to make the new head")


def _mark_edited(pod: Pod) -> Step:
    patch = {"metadata": {"uid": pod.uid, "annotations": {labels.HASH: EDITED}}}
    return Step(Verb.PATCH, POD, Key(pod.cluster.namespace, pod.name), Stage.PREPARE, patch)
