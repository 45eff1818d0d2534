"""Turns a Decision into one write of the RayCluster, and the deletes that the operator leaves undone."""

from dataclasses import replace

from raysync.document import Json
from raysync.plan.changes import cluster_changes
from raysync.plan.decision import Decision, Moves, await_old_head
from raysync.plan.kuberay.counts import group_counts, suspends
from raysync.plan.kuberay.observing import EDITED
from raysync.plan.kuberay.service import update_service
from raysync.plan.kuberay.shape import REST, Shape
from raysync.plan.kuberay.tracking import trackers
from raysync.plan.kuberay.writing import write_step
from raysync.plan.model import Action, Block, FieldChange, ObjectEffect, Reason
from raysync.plan.ownership import not_ours
from raysync.plan.situation import Situation
from raysync.plan.steps import MAIN, Stage, Step, Verb, delete, delete_pod
from raysync.problems import Problem, warning
from raysync.render.raycluster import as_in_git, groups_by_name
from raysync.spec import cluster_from
from raysync.spec.model import HEAD, Cluster, Key
from raysync.state import labels
from raysync.state.kinds import POD, RAYCLUSTER, SERVICE
from raysync.state.operated import neglect
from raysync.state.pod import Pod
from raysync.text import count

_RECREATE = "upgradeStrategy is Recreate, so the operator deletes every pod on this edit"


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


def everything_goes(situation: Situation, wanted: Cluster) -> str:
    operated = situation.operated
    if not operated or not situation.heads or "upgradeStrategy" not in wanted.manifest["spec"]:
        return ""
    shape = Shape(wanted, operated, situation.baseline)
    if "upgradeStrategy" not in operated.manifest["spec"]:
        untouched = operated.resource.body["metadata"].get("generation") == 1 and shape.changed == {REST}
        if (
            untouched
            and shape.live[REST] | {"upgradeStrategy": shape.wanted[REST]["upgradeStrategy"]} == shape.wanted[REST]
        ):
            return ""
        return "turning on upgradeStrategy Recreate deletes every pod if the spec has changed since the head was made"
    live, groups = operated.groups, groups_by_name(wanted.manifest).items()
    paused = any(bool(group.get("suspend")) != bool(live.get(name, {}).get("suspend")) for name, group in groups)
    return _RECREATE if shape.changed or paused else ""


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
    return found


def removal(situation: Situation) -> list[Step]:
    operated = situation.operated
    if not operated or operated.resource.owner != situation.options.owner or operated.resource.terminating:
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
    update_service(situation, decision.cluster, moves)
    _write(situation, decision, moves)
    _head(situation, decision, moves)
    for roll in decision.rolls:
        if not roll.goal.target:
            # The operator leaves a removed group's pods behind.
            moves.steps += [delete_pod(pod, Stage.REMOVE, roll.goal.name) for pod in roll.remove]
    return moves


def _write(situation: Situation, decision: Decision, moves: Moves) -> None:
    cluster, operated, doomed = decision.cluster, situation.operated, decision.verdict.doomed
    shape, suspend = Shape(cluster, operated, situation.baseline), suspends(situation, decision)
    # The operator would replace them at once, and the new ones would join the old head.
    later = doomed if any(pod.uid in doomed for pod in situation.heads) else frozenset()
    groups = groups_by_name(cluster.manifest)
    counts: dict[str, Json] = {}
    deleting: list[str] = []
    ending = [decision.remove_head] if suspend and decision.remove_head else []
    for roll in (each for each in decision.rolls if each.goal.target):
        name, victims = roll.goal.name, [pod for pod in roll.remove if pod.uid not in later]
        ending += victims
        # The operator empties a suspended group by itself, and never reads its list.
        by_operator = suspend or (groups[name].get("suspend") and not roll.excess)
        counts[name], ours = group_counts(
            situation, decision, groups[name], roll, [p.name for p in victims if not by_operator]
        )
        deleting += ours
        if ours:
            moves.pending[name] = Problem(roll.pending or f"group {name} waits for {count(len(ours), 'pod')} to go")
    step = write_step(shape, situation.options.owner, counts, suspend, deleting, {})
    if not step:
        if ending:
            moves.pending.setdefault(MAIN, Problem(f"the operator has yet to delete {count(len(ending), 'pod')}"))
        return
    moves.steps.append(replace(step, ends=tuple(ending)))
    if not operated or _is_news(step, shape) or ending:
        action = Action.UPDATE if operated else Action.CREATE
        moves.objects.append(ObjectEffect(action, RAYCLUSTER.name, cluster.key, _drift(situation, shape)))
    if shape.changed and (refusal := situation.world.dry_write(step)):
        cause = f"Kubernetes rejects the RayCluster: {refusal}"
        moves.blocks.append(Block(Reason.PREFLIGHT, Problem(cause, "Correct it, or upgrade KubeRay's CRD.")))


def _is_news(step: Step, shape: Shape) -> bool:
    return bool(shape.changed) or "spec" in (step.body or {})


def _drift(situation: Situation, shape: Shape) -> tuple[FieldChange, ...]:
    """What was edited on the RayCluster behind raysync's back, and is put back."""
    operated, recorded = situation.operated, situation.recorded
    if not operated or not recorded or not situation.record:
        return ()
    live = as_in_git(operated.manifest, recorded.manifest) | {"metadata": recorded.manifest["metadata"]}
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
