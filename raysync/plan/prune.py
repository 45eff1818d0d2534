"""Deletes a cluster that left the source, once consent.py allows it. Its record goes last."""

from collections import Counter
from collections.abc import Sequence

from raysync.plan import consent
from raysync.plan.context import ClusterContext
from raysync.plan.model import Action, ClusterPlan, GroupEffect, ObjectEffect
from raysync.plan.protection import drop_budget
from raysync.plan.rollout.decision import drain_warnings, recheck_seconds, roll_groups
from raysync.plan.rollout.goal import Goal, Roll
from raysync.plan.steps import Stage, Step, Verb
from raysync.problems import Problem
from raysync.spec.model import Key
from raysync.state.deletion import what_is_left
from raysync.state.kinds import POD, RECORD
from raysync.state.record import record_name


def drain_workers(context: ClusterContext) -> tuple[Roll, ...]:
    """Ray lists nothing, which does not prove that nothing runs."""
    if consent.may_prune_undrained(context):
        return ()
    goals = [Goal(name, None, 0) for name in sorted(context.workers)]
    return roll_groups(context, goals, may_interrupt=False, timeout=None)


def plan_removal(context: ClusterContext, before: str, rolls: Sequence[Roll] = ()) -> ClusterPlan:
    """Nothing is deleted until every worker of `rolls` has left Ray."""
    protection = drop_budget(context, Stage.TIDY)
    steps = [*context.driver.removal(context), *protection.steps]
    draining = [roll for roll in rolls if roll.excess]
    drain_steps = tuple(step for roll in draining for step in roll.drain_steps)
    pods = [pod for pod in context.pods if not pod.terminating]
    by_group: dict[str, list[str]] = {}
    for pod in sorted(pods, key=lambda pod: (not pod.is_head, pod.group)):
        by_group.setdefault(pod.group, []).append(pod.name)
    notes = [f"deleting it ends {running}"] if (running := context.work.summary()) else []
    if not pods and not steps:
        notes.append("only its record is left to delete: this app owns none of its pods")
    return ClusterPlan(
        context.key,
        context.driver.name,
        Action.DELETE,
        groups=tuple(GroupEffect(group, delete=tuple(names)) for group, names in by_group.items()),
        objects=tuple(ObjectEffect(Action.DELETE, step.kind.name, step.key) for step in steps if step.kind != POD),
        notes=tuple(notes),
        warnings=(*context.work.warnings(), *drain_warnings(context, rolls), *protection.warnings),
        steps=drain_steps if draining else (*steps, *forget(context)),
        pending={roll.goal.name: Problem(roll.pending) for roll in draining},
        remains=Problem("it is being deleted"),
        recheck_seconds=recheck_seconds(draining),
        bounds=Counter((pod.group, pod.hash) for pod in pods if pod.alive),
        ends_jobs=context.work.jobs,
        before=before,
    )


def plan_remains(context: ClusterContext) -> ClusterPlan:
    """For a cluster that is being deleted, which needs nothing more from raysync."""
    left = what_is_left(context.observed, context.options.owner)
    return ClusterPlan(context.key, context.driver.name, Action.NONE, notes=(str(left),) if left else (), remains=left)


def forget(context: ClusterContext) -> list[Step]:
    record, owner = context.record, context.options.owner
    if not record or record.owner != owner:
        return []
    return [
        Step(Verb.DELETE, RECORD, Key(owner.state_namespace, record_name(record.key)), Stage.FORGET, uid=record.uid)
    ]
