"""Asks a kind's rules what to do, with other controllers' fields set aside, and adds what Kueue makes of the answer."""

from dataclasses import replace

from raysync.document import Json
from raysync.plan.model import Consequence, WorkloadEffect
from raysync.plan.steps import Stage, Step, Verb
from raysync.plan.workload.context import Decision, Rules, WorkloadContext
from raysync.plan.workload.others import SharedService, job_without_ignored_fields
from raysync.plan.workload.writing import spec_patch
from raysync.problems import Problem, warning
from raysync.spec.annotations import IGNORE_FIELDS
from raysync.spec.ignored_fields import ignored_paths, with_values_of
from raysync.spec.kueue import marks
from raysync.spec.kueue.edits import Upheaval, Way, objections_to
from raysync.spec.model import Workload, WorkloadKind
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state.kinds import RAYSERVICE
from raysync.state.snapshot import Object


def decide(context: WorkloadContext, rules: Rules, wanted: Workload) -> Decision:
    live = context.live
    if not live:
        decision = rules.towards(context, wanted)
    elif context.kind is WorkloadKind.JOB:
        decision = rules.towards(replace(context, live=job_without_ignored_fields(live, wanted)), wanted)
    else:
        decision = _for_live_service(context, rules, wanted, live)
    return replace(decision, warnings=(*decision.warnings, *_kueues_objections(context, wanted)))


def _for_live_service(context: WorkloadContext, rules: Rules, wanted: Workload, live: Object) -> Decision:
    """The operator compares specs as they are stored, so the rules are given them with the others' parts in place."""
    if live.terminating:
        memory = context.record.memory if context.record else {}
        return Decision(memory, pending=being_deleted(context, live))
    shared = SharedService(live, (context.recorded or wanted).manifest)
    if upheaval := shared.upheaval(wanted.manifest):
        return _upheaved(context, shared, wanted, upheaval)

    stored = _read(wanted, _as_admitted(context, live, shared.keeping_theirs(wanted.manifest)))
    recorded = context.recorded
    if recorded:
        recorded = stored if recorded is wanted else _read(recorded, shared.keeping_theirs(recorded.manifest))
    decision = rules.towards(replace(context, recorded=recorded), stored)
    if decision.write:
        decision = replace(decision, write=shared.keeping_theirs(decision.write))
    return replace(decision, warnings=(*decision.warnings, *_unapplied_edits(context, wanted)))


def being_deleted(context: WorkloadContext, live: Object) -> Problem:
    finalizers = ", ".join(live.body["metadata"].get("finalizers", ()))
    cause = f"it is being deleted, and the finalizer {finalizers} holds the {context.kind}"
    return Problem(cause, "If this lasts, look at the controller that owns the finalizer.")


def _read(original: Workload, manifest: Json) -> Workload:
    if manifest == original.manifest:
        return original
    return workload_from(canonical_workload(manifest, original.key.namespace), original.document)


def _as_admitted(context: WorkloadContext, live: Object, manifest: Json) -> Json:
    """What a mutating webhook adds is told from an edit by asking the server to do it again."""
    if not (patch := spec_patch(live, manifest)):
        return manifest
    trial = Step(Verb.PATCH, RAYSERVICE, context.key, Stage.HEAD, {"metadata": {"uid": live.uid}, "spec": patch})
    admitted = context.lookups.admitted(trial)
    return {**manifest, "spec": admitted["spec"]} if admitted else manifest


def _upheaved(context: WorkloadContext, shared: SharedService, wanted: Workload, upheaval: Upheaval) -> Decision:
    live = shared.live
    is_running = any(pod.alive for child in context.children.values() for pod in child.pods)
    decision = Decision(
        effect=WorkloadEffect(Consequence.STOP, upheaval.reason),
        ends={live.uid: f"all that the RayService {live.name} serves"} if is_running else {},
        awaited=Problem("it has yet to be admitted again"),
    )
    if upheaval.way is Way.RECREATE:
        return replace(decision, delete=True, pending=Problem("the old RayService is being deleted"))
    return replace(decision, write=shared.keeping_theirs(wanted.manifest, requeue=True))


def _unapplied_edits(context: WorkloadContext, wanted: Workload) -> list[Problem]:
    if not (recorded := context.recorded):
        return []
    paths = ignored_paths(wanted.manifest).items()
    edited = [
        text for text, path in paths if with_values_of(wanted.manifest, recorded.manifest, [path]) != wanted.manifest
    ]
    cause = f"the source's new value of {{}} is not applied, as {IGNORE_FIELDS} lists that field"
    return [warning(cause.format(text), "Take it off the list to have it written.") for text in edited]


def _kueues_objections(context: WorkloadContext, wanted: Workload) -> list[Problem]:
    if not wanted.cluster or not marks.queue_of(wanted.manifest) or context.recorded is wanted:
        return []
    remedy = f"Change that, or remove the label {marks.QUEUE}."
    return [warning(f"Kueue refuses {each}", remedy) for each in objections_to(wanted.cluster.manifest)]
