"""Brings the recorded run up to date with what Kubernetes shows. Nothing here starts a run."""

from typing import NamedTuple

from raysync.drivers.rayjob.spec import holds_all_of, run_digest, settings_digest, what_runs
from raysync.plan.workload.context import WorkloadContext
from raysync.spec.model import Workload
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state.rayjob import HELD, RUN, Hold, Outcome, Phase, Run, job_status, run_in
from raysync.state.snapshot import Object
from raysync.values import replace


class Followed(NamedTuple):
    # None for a job that raysync has never created or seen.
    run: Run | None
    # The live object, if it is that run.
    live: Object | None


def follow(context: WorkloadContext, wanted: Workload) -> Followed:
    run = run_in(context.record.memory) if context.record else None
    live = context.live
    if not live or (run and not _is_of(run, live) and _is_spare_copy(run, live)):
        return Followed(_once_gone(run, context.departed) if run else None, None)
    if not run or not _is_of(run, live):
        was_refused = bool(run and context.record and run.id in context.record.not_created)
        run = _adopted(wanted, run, live, was_refused)
    # A record that was rebuilt from the object has admission's additions, and so another digest than the source's.
    if live.annotations.get(RUN, "").startswith(f"{run_digest(wanted)}/"):
        run = replace(run, digest=run_digest(wanted))
    return Followed(_as_shown(run, live), live)


def is_held(live: Object) -> bool:
    """Whether it is suspended, by raysync."""
    return HELD in live.annotations and job_status(live.body).suspend


def _never_released(live: Object) -> bool:
    return is_held(live) and live.annotations[HELD] == Hold.BEFORE_START


def _is_of(run: Run, live: Object) -> bool:
    if run.phase in (Phase.HELD, Phase.INTENDED):
        return live.uid == run.uid or live.annotations.get(RUN) == run.mark
    return live.uid == run.uid


def _is_spare_copy(run: Run, live: Object) -> bool:
    """A backup can bring back the suspended object of a run that has since been released."""
    return live.annotations.get(RUN) == run.mark and _never_released(live)


def _adopted(wanted: Workload, recorded: Run | None, live: Object, was_refused: bool) -> Run:
    """An object that the record does not know counts as the run, so that meeting it runs nothing."""
    digest, _, identifier = live.annotations.get(RUN, "").partition("/")
    made_from, differs = what_runs(workload_from(canonical_workload(live.body, wanted.key.namespace))), False
    rerun = recorded.rerun if recorded else ""
    # If the recorded run has not begun, a RayJob that raysync made is the run before it, which a stale list hid.
    is_predecessor = bool(identifier and recorded and (recorded.phase is Phase.HELD or was_refused))
    if recorded and is_predecessor and recorded.digest == digest:
        # Only a rerun asks for the same spec again, and that request is still open.
        rerun = ""
    if recorded and recorded.phase is not Phase.HELD and not is_predecessor:
        digest = recorded.digest
    elif not digest or made_from == what_runs(wanted):
        digest, differs = run_digest(wanted), not holds_all_of(made_from, what_runs(wanted))
    return Run(
        digest,
        identifier or live.uid,
        Phase.HELD if _never_released(live) else Phase.RELEASED,
        rerun=rerun,
        settings=settings_digest(wanted),
        differs=differs,
    )


def _as_shown(run: Run, live: Object) -> Run:
    # An invalid edit turns even a complete job's status into ValidationFailed.
    if run.phase is Phase.ENDED:
        return run
    status = job_status(live.body)
    run = replace(run, uid=live.uid)
    # The record says "released" before the patch is sent. One that is being deleted can no longer be released.
    if status.outcome is None and _never_released(live) and (run.phase is Phase.HELD or live.terminating):
        return replace(run, phase=Phase.HELD)
    run = replace(
        run, phase=Phase.RELEASED, job_id=status.job_id, cluster_name=status.cluster_name, started=status.started
    )
    if status.outcome:
        ended = replace(run, phase=Phase.ENDED, outcome=status.outcome, ended=status.ended)
        return replace(ended, reason=status.reason, message=status.message)
    return _deleted(run, live) if live.terminating else run


def _once_gone(run: Run, departed: Object | None) -> Run:
    if departed and _is_of(run, departed):
        run = _as_shown(run, departed)
    return replace(run, phase=Phase.ENDED, outcome=Outcome.UNKNOWN) if run.phase is Phase.RELEASED else run


def _deleted(run: Run, live: Object) -> Run:
    """Ray may have ended the job while the operator still waited for its submitter."""
    by_ray = {"SUCCEEDED": Outcome.SUCCEEDED, "FAILED": Outcome.FAILED}.get(job_status(live.body).ray_status)
    return replace(
        run,
        phase=Phase.ENDED,
        outcome=by_ray or Outcome.STOPPED,
        message="" if by_ray else "its RayJob was deleted",
        ended=live.body["metadata"]["deletionTimestamp"],
    )
