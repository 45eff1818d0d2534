"""The rules for a RayService: what to write, what will come of it, and when the change is complete."""

from functools import partial

from raysync.drivers.rayservice.goal import Goal, with_required_fields
from raysync.drivers.rayservice.prediction import predict, start, stop
from raysync.drivers.rayservice.progress import acknowledged, progress_of
from raysync.drivers.rayservice.serve import serve_changes
from raysync.plan.model import Consequence, FieldChange
from raysync.plan.workload.context import Decision, WorkloadContext
from raysync.plan.workload.diff import workload_changes
from raysync.plan.workload.service.made_once import dropped_fields, read_service
from raysync.plan.workload.service.not_live import not_live, pods_placed_otherwise
from raysync.plan.workload.service.shape import Fit, fit
from raysync.plan.workload.service.unheeded import leftovers_after
from raysync.plan.workload.service.view import CLUSTER, ServiceView
from raysync.problems import Problem
from raysync.spec.model import Workload
from raysync.spec.workload import SERVE_CONFIG
from raysync.state.rayservice_memory import ServiceMemory
from raysync.values import replace

_UNSEEN = Problem("the operator has yet to act on it")
_GOING = Problem("the old RayService has yet to be deleted")


class ServiceRules:
    def changes(self, old: Workload, new: Workload) -> list[FieldChange]:
        return workload_changes(old, new, CLUSTER, [SERVE_CONFIG]) + serve_changes(old, new)

    def towards(self, context: WorkloadContext, wanted: Workload) -> Decision:
        if not (view := _view_of(context)):
            body = {**wanted.manifest, "spec": with_required_fields(wanted.manifest["spec"])}
            return Decision(write=body, effect=start(wanted), awaited=_UNSEEN)
        if view.live.resource.terminating:
            return Decision(effect=start(wanted), pending=_GOING)
        goal = Goal(context, view, wanted)
        if view.live.timeout and goal.patch():
            summary = "the operator has given it up and reads no edit, so it is deleted and made again"
            return Decision(delete=True, effect=start(wanted, summary), pending=_GOING)
        return _edit(context, view, goal) if goal.patch() else _follow(context, view)

    def removal(self, context: WorkloadContext) -> Decision:
        if not (view := _view_of(context)) or view.live.resource.terminating:
            return Decision()
        effect = None if view.live.is_suspended else stop(view)
        return Decision(view.memory.stored(), delete=True, effect=effect, ends=_requests(view))


def _view_of(context: WorkloadContext) -> ServiceView | None:
    if not context.live:
        return None
    return ServiceView.of(context.live, context.children, context.record.memory if context.record else {})


def _edit(context: WorkloadContext, view: ServiceView, goal: Goal) -> Decision:
    find = partial(read_service, context.lookups, context.key.namespace)
    undone = not_live(view, find, goal.workload)
    leaves_undone = not set(undone) <= set(not_live(view, find)) or _is_shelved(view, goal)
    effect, warnings = predict(context, view, goal.workload, leaves_undone=leaves_undone)
    consequence = effect.consequence if effect else None
    memory = _memory_for(view, goal)
    if consequence in (Consequence.START, Consequence.IN_PLACE, Consequence.SECOND_CLUSTER):
        memory = replace(memory, edited_at=context.lookups.now(), acknowledged_at=None)
    return Decision(
        memory.stored(),
        patch=goal.patch(),
        effect=effect,
        ends=_requests(view) if consequence is Consequence.STOP else {},
        warnings=warnings,
        not_live=tuple(undone),
        awaited=_UNSEEN,
    )


def _follow(context: WorkloadContext, view: ServiceView) -> Decision:
    view = replace(view, memory=acknowledged(view, context.lookups.now()))
    progress = progress_of(context, view)
    notes = []
    if view.live.active and view.live.pending:
        notes.append(f"an upgrade from {view.live.active.name} to {view.live.pending.name} is under way")
    return Decision(
        view.memory.stored(),
        notes=tuple(notes),
        not_live=tuple(not_live(view, partial(read_service, context.lookups, context.key.namespace))),
        awaited=progress.awaited,
        failure=progress.failure,
        recheck_seconds=progress.recheck_seconds,
    )


def _is_shelved(view: ServiceView, goal: Goal) -> bool:
    """It edits a rayClusterConfig that no cluster will be made from."""
    config = goal.workload.manifest["spec"][CLUSTER]
    if config == view.workload.manifest["spec"].get(CLUSTER) or not view.newest:
        return False
    return fit(config, view.newest.origin) is Fit.DIFFERENT


def _memory_for(view: ServiceView, goal: Goal) -> ServiceMemory:
    """Once the edit is written, the RayService no longer shows what its clusters and Services were made from."""
    clusters = [each for each in (view.active, view.pending) if each]
    config, newest = goal.workload.manifest["spec"][CLUSTER], view.newest
    outdated = {pod.uid for each in clusters for pod in each.pods} & set(view.memory.outdated_pods)
    if newest and fit(config, newest.origin) is Fit.ADDS_GROUPS:
        outdated |= set(pods_placed_otherwise(config, newest))
    return replace(
        view.memory,
        origins={each.hash: each.origin for each in clusters},
        outdated_pods=tuple(sorted(outdated)),
        dropped_fields=dropped_fields(view, goal.workload),
        leftovers=leftovers_after(view, goal.workload, newest) if newest else None,
        dropped_keys=goal.dropped_keys,
    )


def _requests(view: ServiceView) -> dict[str, str]:
    if not view.live.is_serving:
        return {}
    return {view.live.resource.uid: f"the requests that {view.live.resource.name} serves"}
