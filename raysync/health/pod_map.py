"""A cluster as a map of pods, with the work on each and what a roll waits for."""

from collections.abc import Collection, Sequence
from datetime import datetime

from raysync.health.findings import trouble_code
from raysync.health.fleet import ClusterMap, GroupMap, PodMark, PodView, Roll, Stakes
from raysync.health.model import GroupHealth, Health, Leaving, safe_line
from raysync.health.sizes import group_size
from raysync.plan.context import ClusterContext
from raysync.plan.model import APPROVABLE, Reason
from raysync.plan.work import Load
from raysync.problems import Problem
from raysync.spec.model import HEAD
from raysync.state.activity import Answer
from raysync.state.pod import Pod
from raysync.state.record import Request
from raysync.text import count, some

_WORKING = (Load.TASKS, Load.OBJECTS, Load.RESIDENTS)


def cluster_map(
    context: ClusterContext, health: Health, work_seen_at: datetime | None, unasked: Collection[str] = ()
) -> ClusterMap:
    """`work_seen_at` is when the Ray of the present head was last asked. Only then are the context's lookups used.

    `unasked` are the UIDs of pods that have become ready since. One may have the address of a pod that Ray listed.
    """
    unknown = _why_work_is_unknown(context) if work_seen_at else None
    has_work = work_seen_at is not None and unknown is None
    groups = tuple(
        _group_map(context, health, group, has_work, unasked) for group in health.groups or _bare_groups(context)
    )
    jobs = tuple(map(safe_line, context.work.activity.jobs.values())) if has_work else ()
    return ClusterMap(context.key, groups, jobs, work_seen_at if has_work else None, unknown)


def stakes_of(blocked: Request | None, maps: Sequence[ClusterMap]) -> Stakes | None:
    """None unless an approval would let the change go ahead."""
    if not blocked or blocked.code not in APPROVABLE:
        return None
    pods = [pod for each in maps for group in each.groups for pod in group.pods if pod.mark is not PodMark.STOPPING]
    jobs = [job for each in maps for job in each.jobs]
    going = [pod for pod in pods if pod.is_held or pod.mark is PodMark.DRAINING]
    going = going or [pod for pod in pods if pod.is_outdated]
    # If no worker is seen to have to go, the change is a suspension or a workload's, and any pod may.
    if blocked.code == Reason.BUSY and going:
        pods, jobs = going, []
    work = (*jobs, *(f"{each} on {pod.name}" for pod in pods for each in pod.work))
    has_answered = bool(maps) and all(each.work_seen_at for each in maps)
    return Stakes(len(pods), work, is_work_known=has_answered and not any(pod.is_unasked for pod in pods))


def _bare_groups(context: ClusterContext) -> list[GroupHealth]:
    """A cluster that is being deleted wants no pods, and may still have some."""
    names = sorted({pod.group for pod in context.pods}, key=lambda name: (name != HEAD, name))
    return [GroupHealth(name, 0, 0, 0) for name in names]


def _why_work_is_unknown(context: ClusterContext) -> Problem | None:
    activity = context.work.activity
    if activity.answer is Answer.KNOWN:
        return None
    if activity.answer is Answer.UNREACHABLE:
        remedy = (
            "See docs/reference/security.md for the permission to get pods/proxy. "
            "Ray is asked again every five minutes."
        )
        return Problem(safe_line(f"Ray cannot be asked what is running: {activity.reason}"), remedy)
    remedy = "It is asked again while this page is open."
    if context.head and context.head.ray_running and not context.head.ready:
        # The reason would blame the network.
        return Problem("The head is not ready, and its Ray does not answer", remedy)
    return Problem(safe_line(f"Ray did not answer: {activity.reason}"), remedy)


def _group_map(
    context: ClusterContext, health: Health, group: GroupHealth, has_work: bool, unasked: Collection[str]
) -> GroupMap:
    pods = context.heads if group.name == HEAD else context.workers.get(group.name, [])
    ordered = sorted(pods, key=lambda pod: (pod.index, pod.host, pod.created_at, pod.name))
    views = tuple(_pod_view(context, health, pod, has_work, pod.uid in unasked) for pod in ordered)
    size = group_size(group, context.recorded)
    return GroupMap(group.name, size, views, _roll(context, health, group, views))


