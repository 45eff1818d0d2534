"""What should happen to a cluster's pods. A driver turns this into steps."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from raysync.plan import consent
from raysync.plan.context import ClusterContext
from raysync.plan.driver import DriverPlan
from raysync.plan.model import Block, Bounds, GroupEffect
from raysync.plan.rollout.draining import QUIET_SECONDS, Draining
from raysync.plan.rollout.effect import fresh_start_notes
from raysync.plan.rollout.goal import Goal, Roll
from raysync.plan.rollout.head import HeadDecision
from raysync.plan.rollout.last_ready import last_ready_templates
from raysync.plan.rollout.workers import roll_group
from raysync.plan.steps import MAIN
from raysync.plan.work import Load
from raysync.problems import Problem, warning
from raysync.spec.model import HEAD, Cluster, Group, Template
from raysync.state.pod import Pod
from raysync.text import count, some

# What a head stores with no job running is left over, and holds nothing.
_HOLDS_A_HEAD = (Load.TASKS, Load.RESIDENTS)
_WHILE_MOVING_SECONDS = 1.0


class Decision(Struct, frozen=True):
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

    @property
    def waits_for_workers(self) -> bool:
        """Some pod that has to go without a successor is still here, so the cluster cannot be taken down yet."""
        return self.hold is not None or any(roll.excess for roll in self.rolls)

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
    head, interrupt = context.head, consent.may_interrupt(context, cluster)
    last_ready = last_ready_templates(context, cluster, head_decision.replaced_with_head)
    goals = [
        _goal(context, cluster, group, last_ready.get(group.name), head_decision, may_roll=may_roll and not frozen)
        for group in cluster.workers
        if not frozen or _is_tended_while_frozen(context, group)
    ]
    if not frozen:
        removed = context.workers.keys() - {group.name for group in cluster.workers}
        goals += [Goal(name, None, 0, replaced_with_head=head_decision.replaced_with_head) for name in sorted(removed)]
    rolls = roll_groups(context, goals, may_interrupt=interrupt, timeout=consent.drain_timeout(cluster))

    stopping = bool(cluster.suspended and head and head.alive)
    jobs = context.work.jobs if stopping else {}
    if head and stopping and not interrupt and (jobs or context.work.of(head).load in _HOLDS_A_HEAD):
        cause: str | None = f"suspending ends {context.work.summary() or some(list(context.work.on(head)))}"
    else:
        cause = _why_held(context, rolls)
    replaced = head is not None and (head.finished or head.uid in head_decision.replaced_with_head)
    # Workers need their head to drain.
    goes = replaced or (stopping and not cause and not any(roll.excess for roll in rolls))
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


def roll_groups(
    context: ClusterContext, goals: Iterable[Goal], *, may_interrupt: bool, timeout: float | None
) -> tuple[Roll, ...]:
    rolls = []
    for goal in goals:
        draining = Draining(context.work, context.lookups, may_interrupt=may_interrupt, timeout=timeout)
        rolls.append(roll_group(goal, context.workers.get(goal.name, ()), context.work, draining))
    return tuple(roll for roll in rolls if roll.goal.target or roll.effect.changed)


def recheck_seconds(rolls: Iterable[Roll]) -> float | None:
    return _WHILE_MOVING_SECONDS if any(roll.is_moving for roll in rolls) else None


def drain_warnings(context: ClusterContext, rolls: Iterable[Roll]) -> list[Problem]:
    reason = next((roll.weaker_check for roll in rolls if roll.weaker_check), None)
    if not reason or not context.work.confirmed:
        return []
    cause = (
        f"with these credentials workers cannot be drained ({reason}), so a weaker check is used: "
        f"Ray must list nothing on a worker, and while a job runs for {QUIET_SECONDS:.0f} s on end"
    )
    return [warning(cause, "Work that starts just before the delete is ended. See docs/reference/draining.md.")]


def _goal(
    context: ClusterContext,
    cluster: Cluster,
    group: Group,
    last_ready: Template | None,
    head_decision: HeadDecision,
    *,
    may_roll: bool,
) -> Goal:
    pods, record, policy = context.workers.get(group.name, ()), context.record, cluster.policy
    replicas, may_shrink, may_surge = context.size_of(cluster, group)
    at_once = context.driver.replaces_at_once(context, group)
    # The autoscaler would take a surge back.
    may_surge = may_surge and not cluster.autoscaling
    surge = policy.surge_size(replicas) if may_roll and may_surge and not at_once else 0
    batch = len(pods) + replicas if at_once else policy.batch_size(replicas)
    falls_back = last_ready and last_ready.hash != group.template.hash and context.driver.heals_from_last_ready(context)
    evacuated = {pod.uid for pod in pods if context.must_leave_its_node(pod)} if policy.protects_work else set()
    has_surplus = len(pods) > replicas * group.template.hosts
    surges = surge and (evacuated or not all(pod.follows(group.template) for pod in pods))
    shrinks = has_surplus or surges
    return Goal(
        group.name,
        group.template,
        replicas,
        batch=batch if surge else max(1, batch),
        surge=surge,
        at_once=at_once,
        may_shrink=may_shrink,
        last_ready=last_ready if falls_back else None,
        began_with=record.rolling.get(group.name) if record and not _all_go_with_head(pods, head_decision) else None,
        named=frozenset(group.workers_to_delete),
        replaced_with_head=head_decision.replaced_with_head,
        evacuated=evacuated,
        may_roll=may_roll,
        waits_for_jobs=consent.waits_for_jobs(context, cluster),
        shrinking_risk=context.driver.why_shrinking_risks_others(context, cluster) if shrinks else None,
    )


def _why_held(context: ClusterContext, rolls: Sequence[Roll]) -> str | None:
    if held := sum(len(roll.effect.held) for roll in rolls):
        busy = f"{count(held, 'busy worker')} held until idle"
        return busy if context.work.confirmed else f"{count(held, 'worker')} held until Ray answers"
    slow = sum(roll.slow for roll in rolls)
    return f"{count(slow, 'cordoned worker')} still draining" if slow else None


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
    else:
        notes = tuple(fresh_start_notes([head]))
    names = (head.name,)
    return GroupEffect(HEAD, wanted, replace=names if wanted else (), delete=() if wanted else names, notes=notes)
