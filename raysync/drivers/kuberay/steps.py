"""Turns a Decision into one write of the RayCluster, and the deletes that the operator leaves undone."""

from raysync.document import Json
from raysync.drivers.kuberay.admission import as_written
from raysync.drivers.kuberay.counts import counts_of, group_counts, suspends
from raysync.drivers.kuberay.gang import additions, shortfalls
from raysync.drivers.kuberay.lag import await_removed_groups, hold_count
from raysync.drivers.kuberay.made_once import Upkeep
from raysync.drivers.kuberay.miscounting import is_safer_unnamed, miscount_warnings
from raysync.drivers.kuberay.observing import EDITED
from raysync.drivers.kuberay.others import keeping_others, scaled_by_others, suspension
from raysync.drivers.kuberay.queueing import upheaval
from raysync.drivers.kuberay.recreate import why_operator_recreates
from raysync.drivers.kuberay.service import first_service, update_service
from raysync.drivers.kuberay.shape import Shape
from raysync.drivers.kuberay.start_params import escaping_warnings
from raysync.drivers.kuberay.unlabelled_hosts import counts_single_pods, left_over
from raysync.drivers.kuberay.writing import write_step
from raysync.drivers.kuberay.written_fields import show_written_fields
from raysync.plan.context import ClusterContext
from raysync.plan.diff import cluster_changes
from raysync.plan.driver import DriverPlan
from raysync.plan.matching import shaped_like
from raysync.plan.model import Action, Block, FieldChange, ObjectEffect, Reason
from raysync.plan.renewal import awaited_service_block
from raysync.plan.rollout.decision import Decision, await_old_head
from raysync.plan.steps import MAIN, Stage, Step, Verb, create, delete, delete_pod
from raysync.problems import Problem, warning
from raysync.spec import cluster_from
from raysync.spec.groups import groups_by_name
from raysync.spec.kueue.edits import Way
from raysync.spec.model import HEAD, Key, Template
from raysync.state import labels
from raysync.state.kinds import POD, RAYCLUSTER
from raysync.state.pod import Lifecycle, Pod
from raysync.text import count
from raysync.values import replace

_OPERATOR_DOWN = "If this lasts, check that the KubeRay operator is running."


def removal(context: ClusterContext) -> list[Step]:
    raycluster = context.raycluster
    if not raycluster or raycluster.parent or raycluster.resource.terminating:
        return []
    if raycluster.resource.owner != context.options.owner:
        return []
    ending = tuple(pod for pod in context.pods if not pod.terminating)
    return [replace(delete(RAYCLUSTER, raycluster.resource, Stage.TEARDOWN), ends=ending)]


def plan_steps(context: ClusterContext, decision: Decision) -> DriverPlan:
    driver_plan, raycluster = DriverPlan(), context.raycluster
    if (raycluster and raycluster.resource.terminating) or (
        not raycluster and any(p.made_by_operator or p.direct for p in context.observed.pods)
    ):
        driver_plan.pending[MAIN] = Problem("the cluster that had this name is still being deleted")
        return driver_plan
    if decision.frozen:
        return driver_plan
    # Without consent to an upheaval, the decision is frozen.
    way = found.way if (found := upheaval(context, decision.cluster)) else None
    if way is Way.RECREATE:
        return _delete_to_recreate(context, decision)
    driver_plan.steps += [_mark_edited(pod) for pod in context.pods if pod.judged_hash == EDITED]
    driver_plan.warnings += shortfalls(context, decision.cluster)
    update_service(context, decision.cluster, driver_plan)
    driver_plan.warnings += escaping_warnings(context, decision.cluster)
    driver_plan.warnings += [*left_over(context), *miscount_warnings(context, decision)]
    upkeep = Upkeep(context, raycluster, decision.cluster) if raycluster else None
    _write(context, decision, driver_plan, upkeep.annotations if upkeep else {}, requeue=way is Way.REQUEUE)
    if upkeep:
        upkeep.add_to(driver_plan)
    show_written_fields(context, decision.cluster, driver_plan)
    if suspension(context):
        _await_emptying(context, decision, driver_plan)
    else:
        _head(context, decision, driver_plan)
    for pod in _overlooked(context):
        driver_plan.steps.append(delete_pod(pod, Stage.REMOVE, pod.group))
        driver_plan.leftovers.append(pod)
        driver_plan.bounds[pod.group, pod.hash] += 1
    for roll in decision.rolls:
        if not roll.goal.target:
            # The operator leaves a removed group's pods behind.
            driver_plan.steps += [delete_pod(pod, Stage.REMOVE, roll.goal.name) for pod in roll.remove]
    await_removed_groups(context, decision, driver_plan)
    return driver_plan


