"""A RayService's or RayJob's health: what both kinds share, and what is left to say without the live object."""

from raysync.health.causes.workload import why_absent, why_terminating
from raysync.health.model import ChildHealth, Code, Role, WorkloadHealth, WorkloadState, cause
from raysync.health.rayjob import is_due_again, job_health, remembered_health, waiting_to_start
from raysync.health.rayservice import service_health
from raysync.health.workload_evidence import WorkloadEvidence
from raysync.plan.requests.describing import standing_requests
from raysync.plan.requests.pausing import PauseState
from raysync.spec.model import WorkloadKind
from raysync.state.rayservice import LiveRayService
from raysync.state.workload_record import UnreadableWorkloadRecord
from raysync.values import replace


def assess_workload(evidence: WorkloadEvidence) -> WorkloadHealth:
    health, record, owner = _judged(evidence), evidence.record, evidence.observed.manager
    if isinstance(damaged := evidence.observed.record, UnreadableWorkloadRecord):
        conflict = cause(Code.CONFLICT, damaged.problem.cause, (), damaged.problem.remedy)
        health = replace(health, state=WorkloadState.DEGRADED, causes=(conflict, *health.causes))
    now = evidence.lookups.now()
    notes = [*standing_requests(evidence.observed, None, now), *health.notes]
    if health.run and not health.run.outcome and is_due_again(evidence):
        notes.append("another run is due after this one")
    if owner and not evidence.observed.record:
        notes.append("no record was read, so its commit, a pause and a blocked change are not shown")
    if unseen := evidence.general.unseen:
        notes.append(f"not seen: {', '.join(unseen)}")
    return replace(
        health,
        owner=owner,
        revision=record.revision if record else None,
        paused=bool(PauseState.of(evidence.observed, now).annotation),
        blocked=record.blocked if record else None,
        approved=bool(record and record.approved_request),
        notes=tuple(notes),
    )


def _judged(evidence: WorkloadEvidence) -> WorkloadHealth:
    live, is_job = evidence.observed.live, evidence.kind is WorkloadKind.JOB
    if is_job and (waiting := waiting_to_start(evidence)):
        return waiting
    if live and not live.terminating:
        return job_health(evidence, live) if is_job else service_health(evidence, LiveRayService(live))
    if is_job and (remembered := remembered_health(evidence)):
        return remembered
    if not evidence.is_listed:
        return _from_clusters_alone(evidence)
    found = why_terminating(evidence, live) if live else why_absent(evidence)
    state = WorkloadState.DEGRADED if found.is_fault else WorkloadState.PROGRESSING
    retired = tuple(ChildHealth(name, Role.RETIRED) for name in evidence.observed.children)
    return WorkloadHealth(evidence.kind, evidence.key, state, causes=(found,), clusters=retired)


def _from_clusters_alone(evidence: WorkloadEvidence) -> WorkloadHealth:
    children = tuple(ChildHealth(name, Role.UNKNOWN, evidence.child(name)) for name in evidence.observed.children)
    notes = (f"not seen: the {evidence.kind} itself",)
    health = WorkloadHealth(evidence.kind, evidence.key, WorkloadState.UNKNOWN, clusters=children, notes=notes)
    return replace(health, state=WorkloadState.DEGRADED) if any(each.is_fault for each in health.all_causes) else health
