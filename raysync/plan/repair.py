"""Heals a cluster from its last accepted record, while its change has failed or cannot be planned yet.

A repair only makes again what is missing. It ends nothing that runs, asks Ray nothing and does not write the record, so
whatever is wrong with the change cannot stop it.
"""

from raysync.plan import consent
from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.model import GroupEffect
from raysync.plan.protection import repair_protection
from raysync.plan.requests.pausing import PauseState
from raysync.plan.rollout.decision import Decision, roll_groups
from raysync.plan.rollout.goal import Goal, Roll
from raysync.plan.rollout.head import HeadDecision
from raysync.plan.rollout.last_ready import last_ready_templates
from raysync.plan.steps import MAIN, Step, Verb
from raysync.spec.model import HEAD, Cluster, Group, Template
from raysync.state.kinds import POD
from raysync.values import replace


def repair_steps(context: ClusterContext, desired: DesiredCluster) -> list[Step]:
    recorded, head = context.recorded, context.head
    if not recorded or not _may_be_repaired(context, desired, recorded):
        return []
    last_ready = last_ready_templates(context, recorded, ())
    decision = Decision(
        cluster=recorded,
        head_decision=HeadDecision(),
        rolls=tuple(_refill(context, recorded, group, last_ready.get(group.name)) for group in recorded.workers),
        last_ready=last_ready,
        head_effect=GroupEffect(HEAD),
        remove_head=head if head and head.finished else None,
        hold=None,
        ends_jobs={},
        frozen=False,
    )
    driver_plan = context.driver.plan_steps(context, decision)
    if driver_plan.blocks:
        return []
    steps = [step for step in driver_plan.steps if _restores(context, step)]
    # The change that failed may be the one that switches protection off, and deletes the budget first.
    if all(each.policy.protects_work for each in (recorded, context.wanted) if each):
        steps = repair_protection(context, steps)
    return [_in_own_lane(step) for step in steps]


def _may_be_repaired(context: ClusterContext, desired: DesiredCluster, recorded: Cluster) -> bool:
    record, options = context.record, context.options
    if not record or record.owner != options.owner or not options.continuous:
        return False
    if PauseState.of(context.observed, context.lookups.now()).holds_sync:
        return False
    # One that has never had a pod is still being created, in order.
    if not context.pods and not record.last_ready:
        return False
    leaving = (desired.departed and consent.may_be_pruned(context)) or (context.wanted and context.wanted.suspended)
    between_heads = record.replacing and not (context.head and context.head.alive)
    if leaving or between_heads or recorded.suspended:
        return False
    return not context.driver.conflict(context, recorded) and not context.driver.foreign_part(context, recorded)


def _refill(context: ClusterContext, recorded: Cluster, group: Group, last_ready: Template | None) -> Roll:
    replicas = context.size_of(recorded, group).replicas
    if context.wanted:
        # Pods that Git no longer wants would only be deleted again.
        wanted = (context.as_scaled(context.wanted, each) for each in context.wanted.workers if each.name == group.name)
        replicas = min(replicas, next((each.replicas for each in wanted), 0))
    proven = last_ready if last_ready != group.template and context.driver.heals_from_last_ready(context) else None
    goal = Goal(
        group.name, group.template, replicas, last_ready=proven, may_roll=False, may_shrink=False, repair_only=True
    )
    (roll,) = roll_groups(context, [goal], may_interrupt=False, timeout=None)
    # The target may depend on the very step that failed.
    return replace(roll, add=0, heal=roll.add + roll.heal) if proven else roll


def _restores(context: ClusterContext, step: Step) -> bool:
    if step.kind == POD:
        return step.verb is Verb.CREATE or (step.verb is Verb.DELETE and not any(pod.alive for pod in step.ends))
    return step.verb in (Verb.CREATE, Verb.APPLY) and not context.observed.find(step.kind, step.key.name)


def _in_own_lane(step: Step) -> Step:
    """So that a Service that is refused keeps no pod from being made."""
    if step.lane != MAIN:
        return step
    return replace(step, lane=HEAD if step.kind == POD else f"{step.kind.name} {step.key}")
