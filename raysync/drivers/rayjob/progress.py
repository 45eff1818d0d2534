"""What `--wait` makes of a run: what it stays for, and why it fails."""

from raysync.drivers.rayjob.following import is_held
from raysync.drivers.rayjob.spec import is_queued
from raysync.plan.workload.context import Decision, WorkloadContext
from raysync.problems import Problem, warning
from raysync.spec.kueue import marks
from raysync.spec.model import Key
from raysync.state.labels import Owner
from raysync.state.rayjob import Deployment, Outcome, Phase, Run, job_status
from raysync.state.snapshot import Object
from raysync.values import replace

RUNNING = Problem("it is running")

_ACTIVITIES: dict[str, str] = {
    Deployment.NEW: "the operator has not started it yet",
    Deployment.INITIALIZING: "it waits for its cluster to be ready",
    Deployment.WAITING: "it waits for someone to submit a job and set spec.jobId",
    Deployment.RUNNING: RUNNING.cause,
    Deployment.RETRYING: "an attempt has failed, and the operator starts another",
    Deployment.SUSPENDING: "the operator has yet to see that it may start",
    Deployment.SUSPENDED: "the operator has yet to see that it may start",
}
_ENDINGS = {
    Outcome.FAILED: "it failed",
    Outcome.STOPPED: "it was stopped before it ended",
    Outcome.INVALID: "the operator refused it",
    Outcome.UNKNOWN: "its outcome is unknown: the RayJob vanished while raysync was not watching",
}


def with_progress(decision: Decision, context: WorkloadContext, run: Run, live: Object | None) -> Decision:
    key, owner = context.key, context.options.owner
    if run.differs:
        cause = "the job that was taken over was made from another spec than the source's"
        decision = replace(decision, not_live=(warning(cause, f"To run the source's: {_rerun_command(key, owner)}"),))
    awaited = _awaited(context, live) if live and not run.outcome else None
    return replace(decision, awaited=awaited, failure=failure_of(run, key, owner))


def failure_of(run: Run, key: Key, owner: Owner) -> Problem | None:
    if run.phase is Phase.INTENDED:
        cause = "its outcome is unknown: raysync was about to create it, and cannot tell whether it did"
        return Problem(cause, f"If it has not run: {_rerun_command(key, owner)}")
    if run.outcome is None or run.outcome is Outcome.SUCCEEDED:
        return None
    cause = _ENDINGS[run.outcome] + (f" ({run.reason})" if run.reason else "")
    cause += f": {run.message}" if run.message else ""
    return Problem(cause, f"Edit it, or run it again as it is: {_rerun_command(key, owner)}")


def _rerun_command(key: Key, owner: Owner) -> str:
    return f"raysync rerun {key} --app {owner.app} --state-namespace {owner.state_namespace}"


def _awaited(context: WorkloadContext, live: Object) -> Problem | None:
    status = job_status(live.body)
    if is_held(live):
        # It has no end to wait for.
        return None if not status.active and not context.children else Problem("the operator is suspending it")
    if status.suspend and is_queued(live.body):
        return Problem(f"it waits in the Kueue queue {marks.queue_of(live.body)}")
    if status.suspend:
        return Problem(
            "someone else has suspended it", f"To start it afresh: {_rerun_command(context.key, context.options.owner)}"
        )
    return Problem(_ACTIVITIES.get(status.deployment, f"the operator says {status.deployment}"))
