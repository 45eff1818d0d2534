"""A RayJob's health: how far its run has come, or from the record how it ended."""

from raysync.drivers.rayjob.spec import run_digest
from raysync.health.causes import submitter, workload
from raysync.health.evidence import moment
from raysync.health.model import (
    Cause,
    ChildHealth,
    Code,
    Role,
    RunHealth,
    WorkloadHealth,
    WorkloadState,
    cause,
    safe_line,
    telling_lines,
)
from raysync.health.workload_evidence import WorkloadEvidence, without_final_causes
from raysync.spec.kueue import marks
from raysync.spec.workload import workload_from
from raysync.state.rayjob import (
    HELD,
    Deployment,
    Hold,
    JobStatus,
    Outcome,
    Phase,
    Rerun,
    Run,
    job_status,
    run_in,
    selected_cluster,
)
from raysync.state.snapshot import Object
from raysync.state.workload_record import WorkloadRecord
from raysync.values import replace

_STATES = {
    Outcome.SUCCEEDED: WorkloadState.SUCCEEDED,
    Outcome.FAILED: WorkloadState.FAILED,
    Outcome.STOPPED: WorkloadState.FAILED,
    Outcome.INVALID: WorkloadState.FAILED,
    Outcome.UNKNOWN: WorkloadState.UNKNOWN,
}
_IF_THIS_LASTS = "If this lasts, run `raysync apply`, or check that sync runs."
_ENDED_IN_RAY = ("SUCCEEDED", "FAILED", "STOPPED")


def _recorded_run(evidence: WorkloadEvidence) -> Run | None:
    return run_in(evidence.record.memory) if evidence.record else None


def is_due_again(evidence: WorkloadEvidence) -> bool:
    """The record keeps the last run until the next one, for an accepted edit or a rerun, can be created."""
    record, run = evidence.record, _recorded_run(evidence)
    if not record or not run:
        return False
    asked = Rerun.read(record.rerun)
    return run.digest != run_digest(workload_from(record.manifest)) or (asked is not None and asked.id != run.rerun)


def waiting_to_start(evidence: WorkloadEvidence) -> WorkloadHealth | None:
    """Of a job whose run has no RayJob yet. How its last run ended says nothing about this one."""
    record, live = evidence.record, evidence.observed.live
    if not record or (live and not job_status(live.body).outcome):
        return None
    run, is_due = _recorded_run(evidence), is_due_again(evidence)
    was_never_created = evidence.is_listed and not live and _is_uncreated(run, record)
    if not is_due and not was_never_created:
        return None
    selected = selected_cluster(record.manifest)
    found = submitter.missing_cluster(evidence, selected) if selected else None
    if not found and is_due:
        found = cause(Code.STARTING, "another run is due, and has not begun", (), _IF_THIS_LASTS)
    found = found or workload.why_absent(evidence)
    state = WorkloadState.DEGRADED if found.is_fault else WorkloadState.PROGRESSING
    return WorkloadHealth(evidence.kind, evidence.key, state, causes=(found,))


def _is_uncreated(run: Run | None, record: WorkloadRecord) -> bool:
    return not run or run.phase is Phase.HELD or (run.phase is Phase.INTENDED and run.id in record.not_created)


def remembered_health(evidence: WorkloadEvidence) -> WorkloadHealth | None:
    """Of a job whose RayJob is gone, going or hidden. None if the record knows of no run that is over."""
    run = _recorded_run(evidence)
    if not run or run.phase is Phase.HELD:
        return None
    has_vanished = evidence.is_listed and not evidence.observed.live
    if not run.outcome and not has_vanished:
        return None
    outcome = run.outcome or Outcome.UNKNOWN
    about = RunHealth(
        outcome, safe_line(run.job_id) or None, run.cluster_name or None, moment(run.started), moment(run.ended), True
    )
    causes = _outcome_causes(evidence, outcome, run.reason, run.message)
    gone = "the RayJob is gone, and this" if has_vanished else "this"
    notes = (f"{gone} is what its record remembers",)
    return WorkloadHealth(evidence.kind, evidence.key, _STATES[outcome], run=about, causes=tuple(causes), notes=notes)


def job_health(evidence: WorkloadEvidence, live: Object) -> WorkloadHealth:
    status = job_status(live.body)
    cluster = selected_cluster(live.body) or status.cluster_name or None
    run = RunHealth(
        status.outcome, safe_line(status.job_id) or None, cluster, moment(status.started), moment(status.ended)
    )
    children = _children(evidence, status)
    health = WorkloadHealth(evidence.kind, evidence.key, WorkloadState.PROGRESSING, run=run, clusters=children)
    if status.outcome:
        message = live.body["status"].get("message", "")
        causes = _outcome_causes(evidence, status.outcome, status.reason, message)
        if status.reason == "SubmissionFailed" and _has_submitter_pod(live):
            causes += filter(None, [submitter.why_not_submitted(evidence, live)])
        return replace(health, state=_STATES[status.outcome], causes=tuple(causes))
    if status.ray_status in _ENDED_IN_RAY:
        # A sidecar that has exited with its job would look like a crash.
        ending = cause(Code.STARTING, f"Ray reports {status.ray_status}, and the operator has yet to finish the run")
        return replace(health, causes=(ending,), clusters=tuple(replace(each, health=None) for each in children))
    state, causes = _progress(evidence, live, status)
    # The operator notes a start time even for a job that is created suspended.
    health = replace(health, state=state, causes=tuple(causes), run=RunHealth() if status.suspend else run)
    if status.failed_attempts:
        health = replace(health, notes=(f"this is attempt {status.failed_attempts + 1}",))
    return replace(health, state=WorkloadState.DEGRADED) if any(each.is_fault for each in health.all_causes) else health


