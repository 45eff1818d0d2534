"""What should happen to a cluster's pods. A driver turns this into steps."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from raysync.plan.good import good_templates
from raysync.plan.head import Verdict
from raysync.plan.model import Block, Bounds, GroupEffect, ObjectEffect, Reason
from raysync.plan.rolling import Goal, Roll, roll_group
from raysync.plan.situation import Situation
from raysync.plan.steps import MAIN, Step
from raysync.problems import Problem, warning
from raysync.spec.model import HEAD, Cluster, Template
from raysync.state.pod import Pod
from raysync.text import count


@dataclass(frozen=True, slots=True)
class Decision:
    # The spec to put in force: Git's, or its counts with the recorded templates.
    cluster: Cluster
    verdict: Verdict
    rolls: tuple[Roll, ...]
    good: Mapping[str, Template]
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


@dataclass(slots=True)
class Moves:
    """A driver's answer to a Decision."""

    steps: list[Step] = field(default_factory=list)
    objects: list[ObjectEffect] = field(default_factory=list)
    pending: dict[str, Problem] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    # With any, no step is taken.
    blocks: list[Block] = field(default_factory=list)


def await_old_head(situation: Situation, moves: Moves) -> None:
    old = situation.heads[0]
    moves.pending[MAIN] = problem = old.still_terminating("the old head")
    if old.overdue(situation.world.now()):
        moves.warnings.append(warning(problem.cause, problem.remedy))


def decide(situation: Situation, cluster: Cluster, verdict: Verdict, *, may_roll: bool, frozen: bool) -> Decision:
    record, head = situation.record, situation.head
    interrupt = (
        situation.options.interrupt or cluster.policy.replace_workers == "always" or situation.approved(Reason.BUSY)
    )
    good = good_templates(situation, cluster, verdict.doomed)
    goals = []
    for group in cluster.workers:
        pods = situation.workers.get(group.name, ())
        # The operator's groups cannot be tended without writing the whole RayCluster.
        if frozen and (situation.operated or not any(pod.hash == group.template.hash for pod in pods)):
            continue
        # The operator makes pods from the present template only.
        fallback = None if situation.operated else good.get(group.name)
        replicas, may_shrink = situation.size_of(cluster, group)
        at_once = situation.regroups(group.name, group.template)
        goals.append(
            Goal(
                group.name,
                group.template,
                replicas,
                batch=len(pods) + replicas if at_once else cluster.policy.batch_size(replicas),
                may_shrink=may_shrink,
                good=fallback if fallback and fallback.hash != group.template.hash else None,
                began_with=record.rolling.get(group.name) if record and not _all_in(pods, verdict) else None,
                named=group.workers_to_delete,
                doomed=verdict.doomed,
                may_roll=may_roll and not frozen,
                may_interrupt=interrupt,
            )
        )
    if not frozen:
        removed = situation.workers.keys() - {group.name for group in cluster.workers}
        goals += [Goal(name, None, 0, doomed=verdict.doomed, may_interrupt=interrupt) for name in sorted(removed)]
    rolls = tuple(roll_group(goal, situation.workers.get(goal.name, ()), situation.work) for goal in goals)
    rolls = tuple(roll for roll in rolls if roll.goal.target or roll.effect.changed)

    held = sum(len(roll.effect.held) for roll in rolls)
    stopping = bool(cluster.suspended and head and head.alive)
    jobs = situation.work.jobs if stopping else {}
    cause = ""
    if head and stopping and not interrupt and (jobs or situation.work.on(head)):
        cause = f"suspending ends {situation.work.summary()}"
    elif held:
        busy = f"{count(held, 'busy worker')} held until idle"
        cause = busy if situation.work.confirmed else f"{count(held, 'worker')} held until Ray answers"
    goes = bool(head and (head.finished or head.uid in verdict.doomed or (stopping and not cause)))
    return Decision(
        cluster=cluster,
        verdict=verdict,
        rolls=rolls,
        good=good,
        head_effect=_head_effect(cluster, head, goes or stopping),
        remove_head=head if goes else None,
        hold=Block(Reason.BUSY, Problem(cause, situation.consent("--interrupt")), waits=True) if cause else None,
        ends_jobs={**verdict.ends_jobs, **(jobs if interrupt else {})},
        frozen=frozen,
    )


def _all_in(pods: list[Pod] | tuple[()], verdict: Verdict) -> bool:
    return bool(pods and verdict.doomed) and all(pod.uid in verdict.doomed for pod in pods)


def _head_effect(cluster: Cluster, head: Pod | None, goes: bool) -> GroupEffect:
    wanted = cluster.head.replicas
    if not head:
        return GroupEffect(HEAD, wanted, create=wanted)
    if not goes:
        return GroupEffect(HEAD, wanted, ready=int(head.ready), kept=1, trouble=head.trouble)
    notes = (head.finished,) if head.finished else ("its image was edited",) * bool(head.edited_images)
    names = (head.name,)
    return GroupEffect(HEAD, wanted, replace=names if wanted else (), delete=() if wanted else names, notes=notes)
