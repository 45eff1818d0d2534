"""The operator may still be acting on the write before the last. This is what has to wait for it to catch up."""

from collections import Counter

from raysync.drivers.kuberay.counts import counts_of, replicas_in_effect
from raysync.drivers.kuberay.queueing import has_fixed_size
from raysync.drivers.kuberay.unlabelled_hosts import counts_single_pods
from raysync.plan import consent
from raysync.plan.context import ClusterContext
from raysync.plan.driver import DriverPlan
from raysync.plan.rollout.decision import Decision
from raysync.plan.rollout.goal import Roll
from raysync.problems import Problem, warning
from raysync.state.pod import Pod
from raysync.text import count


def hold_count(context: ClusterContext, decision: Decision, roll: Roll, driver_plan: DriverPlan) -> int | None:
    """The live count, if the group must keep it for now although it should shrink.

    A pod that the operator is about to make cannot be named yet. With a lower count it would be one too many,
    and the operator would choose the victim itself.
    """
    raycluster, name, target = context.raycluster, roll.goal.name, roll.goal.target
    if not raycluster or not target or name not in raycluster.groups or has_fixed_size(context):
        return None
    live = raycluster.groups[name]
    asked_for, hosts = replicas_in_effect(counts_of(live)), live.get("numOfHosts", 1)
    if roll.goal.replicas + roll.excess >= asked_for or not _has_work_at_risk(context, decision, roll):
        return None
    if raycluster.spec.get("suspend") or live.get("suspend") or raycluster.cannot_create_pods:
        return None
    owed = (asked_for - _lasting_replicas(context, name, hosts)) * hosts
    if owed <= 0:
        return None
    cause = f"group {name} shrinks once the operator has made the {count(owed, 'pod')} that it was last asked for"
    remedy = "If this lasts, check that the KubeRay operator is running."
    driver_plan.pending[name] = Problem(cause, remedy)
    driver_plan.warnings.append(warning(f"{cause}, so up to that many more are drained and deleted"))
    for pod_hash in {raycluster.mark(name) or context.baseline.get(name, ""), target.hash}:
        driver_plan.bounds[name, pod_hash] += owed
    return asked_for


def await_removed_groups(context: ClusterContext, decision: Decision, driver_plan: DriverPlan) -> None:
    """An operator that has yet to see a group's removal replaces each of its pods as soon as that is gone."""
    raycluster = context.raycluster
    if not raycluster:
        return
    going = {pod.uid for roll in decision.rolls for pod in roll.remove}
    for name in sorted(context.workers.keys() - {group.name for group in decision.cluster.workers}):
        if name not in raycluster.groups and raycluster.is_seen_by_operator:
            continue
        pods = [pod for pod in context.workers[name] if not pod.overdue(context.lookups.now())]
        if pods and all(pod.terminating or pod.uid in going for pod in pods):
            driver_plan.pending[name] = Problem(f"group {name} waits for {count(len(pods), 'pod')} to go")


def _has_work_at_risk(context: ClusterContext, decision: Decision, roll: Roll) -> bool:
    # With autoscaling on, the operator deletes only the pods that are named.
    if decision.cluster.autoscaling or consent.may_interrupt(context, decision.cluster):
        return False
    going = {pod.uid for pod in roll.remove}
    return any(pod.alive and pod.uid not in going for pod in context.workers.get(roll.goal.name, ()))


def _lasting_replicas(context: ClusterContext, group: str, hosts: int) -> int:
    """Those that the operator is not about to replace. It counts a terminating pod until that is gone."""
    now = context.lookups.now()
    pods = [pod for pod in context.workers.get(group, ()) if not _ends_at_once(pod) or pod.overdue(now)]
    if hosts == 1 or counts_single_pods(context, group) or not any(pod.replica_name for pod in pods):
        return len(pods) // hosts
    return sum(size >= hosts for size in Counter(pod.replica_name for pod in pods).values())


def _ends_at_once(pod: Pod) -> bool:
    """The operator deletes it, and no Ray in it makes use of the grace period."""
    return pod.finished or pod.named_for_deletion
