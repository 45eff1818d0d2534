"""What the operator will do once an edit is written."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from raysync.drivers.rayservice.capacity import ending_pods, new_pods, second_cluster
from raysync.drivers.rayservice.serve import deployment_effects, means_the_same
from raysync.plan.model import Consequence, GroupEffect, WorkloadEffect
from raysync.plan.workload.context import WorkloadContext
from raysync.plan.workload.service.serve_config import settings_of
from raysync.plan.workload.service.shape import Fit, fit, groups_in
from raysync.plan.workload.service.unheeded import READ_AT_START
from raysync.plan.workload.service.view import CLUSTER, Child, ServiceView, Strategy, strategy_of
from raysync.problems import Problem, warning
from raysync.spec.model import Cluster, Workload
from raysync.text import count, group_title, some

_DELETION_DELAY = 60
_HEAD_EXCLUDED = "excludeHeadPodFromServeSvc"


class Prediction(NamedTuple):
    effect: WorkloadEffect | None
    warnings: tuple[Problem, ...] = ()


def start(service: Workload, summary: str = "the operator starts a cluster for it") -> WorkloadEffect | None:
    if service.manifest["spec"].get("suspend") or not service.cluster:
        return None
    return WorkloadEffect(Consequence.START, summary, groups=new_pods(service.cluster.groups))


def stop(view: ServiceView) -> WorkloadEffect:
    summary = "the operator deletes its clusters and Services, and it answers no more requests"
    return WorkloadEffect(Consequence.STOP, summary, groups=ending_pods(view))


def predict(context: WorkloadContext, view: ServiceView, goal: Workload, *, leaves_undone: bool) -> Prediction:
    """`leaves_undone` says that the edit adds to what is not live."""
    spec, was_suspended = goal.manifest["spec"], view.live.spec.get("suspend")
    if spec.get("suspend"):
        return Prediction(None if was_suspended else stop(view))
    if was_suspended or not goal.cluster:
        return Prediction(start(goal))
    if not (cluster := view.newest):
        # The operator has yet to make the cluster, and will make it from this spec.
        return _upgrade(context, view, goal, goal.cluster) if view.active else Prediction(start(goal))
    found = fit(spec[CLUSTER], cluster.origin)
    if found is Fit.DIFFERENT and view.makes_new_clusters(spec):
        if not view.live.active:
            summary = f"the operator gives up the cluster {cluster.name}, which has not served, and starts another"
            return Prediction(start(goal, summary), _stuck_on(view))
        if _rolls_back(view, goal):
            summary = f"the upgrade is rolled back, and the traffic returns in steps to {view.live.active.name}"
            return Prediction(WorkloadEffect(Consequence.IN_PLACE, summary), _stuck_on(view))
        return _upgrade(context, view, goal, goal.cluster)
    groups = _regrouped(cluster, goal.cluster) if found is Fit.ADDS_GROUPS else ()
    if effect := _in_place(view, goal, cluster, groups):
        return Prediction(effect)
    if leaves_undone:
        return Prediction(WorkloadEffect(Consequence.IGNORED, "the operator accepts the edit, and nothing comes of it"))
    return Prediction(None)


def headless_cluster(view: ServiceView) -> Problem | None:
    if not view.pending or view.pending.head:
        return None
    name = view.pending.name
    return warning(
        f"the operator acts on no edit while the cluster {name} has no head pod",
        f"Delete the RayCluster {name}, which has no traffic. The operator makes it again from the new spec.",
    )


def _stuck_on(view: ServiceView) -> tuple[Problem, ...]:
    stuck = headless_cluster(view)
    return (stuck,) if stuck else ()


def _rolls_back(view: ServiceView, goal: Workload) -> bool:
    spec = goal.manifest["spec"]
    if strategy_of(spec) is not Strategy.INCREMENTAL or not view.pending or not view.active:
        return False
    return fit(spec[CLUSTER], view.active.origin) is Fit.SAME


def _upgrade(context: WorkloadContext, view: ServiceView, goal: Workload, cluster: Cluster) -> Prediction:
    spec = goal.manifest["spec"]
    moves = "in steps" if strategy_of(spec) is Strategy.INCREMENTAL else "once its applications run"
    delay = spec.get("rayClusterDeletionDelaySeconds", _DELETION_DELAY)
    summary = f"a second cluster starts, and gets the traffic {moves}; the old one is deleted {delay} s later"
    if view.pending:
        summary = f"the upgrade to {view.pending.name} is given up; {summary}"
    second = second_cluster(context, view, goal, cluster)
    effect = WorkloadEffect(Consequence.SECOND_CLUSTER, summary, groups=second.groups, peak=second.peak)
    return Prediction(effect, (*second.warnings, *_stuck_on(view)))


def _in_place(
    view: ServiceView, goal: Workload, cluster: Child, groups: Sequence[GroupEffect]
) -> WorkloadEffect | None:
    old, newest = view.workload, view.live.pending or view.live.active
    running = newest.applications.values() if newest else ()
    reported = {each.name: [deployment.name for deployment in each.deployments] for each in running}
    deployments = () if means_the_same(old, goal) else tuple(deployment_effects(old, goal, reported))
    parts = []
    if applications := {each.application for each in deployments}:
        restarts = any(each.restarts_replicas for each in deployments)
        parts.append(
            f"Serve updates {count(len(applications), 'application')}, "
            f"and restarts {'replicas' if restarts else 'no replica'}"
        )
    before, after = settings_of(old), settings_of(goal)
    if settings := sorted(key for key in {*before, *after} - {*READ_AT_START} if before.get(key) != after.get(key)):
        parts.append(f"Serve takes the new {some(settings)}")
    if added := [group_title(each.name) for each in groups if each.name not in groups_in(cluster.spec)]:
        parts.append(f"the operator adds {some(added)}")
    if old.manifest["spec"].get(_HEAD_EXCLUDED) != (excluded := goal.manifest["spec"].get(_HEAD_EXCLUDED)):
        parts.append(f"the head {'stops' if excluded else 'starts'} taking requests")
    if not parts:
        return None
    summary = "; ".join(parts)
    if view.live.is_upgrading:
        summary = f"in the cluster {cluster.name}, which has yet to get the traffic: {summary}"
    return WorkloadEffect(Consequence.IN_PLACE, summary, deployments, tuple(groups))


def _regrouped(child: Child, cluster: Cluster) -> tuple[GroupEffect, ...]:
    """To add a group, the operator writes the cluster's whole spec again, and so every group's counts."""
    present, known = Counter(pod.group for pod in child.pods), groups_in(child.spec)
    effects = []
    for group in cluster.workers:
        size, have = group.replicas * group.template.hosts, present[group.name]
        notes: tuple[str, ...] = ()
        if size < have and cluster.autoscaling:
            notes = (f"its replicas go back to {group.replicas}, as in Git, until the autoscaler corrects that",)
        elif size < have:
            notes = (f"the operator deletes {count(have - size, 'pod')} of its own choice, without draining",)
        if size != have or group.name not in known:
            effects.append(GroupEffect(group.name, size, kept=min(size, have), create=max(0, size - have), notes=notes))
    return tuple(effects)
