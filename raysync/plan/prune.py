"""A cluster that left the source: it is deleted only with consent, and its record goes last."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from raysync.plan.fleet import Intent
from raysync.plan.model import Action, Block, ClusterPlan, GroupEffect, ObjectEffect, Reason
from raysync.plan.situation import Situation
from raysync.plan.steps import Stage, Step, Verb
from raysync.problems import Problem
from raysync.spec.annotations import PRUNE
from raysync.spec.model import HEAD, Key
from raysync.state.kinds import POD, RECORD
from raysync.state.record import record_name


def why_it_stays(situation: Situation, intent: Intent) -> Block | None:
    options, recorded = situation.options, situation.recorded
    if recorded and not recorded.policy.prune:
        remedy = f"Put it back without that annotation first, or run: raysync release {situation.key}"
        return Block(Reason.PROTECTED, Problem(f'it left the source, but its record says {PRUNE}: "false"', remedy))
    if situation.approved(Reason.PRUNE):
        return None
    if not options.prune:
        remedy = _way_out(situation)
        return Block(Reason.PRUNE, Problem("it is no longer in the source, and keeps running", remedy))
    if intent.refusal:
        return Block(Reason.PRUNE, replace(intent.refusal, cause=f"it left the source, but {intent.refusal.cause}"))
    if not options.interrupt and (running := situation.work.summary()):
        cause = f"deleting it ends {running}. It waits until Ray is idle"
        return Block(Reason.PRUNE, Problem(cause, situation.consent("--interrupt to go ahead now")), waits=True)
    return None


def _way_out(situation: Situation) -> str:
    if situation.options.continuous:
        return f"An approval deletes it. {situation.consent('')}"
    return f"Pass --prune --app {situation.options.owner.app} to delete it, or run `raysync release` to forget it."


def plan_removal(situation: Situation, steps: Sequence[Step], before: str) -> ClusterPlan:
    """`steps` are the driver's."""
    pods = [pod for pod in situation.pods if not pod.terminating]
    names = sorted({pod.group for pod in pods}, key=lambda name: (name != HEAD, name))
    notes = [f"deleting it ends {running}"] if (running := situation.work.summary()) else []
    if not pods and not steps:
        notes.append("only its record is left to delete: this app owns none of its pods")
    return ClusterPlan(
        situation.key,
        situation.driver,
        Action.DELETE,
        groups=tuple(GroupEffect(name, delete=tuple(pod.name for pod in pods if pod.group == name)) for name in names),
        objects=tuple(ObjectEffect(Action.DELETE, step.kind.name, step.key) for step in steps if step.kind != POD),
        notes=tuple(notes),
        warnings=tuple(situation.work.warnings()),
        steps=(*steps, *forget(situation)),
        bounds=Counter((pod.group, pod.hash) for pod in pods if pod.alive),
        ends_jobs=situation.work.jobs,
        before=before,
    )


def forget(situation: Situation) -> list[Step]:
    record, owner = situation.record, situation.options.owner
    if not record or record.owner != owner:
        return []
    return [
        Step(Verb.DELETE, RECORD, Key(owner.state_namespace, record_name(record.key)), Stage.FORGET, uid=record.uid)
    ]
