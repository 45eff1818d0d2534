"""Decides a RayJob's next step. Whatever write a crash follows, no run is started twice.

A run is recorded before its RayJob is created. Where it can be, the RayJob is created suspended and released only
once its UID is recorded. Elsewhere a recorded run is never created again, unless its create is known to have failed.
"""

from collections.abc import Mapping
from datetime import datetime

from raysync.document import Json
from raysync.drivers.rayjob import in_place, starting
from raysync.drivers.rayjob.following import follow
from raysync.drivers.rayjob.progress import with_progress
from raysync.drivers.rayjob.spec import is_queued, run_digest, settings_digest, wants_suspension
from raysync.plan.diff import field_changes
from raysync.plan.model import Block, Consequence, FieldChange, GroupEffect, Reason, WorkloadEffect
from raysync.plan.workload.context import Decision, WorkloadContext
from raysync.plan.workload.diff import workload_changes
from raysync.problems import Problem, warning
from raysync.spec.kueue import marks
from raysync.spec.model import Workload
from raysync.spec.workload import runtime_env
from raysync.state.rayjob import HELD, Deployment, Hold, Outcome, Phase, Rerun, Run, job_status, selected_cluster
from raysync.state.snapshot import Object
from raysync.values import replace

_RUNTIME_ENV = "runtimeEnvYAML"
_FROM_THE_BEGINNING = "Resuming starts it from the beginning"
# The states in which the operator enforces each deadline. Both count from the job's start time.
_DEADLINES = {
    "activeDeadlineSeconds": (Deployment.INITIALIZING, Deployment.RUNNING),
    "preRunningDeadlineSeconds": (Deployment.INITIALIZING, Deployment.WAITING),
}


class JobRules:
    def changes(self, old: Workload, new: Workload) -> list[FieldChange]:
        before, after = ({_RUNTIME_ENV: runtime_env(each)} for each in (old, new))
        return workload_changes(old, new, "rayClusterSpec", (_RUNTIME_ENV,)) + field_changes(before, after)

    def towards(self, context: WorkloadContext, wanted: Workload) -> Decision:
        run, live = follow(context, wanted)
        if not run or not _answers(context, run, wanted) or _is_yet_to_be_created(context, run, live):
            return _start(context, wanted, run)
        if not live or live.terminating:
            return with_progress(Decision(_memory(run)), context, run, None)
        return _tend(context, wanted, run, live)

    def removal(self, context: WorkloadContext) -> Decision:
        live, memory = context.live, context.record.memory if context.record else {}
        if context.recorded and (run := follow(context, context.recorded).run):
            memory = {**memory, **_memory(run)}
        if not live:
            return Decision(memory)
        if live.terminating:
            return Decision(memory, awaited=Problem("the operator is stopping it"))
        ends, leftovers = _work_of(live), _possible_leftovers(live)
        summary = "it is stopped, and deleted" if ends or leftovers else "it is deleted, and nothing of it is running"
        effect = WorkloadEffect(Consequence.STOP, summary, groups=_pods_deleted(context))
        return Decision(memory, delete=True, effect=effect, ends=ends, can_wait=True, warnings=leftovers)


def _answers(context: WorkloadContext, run: Run, wanted: Workload) -> bool:
    """Whether `run` is the one that Git and `raysync rerun` ask for."""
    # The operator never looks again at a job that it refused, so a corrected setting needs a new one.
    refused = run.outcome is Outcome.INVALID and not run.started
    corrected = refused and run.settings != settings_digest(wanted)
    return run.digest == run_digest(wanted) and not _is_asked_again(context, run) and not corrected


def _is_asked_again(context: WorkloadContext, run: Run) -> bool:
    asked = _rerun_of(context)
    return asked is not None and asked.id != run.rerun


def _rerun_of(context: WorkloadContext) -> Rerun | None:
    return Rerun.read(context.record.rerun) if context.record else None


