"""Adds to the plan each field that the write of a RayCluster changes, and that neither Git's diff nor drift shows.

Such are labels that were edited by hand, escaped start parameters, and what is derived for a gang. Counts are left out:
the plan shows them as pods.
"""

from collections.abc import Iterable

from raysync.document import Json
from raysync.drivers.kuberay.parts import REST, parts_of
from raysync.merge_patch import merge_patch, patched
from raysync.plan.context import ClusterContext
from raysync.plan.diff import cluster_changes, field_changes
from raysync.plan.driver import DriverPlan
from raysync.plan.model import Action, FieldChange, ObjectEffect
from raysync.plan.steps import Step, Verb
from raysync.spec import canonical
from raysync.spec.model import Cluster
from raysync.state.kinds import RAYCLUSTER
from raysync.values import replace


def show_written_fields(context: ClusterContext, cluster: Cluster, driver_plan: DriverPlan) -> None:
    step = next((each for each in driver_plan.steps if each.kind == RAYCLUSTER), None)
    if not step or not (raycluster := context.raycluster):
        return
    live = raycluster.others.stored if raycluster.others else raycluster.resource.body
    patch = _as_patch(live["spec"], step)
    before, after = _parts(live), _parts(patched(live, patch))
    if _is_as_in_git(context, cluster, before, after):
        return
    effect = next((each for each in driver_plan.objects if each.kind == RAYCLUSTER.name), None)
    shown = [
        *(cluster_changes(context.recorded, cluster) if context.recorded else ()),
        *(effect.changes if effect else ()),
    ]
    changes = _beyond(shown, _changes(before, after))
    if any(each.group for each in changes):
        changes = _surviving_admission(context, replace(step, verb=Verb.PATCH, body=patch), before, changes)
    if not changes:
        return
    if effect:
        driver_plan.objects[driver_plan.objects.index(effect)] = replace(effect, changes=(*effect.changes, *changes))
    else:
        driver_plan.objects.append(ObjectEffect(Action.UPDATE, RAYCLUSTER.name, cluster.key, tuple(changes)))


def _is_as_in_git(context: ClusterContext, cluster: Cluster, before: dict[str, Json], after: dict[str, Json]) -> bool:
    """Whether each part stays, or goes from what is recorded to what Git says. That spares most plans a second diff."""
    if before.keys() != after.keys() or not context.recorded:
        return False
    recorded, wanted = _parts(context.recorded.manifest), _parts(cluster.manifest)
    changing = (name for name in before if before[name] != after[name])
    return all((before[name], after[name]) == (recorded.get(name), wanted.get(name)) for name in changing)


def _parts(body: Json) -> dict[str, Json]:
    manifest = canonical(body, "")
    parts = parts_of(manifest)
    return parts | {REST: {"metadata": manifest["metadata"], **parts[REST]}}


def _changes(before: dict[str, Json], after: dict[str, Json]) -> list[FieldChange]:
    changes = []
    for name in before | after:
        if name in before and name in after:
            changes += field_changes(before[name], after[name], name)
        else:
            changes.append(
                FieldChange(name, "groupName", *(name if name in side else None for side in (before, after)))
            )
    return changes


def _beyond(shown: Iterable[FieldChange], changes: Iterable[FieldChange]) -> list[FieldChange]:
    outcomes = {(each.group, each.path, each.after) for each in shown}
    return [each for each in changes if (each.group, each.path, each.after) not in outcomes]


def _surviving_admission(
    context: ClusterContext, step: Step, before: dict[str, Json], changes: list[FieldChange]
) -> list[FieldChange]:
    """What a mutating webhook did to the live object, it does again."""
    if not (admitted := context.lookups.admitted(step)):
        return changes
    changing = {(each.group, each.path) for each in _changes(before, _parts(admitted))}
    return [each for each in changes if (each.group, each.path) in changing]


def _as_patch(live_spec: Json, step: Step) -> Json:
    assert step.body
    if step.verb is Verb.PATCH:
        return step.body
    return {"metadata": step.body["metadata"], "spec": merge_patch(live_spec, step.body["spec"])}
