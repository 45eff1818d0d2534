"""Turns a Decision into one write of the RayCluster, and the deletes that the operator leaves undone."""

from dataclasses import replace

from raysync.document import Json
from raysync.plan.changes import cluster_changes
from raysync.plan.decision import Decision, Moves, await_old_head
from raysync.plan.gang_restart import why_gang_starts_over
from raysync.plan.kuberay.admission import as_written
from raysync.plan.kuberay.counts import counts_of, group_counts, suspends
from raysync.plan.kuberay.gang import additions, shortfalls, wrong_scheduler
from raysync.plan.kuberay.observing import EDITED, SOON
from raysync.plan.kuberay.recreate import why_operator_recreates
from raysync.plan.kuberay.service import update_service
from raysync.plan.kuberay.shape import Shape
from raysync.plan.kuberay.tracking import trackers
from raysync.plan.kuberay.writing import write_step
from raysync.plan.model import Action, Block, FieldChange, ObjectEffect, Reason
from raysync.plan.ownership import not_ours
from raysync.plan.situation import Situation
from raysync.plan.steps import MAIN, Stage, Step, Verb, delete, delete_pod
from raysync.problems import Problem, warning
from raysync.render.raycluster import groups_by_name
from raysync.spec import cluster_from
from raysync.spec.model import HEAD, Cluster, Key
from raysync.state import labels
from raysync.state.kinds import POD, RAYCLUSTER, SERVICE
from raysync.state.operated import neglect
from raysync.state.pod import Pod
from raysync.text import count

_OPERATOR_DOWN = "If this lasts, check that the KubeRay operator is running."


def foreign_part(situation: Situation, _wanted: Cluster) -> Block | None:
    owner, record, operated = situation.options.owner, situation.record, situation.operated
    if record and record.owner != owner:
        return not_ours("this cluster", record.owner)
    if operated:
        return None if operated.resource.owner == owner else not_ours("the RayCluster", operated.resource.owner)
    # The operator would take them for its own, and delete what it finds surplus.
    strays = (pod for pod in situation.live.pods if pod.group and not pod.terminating and not pod.operated)
    return next((not_ours(f"the pod {pod.name}", None) for pod in strays), None)


def conflict(situation: Situation, wanted: Cluster) -> Block | None:
    operated, service = situation.operated, situation.live.find(SERVICE, wanted.service_name)
    if operated and operated.parent:
        problem = Problem(f"the RayCluster belongs to {operated.parent}, and is never touched", "Choose another name.")
    elif not operated and not situation.world.serves(RAYCLUSTER):
        problem = Problem("this Kubernetes has no RayCluster CRD", "Install KubeRay, or use --driver direct.")
    elif any(pod.direct for pod in situation.live.pods if not pod.terminating):
        problem = Problem(
            "a direct cluster has this name, and the operator would take its pods", "Choose another name."
        )
    elif service and service.labels.get(labels.RAY_CLUSTER) != wanted.key.name:
        cause = f"the Service {service.name} is in the way, and the operator would make no pods"
        problem = Problem(cause, "Delete it, or give headService another name.")
    else:
        return None
    return Block(Reason.CONFLICT, problem)


def remarks(situation: Situation) -> list[Problem]:
    operated = situation.operated
    if not operated:
        return []
    found = (
        trackers(operated.resource)
        if operated.resource.owner != situation.options.owner and not operated.parent
        else []
    )
    if problem := neglect(situation.live, situation.world.now()):
        found.append(warning(problem.cause, problem.remedy))
    return found + list(filter(None, [wrong_scheduler(situation, situation.recorded)]))


def everything_goes(situation: Situation, wanted: Cluster) -> str:
    return why_operator_recreates(situation, wanted) or why_gang_starts_over(situation, wanted)


def removal(situation: Situation) -> list[Step]:
    operated = situation.operated
    if not operated or operated.parent or operated.resource.terminating:
        return []
    if operated.resource.owner != situation.options.owner:
        return []
    ending = tuple(pod for pod in situation.pods if not pod.terminating)
    return [replace(delete(RAYCLUSTER, operated.resource, Stage.TEARDOWN), ends=ending)]


def moves_for(situation: Situation, decision: Decision) -> Moves:
    moves, operated = Moves(), situation.operated
    if (operated and operated.resource.terminating) or (
        not operated and any(p.operated or p.direct for p in situation.live.pods)
    ):
        moves.pending[MAIN] = Problem("the cluster that had this name is still being deleted")
        return moves
    if decision.frozen:
        return moves
    unmarked = {pod.uid for pod in situation.live.pods if pod.hash != EDITED}
    moves.steps += [_mark_edited(pod) for pod in situation.pods if pod.hash == EDITED and pod.uid in unmarked]
    moves.warnings += shortfalls(situation, decision.cluster)
    update_service(situation, decision.cluster, moves)
    _write(situation, decision, moves)
    _head(situation, decision, moves)
    moves.steps += [delete_pod(pod, Stage.REMOVE, pod.group) for pod in _overlooked(situation)]
    for roll in decision.rolls:
        if not roll.goal.target:
            # The operator leaves a removed group's pods behind.
            moves.steps += [delete_pod(pod, Stage.REMOVE, roll.goal.name) for pod in roll.remove]
    return moves