def _is_yet_to_be_created(context: WorkloadContext, run: Run, live: Object | None) -> bool:
    if run.phase is Phase.HELD:
        return not live or live.terminating
    return run.phase is Phase.INTENDED and context.record is not None and run.id in context.record.not_created


def _start(context: WorkloadContext, job: Workload, earlier: Run | None) -> Decision:
    """The earlier run stays in the record until its RayJob is gone and the new one can be created."""
    live = context.live
    decision = Decision(
        {**_memory(earlier), **_kept_keys(context)} if earlier else {},
        effect=_effect_of_start(context, job, earlier),
        ends=_work_of(live) if live else {},
        can_wait=True,
        warnings=_possible_leftovers(live) if live else (),
    )
    if (asked := _rerun_of(context)) and asked.interrupts in decision.ends:
        decision = replace(
            decision, ends={}, notes=("the running job is stopped, as `raysync rerun --interrupt` asked",)
        )
    if reused := starting.reused_job_id(job.manifest, earlier):
        return replace(decision, blocks=(Block(Reason.CONFLICT, replace(reused, file=job.file)),))
    if absent := starting.missing_cluster(context, job):
        return replace(decision, pending=absent, recheck_seconds=starting.RECHECK_SECONDS)
    if live:
        if is_queued(live.body) and job_status(live.body).suspend and not job_status(live.body).outcome:
            decision = replace(decision, notes=("it loses its place in the queue",))
        return replace(decision, delete=not live.terminating, pending=Problem("the old RayJob is being deleted"))
    if earlier and (leftover := starting.leftover_submitter(context, job)):
        return replace(decision, pending=leftover, recheck_seconds=starting.RECHECK_SECONDS)
    run = _new_run(context, job, earlier)
    return replace(
        decision,
        memory=_memory(run, in_place.written_keys(job, None, {})),
        write=starting.rayjob_for(job, run),
        once=run.id if run.phase is Phase.INTENDED else None,
        pending=Problem("it has yet to be created, and its UID recorded"),
    )


def _new_run(context: WorkloadContext, job: Workload, earlier: Run | None) -> Run:
    phase = Phase.HELD if starting.can_be_held(context, job) else Phase.INTENDED
    # An earlier create of a held job may still arrive, and is then recognised.
    same = earlier if earlier and earlier.phase is phase is Phase.HELD and _answers(context, earlier, job) else None
    identifier = same.id if same else context.lookups.new_id()
    asked = _rerun_of(context)
    return Run(run_digest(job), identifier, phase, asked.id if asked else "", settings_digest(job))


def _tend(context: WorkloadContext, job: Workload, run: Run, live: Object) -> Decision:
    written = in_place.written_keys(job, live, _kept_keys(context).get("written", {}))
    changed = in_place.edits(job, live, written)
    decision = Decision(_memory(run, written), patch=in_place.patch_for(job, run, live, changed), can_wait=True)
    if in_place.is_to_be_released(job, run, live):
        first = live.annotations[HELD] == Hold.BEFORE_START
        summary = f"it runs {_place(job)}" if first else f"it is resumed. {_FROM_THE_BEGINNING}"
        effect = WorkloadEffect(Consequence.START if first else Consequence.RUN_AGAIN, summary, groups=_pods_made(job))
        memory = _memory(replace(run, phase=Phase.RELEASED), written)
        return replace(decision, memory=memory, effect=effect, pending=Problem("it has yet to be released"))
    if in_place.is_to_be_suspended(job, run, live) and not job_status(live.body).suspend:
        summary = f"it is suspended, and its cluster is deleted. {_FROM_THE_BEGINNING}"
        effect = WorkloadEffect(Consequence.STOP, summary, groups=_pods_deleted(context))
        decision = replace(decision, effect=effect, ends=_work_of(live))
    elif _sets_past_deadline(changed.get("spec", {}), context, live):
        effect = WorkloadEffect(Consequence.STOP, "it fails, since its new deadline has already passed")
        decision = replace(decision, effect=effect, ends=_work_of(live))
    elif changed:
        summary = "it is not run again" if run.outcome else "it is not restarted"
        decision = replace(decision, effect=WorkloadEffect(Consequence.IN_PLACE, summary))
    if not run.outcome and marks.queue_of(job.manifest) not in (None, _queue_after(live, changed)):
        decision = replace(decision, notes=("it has started, so its new queue applies from its next run",))
    return with_progress(decision, context, run, live)


