"""What should happen to a cluster's pods. A driver turns this into steps."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from raysync.plan import consent
from raysync.plan.context import ClusterContext
from raysync.plan.driver import DriverPlan
from raysync.plan.model import Block, Bounds, GroupEffect
from raysync.plan.rollout.head import HeadDecision
from raysync.plan.rollout.last_ready import last_ready_templates
from raysync.plan.rollout.workers import Goal, Roll, roll_group
from raysync.plan.steps import MAIN
from raysync.problems import warning
from raysync.spec.model import HEAD, Cluster, Group, Template
from raysync.state.pod import Pod
from raysync.text import count


@dataclass(frozen=True, slots=True)
class Decision:
    """What happens to the head and to each worker group in this round, whichever driver carries it out."""

    # The spec to put in force: Git's, or its counts with the recorded templates.
    cluster: Cluster
    head_decision: HeadDecision
    rolls: tuple[Roll, ...]
    last_ready: Mapping[str, Template]
    head_effect: GroupEffect
    remove_head: Pod | None
    # Work that holds workers, or the head of a cluster that is being suspended.
    hold: Block | None
    ends_jobs: Mapping[str, str]
    # No known spec can be put in force beside the live head, so only groups that already match Git are tended.
    frozen: bool

    @property
    def effects(self) -> tuple[GroupEffect, ...]:
        return (self.head_effect, *(roll.effect for roll in self.rolls))

    def bounds(self, head: Pod | None) -> Bounds:
        total: Bounds = Counter()
        for roll in self.rolls:
            total.update(roll.bounds)
        if head and head.alive and (self.head_effect.replace or self.head_effect.delete):
            total[HEAD, head.hash] = 1
        return total


def await_old_head(context: ClusterContext, driver_plan: DriverPlan) -> None:
    old = context.heads[0]
    driver_plan.pending[MAIN] = problem = old.still_terminating("the old head")
    if old.overdue(context.lookups.now()):
        driver_plan.warnings.append(warning(problem.cause, problem.remedy))


def decide(
    context: ClusterContext, cluster: Cluster, head_decision: HeadDecision, *, may_roll: bool, frozen: bool
) -> Decision:
    record, head = context.record, context.head
    interrupt = consent.may_interrupt(context, cluster)
    last_ready = last_ready_templates(context, cluster, head_decision.replaced_with_head)
    goals = []
    for group in cluster.workers:
        pods = context.workers.get(group.name, ())
        if frozen and not _is_tended_while_frozen(context, group):
            continue
        fallback = last_ready.get(group.name) if context.driver.heals_from_last_ready(context) else None
        replicas, may_shrink = context.size_of(cluster, group)
        at_once = context.driver.replaces_at_once(context, group)
        goals.append(
            Goal(
                group.name,
                group.template,
                replicas,
                batch=len(pods) + replicas if at_once else cluster.policy.batch_size(replicas),
                may_shrink=may_shrink,
                last_ready=fallback if fallback and fallback.hash != group.template.hash else None,
                began_with=record.rolling.get(group.name)
                if record and not _all_go_with_head(pods, head_decision)
                else None,
                named=frozenset(group.workers_to_delete),
                replaced_with_head=head_decision.replaced_with_head,
                may_roll=may_roll and not frozen,
                may_interrupt=interrupt,
            )
        )
    if not frozen:
        removed = context.workers.keys() - {group.name for group in cluster.workers}
        goals += [
            Goal(name, None, 0, replaced_with_head=head_decision.replaced_with_head, may_interrupt=interrupt)
            for name in sorted(removed)
        ]
    rolls = tuple(roll_group(goal, context.workers.get(goal.name, ()), context.work) for goal in goals)
    rolls = tuple(roll for roll in rolls if roll.goal.target or roll.effect.changed)

    held = sum(len(roll.effect.held) for roll in rolls)
    stopping = bool(cluster.suspended and head and head.alive)
    jobs = context.work.jobs if stopping else {}
    cause = ""
    if head and stopping and not interrupt and (jobs or context.work.on(head)):
        cause = f"suspending ends {context.work.summary()}"
    elif held:
        busy = f"{count(held, 'busy worker')} held until idle"
        cause = busy if context.work.confirmed else f"{count(held, 'worker')} held until Ray answers"
    replaced = head is not None and (head.finished or head.uid in head_decision.replaced_with_head)
    goes = replaced or (stopping and not cause)
    return Decision(
        cluster=cluster,
        head_decision=head_decision,
        rolls=rolls,
        last_ready=last_ready,
        head_effect=_head_effect(cluster, head, goes or stopping),
        remove_head=head if goes else None,
        hold=consent.busy_block(context, cause) if cause else None,
        ends_jobs={**head_decision.ends_jobs, **(jobs if interrupt else {})},
        frozen=frozen,
    )


def _is_tended_while_frozen(context: ClusterContext, group: Group) -> bool:
    matches_git = any(pod.hash == group.template.hash for pod in context.workers.get(group.name, ()))
    return matches_git and context.driver.tends_groups_separately(context)


def _all_go_with_head(pods: list[Pod] | tuple[()], head_decision: HeadDecision) -> bool:
    return bool(pods and head_decision.replaced_with_head) and all(
        pod.uid in head_decision.replaced_with_head for pod in pods
    )


def _head_effect(cluster: Cluster, head: Pod | None, goes: bool) -> GroupEffect:
    wanted = cluster.head.replicas
    if not head:
        return GroupEffect(HEAD, wanted, create=wanted)
    if not goes:
        return GroupEffect(HEAD, wanted, ready=int(head.ready), kept=1, trouble=head.trouble)
    notes: tuple[str, ...] = ()
    if head.why_finished:
        notes = (head.why_finished.value,)
    elif head.edited_images:
        notes = ("its image was edited",)
    names = (head.name,)
    return GroupEffect(HEAD, wanted, replace=names if wanted else (), delete=() if wanted else names, notes=notes)
