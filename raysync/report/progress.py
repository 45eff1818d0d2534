"""What one round did and found, in a few words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from raysync.plan.diff import describe
from raysync.plan.model import ClusterPlan, FieldChange, WorkloadPlan
from raysync.plan.steps import Stage, Step, Verb
from raysync.problems import Failure, Problem
from raysync.state.drain import DrainKind
from raysync.state.kinds import POD, RECORD, REQUESTS, WORKLOAD_RECORD
from raysync.text import count, group_title, some

_DONE = {Verb.CREATE: "created", Verb.PATCH: "updated", Verb.APPLY: "applied", Verb.DELETE: "deleted"}


class RemarkKind(Enum):
    BLOCKED = auto()
    FAILED = auto()
    # The operator or Ray reports a failure, which no retry by raysync would mend.
    DEGRADED = auto()
    WARNING = auto()
    NOTE = auto()
    DRIFT = auto()


_PREFIXES = {
    RemarkKind.BLOCKED: "blocked: ",
    RemarkKind.FAILED: "failed, and will be retried: ",
    RemarkKind.DRIFT: "drift: ",
}


class Remark(NamedTuple):
    """Something that is true of a cluster for a while, and so is told once."""

    kind: RemarkKind
    problem: Problem

    def __str__(self) -> str:
        return _PREFIXES.get(self.kind, "") + str(self.problem)


def remarks_on(plan: ClusterPlan, failures: Iterable[Failure], *, drift: bool) -> list[Remark]:
    """With `drift`, the plan is not carried out, so what it would do is among the remarks."""
    notes = [*plan.notes, *(problem.cause for problem in plan.pending.values())]
    if plan.paused:
        notes.append("paused")
    remarks = [Remark(RemarkKind.BLOCKED, block.problem) for block in plan.blocks]
    remarks += [Remark(RemarkKind.FAILED, problem) for failure in failures for problem in failure.problems]
    remarks += [Remark(RemarkKind.WARNING, problem) for problem in plan.warnings]
    remarks += [Remark(RemarkKind.NOTE, Problem(note)) for note in notes]
    if drift and plan.changed:
        remarks.append(Remark(RemarkKind.DRIFT, Problem(_drift(plan))))
    return list(dict.fromkeys(remarks))


def remarks_on_workload(plan: WorkloadPlan, failures: Iterable[Failure], *, drift: bool) -> list[Remark]:
    blocked = [block.problem for block in plan.blocks]
    notes = [*plan.notes, *(each.cause for each in (plan.pending, plan.awaited) if each and each not in blocked)]
    if plan.paused:
        notes.append("paused")
    remarks = [Remark(RemarkKind.BLOCKED, problem) for problem in blocked]
    remarks += [Remark(RemarkKind.FAILED, problem) for failure in failures for problem in failure.problems]
    if plan.failure:
        remarks.append(Remark(RemarkKind.DEGRADED, plan.failure))
    remarks += [Remark(RemarkKind.WARNING, problem) for problem in (*plan.not_live, *plan.warnings)]
    remarks += [Remark(RemarkKind.NOTE, Problem(note)) for note in notes]
    if drift and plan.changed:
        parts = [describe(change) for change in plan.changes]
        remarks.append(Remark(RemarkKind.DRIFT, Problem(some(parts, 10) or f"to {plan.action}")))
    return list(dict.fromkeys(remarks))


def workload_state(plan: WorkloadPlan) -> str:
    if problem := plan.pending or plan.failure or plan.awaited:
        return problem.cause
    return "the operator is done with it, and part of it is not live" if plan.not_live else "done"


def _drift(plan: ClusterPlan) -> str:
    parts = [describe(change) for change in plan.changes]
    parts += [f"{each.kind} {each.key.name} to {'recreate' if each.recreate else each.action}" for each in plan.objects]
    for group in plan.groups:
        numbers = {"create": group.create, "replace": len(group.replace), "delete": len(group.delete)}
        parts += [f"{count(n, 'pod')} of {group_title(group.name)} to {verb}" for verb, n in numbers.items() if n]
    return some(parts, 10) or f"to {plan.action}"


def describe_actions(done: Iterable[Step], changes: Sequence[FieldChange]) -> str | None:
    """None if only the record was written."""
    if not (phrases := describe_steps(done)):
        return None
    return "; ".join(phrases) + (f" (for {some(list(map(describe, changes)))})" if changes else "")


def describe_steps(steps: Iterable[Step]) -> list[str]:
    """Record keeping is left out."""
    phrases: dict[object, str] = {}
    created: Counter[tuple[Verb, str]] = Counter()
    ended: dict[str, list[str]] = {}
    cordoned: list[str] = []
    marked: list[str] = []
    for step in steps:
        for pod in step.ends:
            ended.setdefault(pod.group, []).append(pod.name)
            phrases[pod.group] = f"deleted {some(ended[pod.group])}"
        if step.stage in (Stage.NOTE_DRAIN, Stage.DRAIN):
            # A request to go if idle is often refused, and is otherwise followed by a delete.
            if step.drain and step.drain.kind is DrainKind.CORDON:
                cordoned.append(step.key.name)
                phrases[step.stage] = f"asked Ray to cordon {some(cordoned)}"
        elif step.stage is Stage.PROTECT:
            marked.append(step.key.name)
            phrases[step.stage] = f"changed the eviction marks of {some(marked)}"
        elif step.kind == POD and step.verb is not Verb.DELETE:
            key = step.verb, step.lane
            created[key] += 1
            pods = count(created[key], "pod") + (f" of {group_title(step.lane)}" if step.lane else "")
            phrases[key] = f"{_DONE[step.verb]} {'the head' if key == (Verb.CREATE, '') else pods}"
        elif step.kind not in (POD, RECORD, REQUESTS, WORKLOAD_RECORD):
            phrases[step.verb, step.kind, step.key] = f"{_DONE[step.verb]} {step.kind.name} {step.key.name}"
    return list(phrases.values())