def _queue_after(live: Object, changed: Json) -> str | None:
    queue: str | None = {**live.labels, **changed.get("labels", {})}.get(marks.QUEUE)
    return queue


def _sets_past_deadline(settings: Json, context: WorkloadContext, live: Object) -> bool:
    status = job_status(live.body)
    if not status.started:
        return False
    elapsed = (context.lookups.now() - datetime.fromisoformat(status.started)).total_seconds()
    enforced = (settings.get(name) for name, states in _DEADLINES.items() if status.deployment in states)
    return any(seconds and seconds <= elapsed for seconds in enforced)


def _work_of(live: Object) -> Mapping[str, str]:
    running = job_status(live.body).active and not live.terminating
    return {live.uid: f"the running job {live.name}"} if running else {}


def _possible_leftovers(live: Object) -> tuple[Problem, ...]:
    """The operator no longer follows a job that it has failed, so waiting for such a one would never end."""
    status = job_status(live.body)
    if status.outcome is not Outcome.FAILED or status.ray_status != "RUNNING" or live.terminating:
        return ()
    return (warning("the operator has failed it, but Ray may still be running it. Deleting the RayJob ends that"),)


def _memory(run: Run, written: in_place.Written | None = None) -> Json:
    return {"run": run.stored(), "written": written} if written else {"run": run.stored()}


def _kept_keys(context: WorkloadContext) -> Json:
    written = context.record.memory.get("written") if context.record else None
    return {"written": written} if isinstance(written, dict) else {}


def _effect_of_start(context: WorkloadContext, job: Workload, earlier: Run | None) -> WorkloadEffect:
    again = earlier is not None and earlier.phase is not Phase.HELD
    if earlier and earlier.phase is Phase.INTENDED:
        again = not _is_yet_to_be_created(context, earlier, None)
    consequence = Consequence.RUN_AGAIN if again else Consequence.START
    if wants_suspension(job):
        return WorkloadEffect(consequence, "it is created suspended, and runs once `suspend` is removed")
    summary = f"it runs {_place(job)}"
    if earlier and again:
        why = "as `raysync rerun` asked" if _is_asked_again(context, earlier) else "since its spec has changed"
        summary = f"it runs again {_place(job)}, {why}"
    if context.live:
        summary += ". The old RayJob is deleted first"
    return WorkloadEffect(consequence, summary, groups=_pods_made(job))


def _place(job: Workload) -> str:
    if name := selected_cluster(job.manifest):
        return f"on the cluster {name}"
    queue = marks.queue_of(job.manifest)
    return f"on a new cluster once the queue {queue} admits it" if queue else "on a new cluster"


def _pods_made(job: Workload) -> tuple[GroupEffect, ...]:
    groups = job.cluster.groups if job.cluster and not selected_cluster(job.manifest) else ()
    sizes = {group.name: group.replicas * group.template.hosts for group in groups}
    return tuple(GroupEffect(name, wanted=pods, create=pods) for name, pods in sizes.items())


def _pods_deleted(context: WorkloadContext) -> tuple[GroupEffect, ...]:
    names: dict[str, list[str]] = {}
    for pod in (pod for child in context.children.values() for pod in child.pods if not pod.terminating):
        names.setdefault(pod.group, []).append(pod.name)
    return tuple(GroupEffect(group, delete=tuple(pods)) for group, pods in names.items())