def _write(situation: Situation, decision: Decision, moves: Moves) -> None:
    cluster, operated, doomed = decision.cluster, situation.operated, decision.verdict.doomed
    suspend, recreates = suspends(situation, decision), why_operator_recreates(situation, cluster)
    if recreates and not doomed and not suspend:
        return
    held = _held_whole(situation, decision, moves)
    shape = Shape(situation, cluster, held)
    # The operator would replace them at once, and the new ones would join the old head.
    later = doomed if any(pod.uid in doomed for pod in situation.heads) else frozenset()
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
            situation, decision, groups[name], roll, [p.name for p in victims if not by_operator]
        )
        deleting += ours
        if ours:
            unseen = any(pod.name in ours and not pod.terminating for pod in situation.live.pods)
            cause = roll.pending or f"group {name} waits for {count(len(ours), 'pod')} to go"
            moves.pending[name] = Problem(cause, _OPERATOR_DOWN * unseen)
    step = write_step(shape, situation.options.owner, counts, suspend, deleting, additions(situation, decision))
    if not step:
        if ending:
            cause = f"the operator has yet to delete {count(len(ending), 'pod')}"
            moves.pending.setdefault(MAIN, Problem(cause, _OPERATOR_DOWN))
        return
    if recreates:
        ending += [pod for pod in situation.pods if pod.uid in later and not pod.terminating]
    moves.steps.append(replace(step, ends=tuple(ending)))
    if not operated or _is_news(step, shape) or ending:
        action = Action.UPDATE if operated else Action.CREATE
        moves.objects.append(ObjectEffect(action, RAYCLUSTER.name, cluster.key, _drift(situation)))
    if shape.changed and (refusal := situation.world.dry_write(step)):
        cause = f"Kubernetes rejects the RayCluster: {refusal}"
        moves.blocks.append(Block(Reason.PREFLIGHT, Problem(cause, "Correct it, or upgrade KubeRay's CRD.")))


def _held_whole(situation: Situation, decision: Decision, moves: Moves) -> frozenset[str]:
    """Given another numOfHosts, the operator counts a group's pods anew and deletes what no longer adds up."""
    held = set()
    for roll in decision.rolls:
        name, going = roll.goal.name, {pod.uid for pod in roll.remove}
        if roll.goal.target and situation.regroups(name, roll.goal.target):
            cause = f"numOfHosts changes, so the workers of group {name} go all at once, and only if all may"
            moves.warnings.append(warning(cause))
            if any(pod.alive and pod.uid not in going for pod in situation.workers[name]):
                held.add(name)
    return frozenset(held)


def _overlooked(situation: Situation) -> list[Pod]:
    """In a multi-host group, the operator ignores a named pod that belongs to no replica."""
    operated = situation.operated
    if not operated:
        return []
    loose = (pod for pod in situation.pods if pod.deleted_at == SOON and not pod.replica_name)
    return [
        pod
        for pod in loose
        if pod.name in operated.named(pod.group) and operated.groups[pod.group].get("numOfHosts", 1) > 1
    ]


def _is_news(step: Step, shape: Shape) -> bool:
    return bool(shape.changed) or "spec" in (step.body or {})


def _drift(situation: Situation) -> tuple[FieldChange, ...]:
    """What was edited on the RayCluster behind raysync's back, and is put back."""
    operated, recorded = situation.operated, situation.recorded
    if not operated or not recorded or not situation.record:
        return ()
    live = as_written(situation, recorded) | {"metadata": recorded.manifest["metadata"]}
    ignored = ("scaleStrategy", "replicas") if recorded.autoscaling else ("scaleStrategy",)
    return tuple(each for each in cluster_changes(cluster_from(live), recorded) if not each.path.startswith(ignored))


def _head(situation: Situation, decision: Decision, moves: Moves) -> None:
    wanted, head = decision.cluster.head, situation.head
    if not wanted.replicas:
        return
    if head and head.uid in decision.verdict.doomed:
        # After the write, or the operator would make the new head from the old template.
        moves.steps.append(delete_pod(head, Stage.TEARDOWN))
    if any(pod.uid in decision.verdict.doomed for pod in situation.heads):
        await_old_head(situation, moves)
    elif not head and HEAD in decision.good and decision.good[HEAD].hash != wanted.template.hash:
        # Its mark has to be checked, since the operator may have been a write behind.
        moves.pending[MAIN] = Problem("the operator has yet to make the new head")


def _mark_edited(pod: Pod) -> Step:
    patch = {"metadata": {"uid": pod.uid, "annotations": {labels.HASH: EDITED}}}
    return Step(Verb.PATCH, POD, Key(pod.cluster.namespace, pod.name), Stage.PREPARE, patch)