def _pod_view(context: ClusterContext, health: Health, pod: Pod, has_work: bool, is_unasked: bool) -> PodView:
    work = context.work.of(pod) if has_work and not is_unasked else None
    leaving = next((each for each in health.leaving if each.pod == pod.name), None)
    found = next((each for each in health.causes if pod.name in each.pods), None)
    is_outdated = _is_outdated(context, pod)
    has_fault = bool(found and found.is_fault and not pod.cordoned)
    applying = {
        PodMark.FAILED: has_fault or bool(trouble_code(pod)) or (pod.finished and not pod.terminating),
        PodMark.STOPPING: pod.terminating,
        PodMark.DRAINING: pod.cordoned,
        PodMark.STARTING: not pod.ready,
        PodMark.BUSY: bool(work and work.load in _WORKING),
        PodMark.OUTDATED: is_outdated,
        PodMark.READY: True,
    }
    described = (work.described if work else ()) or (leaving.work if leaving else ())
    return PodView(
        pod.name,
        next(mark for mark, applies in applying.items() if applies),
        is_outdated,
        is_held=bool(leaving and leaving.state is Leaving.HELD),
        node=pod.node,
        work=tuple(map(safe_line, described)),
        reason=found.summary if found else str(pod.why_finished or pod.trouble),
        is_unasked=is_unasked,
    )


def _is_outdated(context: ClusterContext, pod: Pod) -> bool:
    cluster = context.recorded
    return cluster is not None and not any(
        each.name == pod.group and pod.follows(each.template) for each in cluster.groups
    )


def _roll(context: ClusterContext, health: Health, group: GroupHealth, pods: Sequence[PodView]) -> Roll | None:
    done = sum(not pod.is_outdated and pod.mark in (PodMark.READY, PodMark.BUSY) for pod in pods)
    is_recorded = bool(context.record and group.name in context.record.rolling) and done < group.wanted
    if not is_recorded and not any(pod.is_outdated or pod.is_held or pod.mark is PodMark.DRAINING for pod in pods):
        return None
    return Roll(min(done, group.wanted), _waits_for(health, group, pods))


def _waits_for(health: Health, group: GroupHealth, pods: Sequence[PodView]) -> str:
    def marked(mark: PodMark) -> list[PodView]:
        return [pod for pod in pods if pod.mark is mark]

    if health.paused:
        return "Waiting for the cluster to be resumed"
    if failed := [pod for pod in marked(PodMark.FAILED) if not pod.is_outdated]:
        return f"Waiting for {_names(failed)} to recover: {failed[0].reason.rstrip('.')}"
    if starting := [pod for pod in marked(PodMark.STARTING) if not pod.is_outdated]:
        return f"Waiting for {_names(starting)} to become ready"
    held = [pod for pod in pods if pod.is_held]
    if draining := [pod for pod in marked(PodMark.DRAINING) if not pod.is_held]:
        # The held ones come first, since their work will not end by itself.
        return _waiting_for_work([*held, *draining])
    if stopping := marked(PodMark.STOPPING):
        return f"Waiting for {_names(stopping)} to stop"
    if len(pods) < group.wanted:
        return f"Waiting for {count(group.wanted - len(pods), 'new pod')} to be created"
    if held:
        return _waiting_for_work(held)
    if health.blocked and not health.approved:
        return "Waiting for the blocked change to be approved or withdrawn"
    return "Waiting for sync or an apply to replace the next pod"


def _waiting_for_work(pods: Sequence[PodView]) -> str:
    first = next((pod for pod in pods if pod.work), pods[0])
    others = f", and for {count(len(pods) - 1, 'other pod')}" if len(pods) > 1 else ""
    return f"Waiting for {some(list(first.work), 2) or 'the work'} on {first.name} to end{others}"


def _names(pods: Sequence[PodView]) -> str:
    return some([pod.name for pod in pods], 2)
