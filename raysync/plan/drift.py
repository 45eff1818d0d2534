"""The fields that a plan puts back because somebody changed them, and who that was. Values are never included."""

from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from raysync.plan.model import Action, ClusterPlan, CompanionPlan, FieldChange, ObjectEffect, WorkloadPlan
from raysync.plan.steps import Step, Verb
from raysync.spec.kueue import marks as kueue
from raysync.spec.model import HEAD, WorkloadKind
from raysync.spec.workload import CLUSTER_FIELD
from raysync.state.kinds import RAYCLUSTER, WORKLOAD_KINDS
from raysync.state.snapshot import Object, ObservedCluster
from raysync.state.writers import writers_of
from raysync.text import group_title


class Restraint(Enum):
    """How sync backs off if the drift keeps coming back."""

    SKIP_STEP = auto()
    # Later steps count on this one.
    HOLD_LANE = auto()
    # Pods that do not last have pauses of their own, and lost ones must still be replaced.
    NONE = auto()


class DriftedField(Struct, frozen=True):
    name: str
    # Its field managers. Kubernetes does not record who removed a field.
    writers: tuple[str, ...]


class Drift(Struct, frozen=True):
    # Such as "the Service ray-head-svc". It is the same each time that the drift comes back.
    subject: str
    fields: tuple[DriftedField, ...]
    # The request that undoes it.
    step: Step
    restraint: Restraint

    @property
    def writers(self) -> list[str]:
        return sorted({writer for each in self.fields for writer in each.writers})


def cluster_drift(plan: ClusterPlan, observed: ObservedCluster, *, was_in_sync: bool) -> list[Drift]:
    """`was_in_sync` says that the cluster has matched this very spec before."""
    is_new_spec = plan.before != plan.after
    found = [] if is_new_spec else list(_edited_pods(plan))
    for effect in plan.objects:
        is_raycluster = effect.kind == RAYCLUSTER.name
        # Only the RayCluster's changes are known to be none of Git's.
        if effect.action is not Action.UPDATE or (is_new_spec and not is_raycluster):
            continue
        step = next((each for each in plan.steps if (each.kind.name, each.key) == (effect.kind, effect.key)), None)
        if step and (live := observed.find(step.kind, step.key.name)):
            is_alone = not is_raycluster and sum(each.key == step.key for each in plan.steps) == 1
            restraint = Restraint.SKIP_STEP if is_alone else Restraint.HOLD_LANE
            found += _object_drift(effect, live, step, restraint, was_in_sync)
    return found


def companion_drift(plan: CompanionPlan, live: Object | None, *, was_in_sync: bool) -> list[Drift]:
    if not live or not plan.steps or plan.effect.action is not Action.UPDATE:
        return []
    return _object_drift(plan.effect, live, plan.steps[0], Restraint.SKIP_STEP, was_in_sync)


def workload_drift(plan: WorkloadPlan, live: Object | None, *, was_in_sync: bool) -> list[Drift]:
    step = next((each for each in plan.steps if each.kind == WORKLOAD_KINDS[plan.kind]), None)
    if not step or plan.before != plan.after or plan.action is Action.ADOPT:
        return []
    # A write of the record may count on the object's.
    restraint = Restraint.SKIP_STEP if len(plan.steps) == 1 else Restraint.HOLD_LANE
    # A job that is created is a new run, and never one that is put back.
    if step.verb is Verb.CREATE and plan.kind is WorkloadKind.SERVICE and was_in_sync:
        return [Drift(f"the {plan.kind} {plan.key.name}", (DriftedField("the whole object", ()),), step, restraint)]
    if not live or step.verb is not Verb.PATCH:
        return []
    # A job's `suspend` is how raysync starts it.
    changes = tuple(each for each in plan.drift if (plan.kind, each.path) != (WorkloadKind.JOB, "suspend"))
    effect = ObjectEffect(Action.UPDATE, plan.kind, plan.key, changes)
    return _object_drift(effect, live, step, restraint, was_in_sync, f"spec.{CLUSTER_FIELD[plan.kind]}")


def _object_drift(
    effect: ObjectEffect, live: Object, step: Step, restraint: Restraint, was_in_sync: bool, groups_at: str = "spec"
) -> list[Drift]:
    fields = []
    for change in effect.changes:
        writers = writers_of(live.writers, _full_paths(change, groups_at))
        # What a requeue or an eviction leaves to tidy up is no fight, and must not wait.
        if writers == (kueue.FIELD_MANAGER,):
            continue
        # A value that only raysync has written is a change under way, and so is a field that has never been there.
        if writers or (was_in_sync and change.before is None):
            name = f"{change.path} of {group_title(change.group)}" if change.group else change.path
            fields.append(DriftedField(name, writers))
    return [Drift(f"the {effect.kind} {effect.key.name}", tuple(fields), step, restraint)] if fields else []


def _full_paths(change: FieldChange, groups_at: str) -> list[str]:
    """A plan leaves off the start of a path, so this gives each that it can stand for."""
    if change.group == HEAD:
        return [f"{groups_at}.headGroupSpec.{start}{change.path}" for start in ("", "template.spec.")]
    if change.group:
        return [f"{groups_at}.workerGroupSpecs"]
    return [start + change.path for start in ("", "spec.", "metadata.")]


def _edited_pods(plan: ClusterPlan) -> Iterator[Drift]:
    edited = {pod.group: (pod, step) for step in plan.steps for pod in step.ends if pod.edited_images and pod.alive}
    for group, (pod, step) in edited.items():
        fields = tuple(DriftedField(f"containers[{name}].image", pod.image_editors) for name, _ in pod.edited_images)
        yield Drift(f"a pod of {group_title(group)}", fields, step, Restraint.NONE)