def _progress(evidence: WorkloadEvidence, live: Object, status: JobStatus) -> tuple[WorkloadState, list[Cause]]:
    """Of a job that has not ended."""
    if status.deployment == Deployment.RUNNING and status.ray_status == "RUNNING":
        return WorkloadState.RUNNING, []
    if trouble := workload.operator_trouble(evidence, live):
        return WorkloadState.DEGRADED, trouble
    if not status.suspend:
        return WorkloadState.PROGRESSING, [_why_not_running(evidence, live, status)]
    is_suspended_in_git = bool(evidence.record and evidence.record.manifest["spec"].get("suspend"))
    if marks.queue_of(live.body) and HELD not in live.annotations:
        return WorkloadState.QUEUED, [workload.why_queued(evidence, live)]
    if evidence.record and live.annotations.get(HELD) == Hold.BEFORE_START and not is_suspended_in_git:
        return WorkloadState.PROGRESSING, [cause(Code.STARTING, "raysync has yet to release it", (), _IF_THIS_LASTS)]
    return WorkloadState.SUSPENDED, []


def _why_not_running(evidence: WorkloadEvidence, live: Object, status: JobStatus) -> Cause:
    if status.deployment == Deployment.WAITING:
        step = "Submit a job to its cluster, and set spec.jobId to that job's id."
        return cause(Code.WAITING_FOR_SUBMISSION, "waiting for someone to submit a job", (), step)
    if status.deployment == Deployment.RETRYING:
        return cause(Code.STARTING, "an attempt has failed, and the operator prepares the next")
    if status.deployment != Deployment.RUNNING:
        if selected := selected_cluster(live.body):
            step = f"Run `raysync status {evidence.key.namespace}/{selected}`."
            waiting = cause(Code.STARTING, f"waiting for the cluster {selected} to be ready", (), step)
            return submitter.missing_cluster(evidence, selected) or waiting
        return cause(Code.STARTING, "waiting for its cluster to be ready")
    if status.ray_status:
        return cause(Code.STARTING, "Ray has the job, and has yet to start it", [status.message])
    trouble = submitter.why_not_submitted(evidence, live) if _has_submitter_pod(live) else None
    step = "If this lasts, check that the submitter, or the operator, reaches the head's dashboard."
    return trouble or cause(Code.STARTING, "the job is being submitted", (), step)


def _has_submitter_pod(live: Object) -> bool:
    return live.body.get("spec", {}).get("submissionMode") in (None, "K8sJobMode")


def _children(evidence: WorkloadEvidence, status: JobStatus) -> tuple[ChildHealth, ...]:
    assert evidence.observed.live
    own = "" if selected_cluster(evidence.observed.live.body) else status.cluster_name
    is_done_with = status.suspend or (status.outcome is Outcome.SUCCEEDED and not evidence.timeline)
    children = []
    if own and not is_done_with and (health := evidence.child(own)):
        # The operator submits only to a cluster that is ready. After that, a job may well outlive a worker.
        is_needed_whole = status.deployment == Deployment.INITIALIZING
        children.append(ChildHealth(own, Role.ACTIVE, health if is_needed_whole else without_final_causes(health)))
    in_use = {each.name for each in children}
    return (*children, *(ChildHealth(name, Role.RETIRED) for name in evidence.observed.children if name not in in_use))


def _outcome_causes(evidence: WorkloadEvidence, outcome: Outcome, reason: str, message: str) -> list[Cause]:
    if outcome is Outcome.SUCCEEDED:
        return []
    if outcome is Outcome.INVALID:
        return [replace(workload.invalid(evidence, message), final=True)]
    rerun = f"`raysync rerun {evidence.key}`"
    if outcome is Outcome.UNKNOWN:
        summary = "the RayJob vanished before raysync saw how it ended"
        step = f"Check whether it did its work. It runs again only after an edit or {rerun}." if evidence.record else ""
        return [cause(Code.OUTCOME_UNKNOWN, summary, (), step, final=True)]
    summary = "the job was stopped" if outcome is Outcome.STOPPED else "the job has failed"
    step = f"An edit runs it again, and so does {rerun}." if evidence.record else ""
    return [
        cause(Code.JOB_FAILED, f"{summary} ({reason})" if reason else summary, telling_lines(message), step, final=True)
    ]
