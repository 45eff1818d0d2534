"""A cluster that left the source: it is deleted only with consent, and its record goes last."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.model import Action, Block, ClusterPlan, GroupEffect, ObjectEffect, Reason
from raysync.plan.steps import Stage, Step, Verb
from raysync.problems import Problem
from raysync.spec.annotations import PRUNE
from raysync.spec.model import HEAD, Key
from raysync.state.kinds import POD, RECORD
from raysync.state.record import record_name


def why_it_stays(context: ClusterContext, desired: DesiredCluster) -> Block | None:
    options, recorded = context.options, context.recorded
    if recorded and not recorded.policy.prune:
        remedy = f"Put it back without that annotation first, or run: raysync release {context.key}"
        return Block(Reason.PROTECTED, Problem(f'it left the source, but its record says {PRUNE}: "false"', remedy))
    if context.approved(Reason.PRUNE):
        return None
    if not options.prune:
        remedy = _way_out(context)
        return Block(Reason.PRUNE, Problem("it is no longer in the source, and keeps running", remedy))
    if desired.refusal:
        return Block(Reason.PRUNE, replace(desired.refusal, cause=f"it left the source, but {desired.refusal.cause}"))
    if not options.interrupt and (running := context.work.summary()):
        cause = f"deleting it ends {running}. It waits until Ray is idle"
        return Block(Reason.PRUNE, Problem(cause, context.consent("--interrupt to go ahead now")), waits=True)
    return None


def _way_out(context: ClusterContext) -> str:
    if context.options.continuous:
        return f"An approval deletes it. {context.consent('')}"
    return f"Pass --prune --app {context.options.owner.app} to delete it, or run `raysync release` to forget it."


def plan_removal(context: ClusterContext, steps: Sequence[Step], before: str) -> ClusterPlan:
    """`steps` are the driver's."""
    pods = [pod for pod in context.pods if not pod.terminating]
    names = sorted({pod.group for pod in pods}, key=lambda name: (name != HEAD, name))
    notes = [f"deleting it ends {running}"] if (running := context.work.summary()) else []
    if not pods and not steps:
        notes.append("only its record is left to delete: this app owns none of its pods")
    return ClusterPlan(
        context.key,
        context.driver.name,
        Action.DELETE,
        groups=tuple(GroupEffect(name, delete=tuple(pod.name for pod in pods if pod.group == name)) for name in names),
        objects=tuple(ObjectEffect(Action.DELETE, step.kind.name, step.key) for step in steps if step.kind != POD),
        notes=tuple(notes),
        warnings=tuple(context.work.warnings()),
        steps=(*steps, *forget(context)),
        bounds=Counter((pod.group, pod.hash) for pod in pods if pod.alive),
        ends_jobs=context.work.jobs,
        before=before,
    )


def forget(context: ClusterContext) -> list[Step]:
    record, owner = context.record, context.options.owner
    if not record or record.owner != owner:
        return []
    return [
        Step(Verb.DELETE, RECORD, Key(owner.state_namespace, record_name(record.key)), Stage.FORGET, uid=record.uid)
    ]