def _delete_to_recreate(context: ClusterContext, decision: Decision) -> DriverPlan:
    """A later round finds no RayCluster, and creates one. The server is asked first whether it will take that."""
    cluster = decision.cluster
    shape = Shape(replace(context, raycluster=None), cluster)
    counts = {name: counts_of(group) for name, group in groups_by_name(cluster.manifest).items() if name != HEAD}
    body = {**cluster.manifest, "spec": shape.spec(counts, suspend=False)}
    # Validation and admission come before the server finds that the name is taken.
    if refusal := context.lookups.dry_write(create(RAYCLUSTER, body, Stage.HEAD)):
        return DriverPlan(blocks=[_rejected(refusal)])
    if block := awaited_service_block(context, first_service(cluster)):
        return DriverPlan(blocks=[block])
    assert context.raycluster
    ending = tuple(pod for pod in context.pods if not pod.terminating)
    return DriverPlan(
        steps=[replace(delete(RAYCLUSTER, context.raycluster.resource, Stage.TEARDOWN), ends=ending)],
        objects=[ObjectEffect(Action.UPDATE, RAYCLUSTER.name, context.key, recreate=True)],
        pending={MAIN: Problem("the RayCluster is made again once the old one is gone")},
        warnings=[warning("what the operator made for it goes too, so the head Service may get another address")],
    )


def _await_emptying(context: ClusterContext, decision: Decision, driver_plan: DriverPlan) -> None:
    """If Kueue admits the cluster again before the operator has seen it suspended, these pods are raysync's to end."""
    replaced = decision.head_decision.replaced_with_head
    if left := sum(pod.uid in replaced and pod.lifecycle is Lifecycle.DISMISSED for pod in context.pods):
        driver_plan.pending[MAIN] = Problem(f"the operator has yet to delete {count(left, 'pod')}", _OPERATOR_DOWN)


def _write(
    context: ClusterContext, decision: Decision, driver_plan: DriverPlan, annotations: dict[str, str], *, requeue: bool
) -> None:
    cluster, raycluster = decision.cluster, context.raycluster
    replaced_with_head = decision.head_decision.replaced_with_head
    suspend, recreates = suspends(context, decision), why_operator_recreates(context, cluster)
    if recreates and not (replaced_with_head or suspend or requeue or suspension(context)):
        return
    held = _held_whole(context, decision, driver_plan)
    shape = Shape(context, cluster, held)
    # The operator would replace them at once, and the new ones would join the old head.
    later = replaced_with_head if any(pod.uid in replaced_with_head for pod in context.heads) else frozenset()
    groups = groups_by_name(cluster.manifest)
    counts: dict[str, Json] = {}
    deleting: list[str] = []
    undeleted = {pod.name for pod in context.observed.pods if not pod.terminating}
    ending = [decision.remove_head] if suspend and decision.remove_head else []
    for roll in (each for each in decision.rolls if each.goal.target):
        name, victims = roll.goal.name, [pod for pod in roll.remove if pod.uid not in later]
        if raycluster and name in held:
            counts |= {name: counts_of(raycluster.groups[name])} if name in raycluster.groups else {}
            deleting += [each for each in raycluster.named(name) if each in raycluster.ours_to_clear]
            continue
        if held_at := hold_count(context, decision, roll, driver_plan):
            # At that count the operator would replace them.
            victims = []
        # The operator empties a suspended group by itself, and never reads its list.
        by_operator = suspend or (groups[name].get("suspend") and not roll.excess)
        if victims and not by_operator:
            counts_alone, _ = group_counts(context, decision, groups[name], roll, [], held_at)
            if is_safer_unnamed(context, decision, groups[name], counts_alone):
                _delete_unnamed(name, victims, driver_plan)
                victims = []
        ending += victims
        counts[name], ours = group_counts(
            context, decision, groups[name], roll, [p.name for p in victims if not by_operator], held_at
        )
        deleting += ours
        if ours:
            cause = roll.pending or f"group {name} waits for {count(len(ours), 'pod')} to go"
            driver_plan.pending.setdefault(name, Problem(cause, "" if undeleted.isdisjoint(ours) else _OPERATOR_DOWN))
    extra = additions(context, decision)
    extra = {**extra, "annotations": {**extra["annotations"], **annotations}}
    step = write_step(shape, context.options.owner, counts, suspend, deleting, extra)
    if not step:
        if ending:
            cause = f"the operator has yet to delete {count(len(ending), 'pod')}"
            driver_plan.pending.setdefault(MAIN, Problem(cause, _OPERATOR_DOWN))
        return
    step = keeping_others(context, step, requeue=requeue)
    if recreates or requeue:
        ending += [pod for pod in context.pods if pod.uid in later and not pod.terminating]
    driver_plan.steps.append(replace(step, ends=tuple(ending)))
    drift = _drift(context)
    if not raycluster or _is_news(step, shape) or ending or drift:
        action = Action.UPDATE if raycluster else Action.CREATE
        driver_plan.objects.append(ObjectEffect(action, RAYCLUSTER.name, cluster.key, drift))
    if (shape.changed or requeue) and (refusal := context.lookups.dry_write(step)):
        driver_plan.blocks.append(_rejected(refusal))


