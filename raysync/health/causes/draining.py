"""Why a worker that is cordoned in Ray will not leave by itself. None of these causes is final."""

from raysync.health.evidence import Evidence
from raysync.health.model import Cause, Code, cause
from raysync.plan.context import ClusterContext
from raysync.state.activity import RayNode
from raysync.state.pod import Pod
from raysync.text import duration, size, some
from raysync.values import replace

_STALL_SECONDS = 120


def drain_faults(evidence: Evidence) -> list[Cause]:
    context = evidence.context
    marks = {pod: pod.drain for pod in context.pods if pod.alive and pod.cordoned and pod.drain}
    if marks and not context.work.confirmed:
        evidence.unseen[f"whether the cordoned workers can leave ({context.work.activity.reason})"] = None
    lines_by_fault: dict[Cause, dict[Pod, str]] = {}
    for pod, mark in marks.items():
        # The cordon holds for one Ray node. If that is not listed it has left, whatever the container has done since.
        node, seconds = context.work.activity.by_id.get(mark.node_id), evidence.age(mark.since)
        if node and (fault := _fault(context, pod, node, seconds)):
            line = f"{pod.name}, cordoned for {duration(seconds)}: {_contents(node)}"
            lines_by_fault.setdefault(fault, {})[pod] = line
    return [_placed(fault, lines) for fault, lines in lines_by_fault.items()]


def _fault(context: ClusterContext, pod: Pod, node: RayNode, seconds: float) -> Cause | None:
    to_end_it = f"To end that work instead, run `raysync approve {context.key}`, or apply with --interrupt."
    if node.residents:
        summary = "an actor, a driver or a placement group's bundle is on a cordoned worker, and keeps it there"
        step = "Tasks for such a bundle never start: restart its job. An actor or a driver works on until it ends."
        return cause(Code.WORK_ON_CORDONED, summary, (), f"{step} {to_end_it}")
    if seconds <= _STALL_SECONDS:
        return None
    if not node.tasks and not node.uses_resources:
        summary = "a drain has stalled: no task runs on the cordoned worker, yet it stays"
        step = "Let the job release its objects there, and check that sync or an apply is running."
        return cause(Code.DRAIN_STALLED, summary, (), f"{step} {to_end_it}")
    others = (each for each in context.workers[pod.group] if each.alive and not each.cordoned)
    if not any(map(context.work.can_take_work, others)):
        summary = "a drain has stalled: no other worker of the group can take the cordoned worker's work"
        step = "Its tasks may be waiting for tasks of their own: add a replica, or mend the group's other workers."
        return cause(Code.DRAIN_STALLED, summary, (), f"{step} {to_end_it}")
    return None


def _contents(node: RayNode) -> str:
    if listed := [*node.residents, *node.tasks]:
        return some(listed)
    if node.uses_resources:
        return "tasks that Ray does not list"
    if node.object_bytes:
        return f"{size(node.object_bytes)} of objects"
    return "only Ray's housekeeping actors" if node.has_housekeeping else "nothing that Ray lists"


def _placed(fault: Cause, lines: dict[Pod, str]) -> Cause:
    with_evidence = cause(fault.code, fault.summary, lines.values(), fault.next_step)
    groups = tuple(dict.fromkeys(pod.group for pod in lines))
    return replace(with_evidence, groups=groups, pods=tuple(pod.name for pod in lines))
