"""Asks a kind's rules what to do, with other controllers' fields set aside, and adds what Kueue makes of the answer."""

from raysync.document import Json
from raysync.plan.model import Consequence, WorkloadEffect
from raysync.plan.workload.context import Decision, Rules, WorkloadContext
from raysync.plan.workload.others import SharedService, job_without_ignored_fields
from raysync.problems import Problem, warning
from raysync.spec.annotations import IGNORE_FIELDS
from raysync.spec.ignored_fields import ignored_paths, with_values_of
from raysync.spec.kueue import marks
from raysync.spec.kueue.edits import Upheaval, Way, objections_to
from raysync.spec.model import Workload, WorkloadKind
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state.snapshot import Object
from raysync.values import replace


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
    shared = SharedService(live, (context.recorded or wanted).manifest)
    upheaval = shared.upheaval(wanted.manifest)
    if upheaval and upheaval.way is Way.RECREATE:
        removal = Decision(delete=True, pending=Problem("the old RayService has yet to be deleted"))
        return _upheaved(context, live, removal, upheaval)

    stored = _read(wanted, shared.keeping_theirs(wanted.manifest, requeue=upheaval is not None))
    recorded = context.recorded and _read(context.recorded, shared.keeping_theirs(context.recorded.manifest))
    decision = rules.towards(replace(context, recorded=recorded), stored)
    decision = replace(decision, warnings=(*decision.warnings, *_unapplied_edits(context, wanted)))
    return _upheaved(context, live, decision, upheaval) if upheaval else decision


def _read(original: Workload, manifest: Json) -> Workload:
    if manifest == original.manifest:
        return original
    return workload_from(canonical_workload(manifest, original.key.namespace), original.document)


def _upheaved(context: WorkloadContext, live: Object, decision: Decision, upheaval: Upheaval) -> Decision:
    is_running = any(pod.alive for child in context.children.values() for pod in child.pods)
    ends = {live.uid: f"all that the RayService {live.name} serves"} if is_running else decision.ends
    return replace(decision, effect=WorkloadEffect(Consequence.STOP, upheaval.reason), ends=ends)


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
