"""The steps that write a workload's record and its object.

An existing object gets a merge patch that holds only for the version that was read. A server-side apply would keep
the fields that Git drops once the operator has rewritten the object, as it does to add a finalizer.
"""

from raysync.document import Json
from raysync.merge_patch import merge_patch, patched
from raysync.plan.record import record_step
from raysync.plan.steps import Stage, Step, Verb, create
from raysync.plan.workload.context import Decision, WorkloadContext
from raysync.plan.workload.others import as_kueue_reads
from raysync.spec.groups import with_groups
from raysync.spec.kueue import marks as kueue
from raysync.spec.model import Key, Workload, WorkloadKind
from raysync.spec.workload import CLUSTER_FIELD, canonical_workload
from raysync.state import labels
from raysync.state.kinds import WORKLOAD_KINDS, WORKLOAD_RECORD
from raysync.state.others_fields import own_entries_note
from raysync.state.rayjob import run_in
from raysync.state.snapshot import Object
from raysync.state.workload_record import WorkloadRecord, workload_record_name, workload_secret_from
from raysync.values import replace

_SECTIONS = ("labels", "annotations")


def write_record(old: WorkloadRecord | None, new: WorkloadRecord) -> list[Step]:
    return [] if old == new else [record_step(WORKLOAD_RECORD, workload_secret_from(new), old, new)]


def forget(record: WorkloadRecord) -> Step:
    key = Key(record.owner.state_namespace, workload_record_name(record.kind, record.key))
    return Step(Verb.DELETE, WORKLOAD_RECORD, key, Stage.FORGET, uid=record.uid)


def object_step(context: WorkloadContext, wanted: Workload, decision: Decision) -> Step | None:
    """None if the object is already as decided, and has raysync's marks."""
    kind, live = WORKLOAD_KINDS[context.kind], context.live
    if not live:
        if not decision.write:
            return None
        step = create(kind, patched(decision.write, {"metadata": _marks(context, wanted)}), Stage.HEAD)
        return replace(step, if_not_taken=_note_not_created(context, decision.once)) if decision.once else step
    if live.terminating:
        return None
    if decision.delete:
        return delete_step(context, live, decision)
    patch = _towards(live, decision.write) if decision.write else decision.patch or {}
    metadata = dict(patch.get("metadata", {}))
    for section, wanted_marks in _marks(context, wanted).items():
        present = live.body["metadata"].get(section) or {}
        missing = {key: value for key, value in wanted_marks.items() if present.get(key) != value}
        if entries := metadata.get(section, {}) | missing:
            metadata[section] = entries
    if not patch and not metadata:
        return None
    lock = {"uid": live.uid, "resourceVersion": str(live.version)}
    return Step(Verb.PATCH, kind, context.key, Stage.HEAD, {**patch, "metadata": metadata | lock})


def with_start_params(manifest: Json) -> Json:
    """The canonical form drops an empty `rayStartParams`. Older CRDs require one, and so does Kueue's webhook."""
    field = CLUSTER_FIELD[WorkloadKind(manifest["kind"])]
    if field not in manifest["spec"]:
        return manifest
    nested = with_groups({"spec": manifest["spec"][field]}, lambda _name, group: {"rayStartParams": {}, **group})
    return {**manifest, "spec": {**manifest["spec"], field: nested["spec"]}}


def _note_not_created(context: WorkloadContext, name: str) -> Step:
    """It needs no precondition, since no other create ever has that name."""
    # If this round's record was not written either, the run in the record is still an earlier one.
    run = run_in(context.record.memory) if context.record else None
    names = f"{run.id} {name}" if run and context.record and run.id in context.record.not_created else name
    key = Key(context.options.owner.state_namespace, workload_record_name(context.kind, context.key))
    return Step(
        Verb.PATCH, WORKLOAD_RECORD, key, Stage.TIDY, {"metadata": {"annotations": {labels.NOT_CREATED: names}}}
    )


def delete_step(context: WorkloadContext, live: Object, decision: Decision) -> Step:
    # Nobody has agreed to end work that starts after the read, so then the delete must fail.
    version = 0 if decision.ends else live.version
    return Step(Verb.DELETE, WORKLOAD_KINDS[context.kind], context.key, Stage.HEAD, uid=live.uid, version=version)


def _towards(live: Object, manifest: Json) -> Json:
    metadata = {}
    for section in _SECTIONS:
        present, given = (each["metadata"].get(section) or {} for each in (live.body, manifest))
        if changed := {key: value for key, value in given.items() if present.get(key) != value}:
            metadata[section] = changed
    patch: Json = {"metadata": metadata} if metadata else {}
    if canonical_workload(live.body, "")["spec"] != canonical_workload(manifest, "")["spec"]:
        patch["spec"] = merge_patch(live.body["spec"], manifest["spec"])
    return patch


def _marks(context: WorkloadContext, wanted: Workload) -> Json:
    """None of these is in the spec, by whose hash alone the operator decides on a second cluster."""
    annotations = {labels.COMPANION: labels.AS_WORKLOAD}
    if context.kind is WorkloadKind.SERVICE and kueue.queue_of(wanted.manifest):
        annotations |= own_entries_note(as_kueue_reads(wanted.manifest))
    return {"labels": context.options.owner.labels, "annotations": annotations}
