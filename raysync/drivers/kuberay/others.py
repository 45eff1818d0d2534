"""Sets aside what Kueue and other controllers own of a RayCluster before it is planned, and puts it into each write."""

from raysync.document import Json
from raysync.merge_patch import merge_patch, patched
from raysync.plan.context import ClusterContext
from raysync.plan.model import Suspension
from raysync.plan.steps import Step, Verb
from raysync.problems import Problem, warning
from raysync.render.raycluster import for_operator
from raysync.spec import canonical, cluster_from
from raysync.spec.annotations import IGNORE_FIELDS, YUNIKORN_POLICY
from raysync.spec.groups import groups_by_name
from raysync.spec.ignored_fields import SUSPEND, Path, ignored_paths, with_values_of
from raysync.spec.kueue import marks
from raysync.spec.kueue.additions import Entry, added_to, entry_names
from raysync.spec.kueue.edits import Standing, standing_of
from raysync.spec.model import Cluster
from raysync.state.others_fields import OthersFields, noted_own_entries, own_entries, own_entries_note
from raysync.state.raycluster import LiveRayCluster
from raysync.state.snapshot import Object
from raysync.values import replace

_MANAGED_BY: Path = ("spec", "managedBy")
_SECTIONS = ("labels", "annotations")


def set_aside(context: ClusterContext) -> ClusterContext:
    """Fills in the RayCluster. In it, in Git's spec and in the record's, other controllers' fields all agree."""
    live, wanted, recorded = context.observed.raycluster, context.wanted, context.recorded
    context = replace(context, raycluster=LiveRayCluster(live) if live else None)
    if not (newest := wanted or recorded):
        return context
    ignored = ignored_paths(newest.manifest)
    is_queued = bool(marks.queue_of(newest.manifest) or (live and marks.queue_of(live.body)))
    if not ignored and not is_queued:
        return context

    if is_queued or SUSPEND in ignored.values():
        wanted, recorded = (each and _taking(each, {}, [SUSPEND]) for each in (wanted, recorded))
    unapplied: list[str] = []
    if live and wanted and recorded:
        unapplied = [text for text, path in ignored.items() if _taking(wanted, recorded.manifest, [path]) is not wanted]
        wanted = _taking(wanted, recorded.manifest, [ignored[text] for text in unapplied])
        recorded = wanted if wanted.manifest == recorded.manifest else recorded
    context = replace(context, wanted=wanted, recorded=recorded)
    if not live:
        return context

    ours = (recorded or wanted or newest).manifest
    others = OthersFields(live.body, for_operator(ours), tuple(ignored.values()), tuple(unapplied))
    if is_queued:
        others = _with_kueues(others, context, live)
    return replace(context, raycluster=LiveRayCluster(replace(live, body=others.hidden_in(live.body)), others))


def suspension(context: ClusterContext) -> Suspension | None:
    others = context.raycluster and context.raycluster.others
    if not others or SUSPEND not in others.paths or not others.stored["spec"].get("suspend"):
        return None
    return Suspension(marks.queue_of(others.stored))


def scaled_by_others(context: ClusterContext, cluster: Cluster, group: str) -> bool:
    others = context.raycluster and context.raycluster.others
    return cluster.autoscaling or bool(others and others.scales(group))


def unapplied_edits(context: ClusterContext) -> list[Problem]:
    others = context.raycluster and context.raycluster.others
    cause = f"the source's new value of {{}} is not applied, as {IGNORE_FIELDS} lists that field"
    remedy = "Take it off the list to have it written."
    return [warning(cause.format(text), remedy) for text in others.unapplied] if others else []


def keeping_others(context: ClusterContext, step: Step, *, requeue: bool = False) -> Step:
    """`step` was planned from the RayCluster without their parts. The step that is returned writes the real one."""
    raycluster, body = context.raycluster, step.body
    assert body
    if not raycluster:
        note = {"metadata": {"annotations": own_entries_note(body)}}
        return replace(step, body=patched(body, note)) if marks.queue_of(body) else step
    if not (others := raycluster.others):
        return step
    planned = patched(raycluster.resource.body, body)
    if step.verb is Verb.APPLY:
        planned["spec"] = body["spec"]
    if others.standing:
        planned = patched(planned, {"metadata": {"annotations": own_entries_note(planned)}})
    stored, restored = others.stored, others.restored_to(planned, requeue=requeue)
    # A server-side apply could neither leave their fields to them nor take an admission away.
    metadata = {key: body["metadata"][key] for key in ("uid", "resourceVersion") if key in body["metadata"]}
    for section in _SECTIONS:
        metadata[section] = merge_patch(*(each["metadata"].get(section) or {} for each in (stored, restored)))
    patch: Json = {"metadata": metadata}
    if "spec" in body:
        patch["spec"] = merge_patch(stored["spec"], restored["spec"])
    return replace(step, verb=Verb.PATCH, body=patch)


def _taking(cluster: Cluster, source: Json, paths: list[Path]) -> Cluster:
    manifest = with_values_of(cluster.manifest, source, paths)
    if manifest == cluster.manifest:
        return cluster
    return cluster_from(canonical(manifest, cluster.key.namespace), cluster.document)


def _with_kueues(others: OthersFields, context: ClusterContext, live: Object) -> OthersFields:
    paths = (*others.paths, SUSPEND)
    if live.body["spec"].get("managedBy") == marks.MULTIKUEUE:
        paths += (_MANAGED_BY,)
    standing = standing_of(live.body, [editor.manager for editor in live.editors])
    # Until Kueue has touched it, whatever was added is somebody's edit.
    added = {} if standing is Standing.UNCLAIMED else _added(context, live, others.ours)
    return replace(others, paths=paths, standing=standing, added=added)


def _added(context: ClusterContext, live: Object, ours: Json) -> dict[str, list[Entry]]:
    # Without a record, the note may be from before a release and any number of edits.
    noted = noted_own_entries(live.annotations) if context.record else None
    own = noted or _recorded_entries(context, ours)
    # raysync may have added this one for a gang.
    derived = f"annotations:{YUNIKORN_POLICY}"
    return {
        name: added_to(group.get("template") or {}, [*own.get(name, ()), derived])
        for name, group in groups_by_name(live.body).items()
    }


def _recorded_entries(context: ClusterContext, ours: Json) -> dict[str, list[str]]:
    """For a RayCluster that raysync has not written under a queue label. It may have the last ready templates."""
    own = own_entries(ours)
    for name in own:
        if earlier := context.record and context.record.retained_template(name):
            own[name] += entry_names(earlier.body["template"])
    return own