def _rejected(refusal: str) -> Block:
    cause = f"Kubernetes rejects the RayCluster: {refusal}"
    return Block(Reason.PREFLIGHT, Problem(cause, "Correct it, or upgrade KubeRay's CRD."))


def _delete_unnamed(group: str, victims: list[Pod], driver_plan: DriverPlan) -> None:
    """After the write, so that the operator replaces them from the new template."""
    driver_plan.steps += [delete_pod(pod, Stage.REMOVE, group) for pod in victims]
    driver_plan.pending.setdefault(group, Problem(f"group {group} waits for {count(len(victims), 'pod')} to go"))


def regroups(context: ClusterContext, group: str, target: Template) -> bool:
    """Whether the operator would be given another number of hosts than the group's pods were made with."""
    pods = [pod for pod in context.workers.get(group, ()) if pod.alive]
    if not context.raycluster or not pods:
        return False
    live = context.raycluster.groups.get(group)
    return target.hosts != (live.get("numOfHosts", 1) if live else 1 + max(pod.host for pod in pods))


def _held_whole(context: ClusterContext, decision: Decision, driver_plan: DriverPlan) -> frozenset[str]:
    """Given another numOfHosts, the operator counts a group's pods anew and deletes what no longer adds up."""
    held = set()
    for roll in decision.rolls:
        name, going = roll.goal.name, {pod.uid for pod in roll.remove}
        if roll.goal.target and regroups(context, name, roll.goal.target):
            cause = f"numOfHosts changes, so the workers of group {name} go all at once, and only if all may"
            driver_plan.warnings.append(warning(cause))
            if any(pod.alive and pod.uid not in going for pod in context.workers[name]):
                held.add(name)
    return frozenset(held)


def _overlooked(context: ClusterContext) -> list[Pod]:
    """In a multi-host group, the operator ignores a named pod that belongs to no replica."""
    raycluster = context.raycluster
    if not raycluster:
        return []
    multi_host = [name for name, group in raycluster.groups.items() if group.get("numOfHosts", 1) > 1]
    if not raycluster.is_seen_by_operator:
        # An operator that counts single pods deletes them itself, and would replace one that went before it looked.
        multi_host = [name for name in multi_host if not counts_single_pods(context, name)]
    named = {(group, name) for group in multi_host for name in raycluster.named(group)}
    loose = (pod for pod in context.pods if pod.lifecycle is Lifecycle.DISMISSED and not pod.replica_name)
    return [pod for pod in loose if (pod.group, pod.name) in named]


def _is_news(step: Step, shape: Shape) -> bool:
    return bool(shape.changed) or "spec" in (step.body or {})


def _drift(context: ClusterContext) -> tuple[FieldChange, ...]:
    """What was edited on the RayCluster behind raysync's back, and is put back."""
    raycluster, recorded = context.raycluster, context.recorded
    if not raycluster or not recorded or not context.record:
        return ()
    live = as_written(context, recorded)
    # Labels and annotations that are not Git's stay.
    live = live | {"metadata": shaped_like(live["metadata"], recorded.manifest["metadata"])}
    ignored: tuple[str, ...] = ("scaleStrategy",)
    if context.record.rolling and recorded.policy.surge_size(1):
        ignored += ("replicas", "maxReplicas")
    overridden = {scale.group for scale in context.observed.requests.scales}
    return tuple(
        each
        for each in cluster_changes(cluster_from(live), recorded)
        if not each.path.startswith(ignored)
        and not (
            each.path == "replicas" and (each.group in overridden or scaled_by_others(context, recorded, each.group))
        )
    )


def _head(context: ClusterContext, decision: Decision, driver_plan: DriverPlan) -> None:
    wanted, head = decision.cluster.head, context.head
    if not wanted.replicas:
        return
    if head and head.uid in decision.head_decision.replaced_with_head:
        # After the write, or the operator would make the new head from the old template.
        driver_plan.steps.append(delete_pod(head, Stage.TEARDOWN))
    if any(pod.uid in decision.head_decision.replaced_with_head for pod in context.heads):
        await_old_head(context, driver_plan)
    elif not head and HEAD in decision.last_ready and decision.last_ready[HEAD].hash != wanted.template.hash:
        # Its mark has to be checked, since the operator may have been a write behind.
        driver_plan.pending[MAIN] = Problem("the operator has yet to make the new head")


def _mark_edited(pod: Pod) -> Step:
    patch = {"metadata": {"uid": pod.uid, "annotations": {labels.HASH: EDITED}}}
    return Step(Verb.PATCH, POD, Key(pod.cluster.namespace, pod.name), Stage.PREPARE, patch)
