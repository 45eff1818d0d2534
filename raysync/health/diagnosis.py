"""Finds each root cause once: pods that look alike are examined as one, and waiting workers point at their head."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from datetime import datetime

from raysync.health.causes import containers, joining
from raysync.health.causes.autoscaler import unbound_autoscaler
from raysync.health.causes.draining import drain_faults
from raysync.health.causes.gang import why_gang_waits
from raysync.health.causes.missing_pods import why_missing
from raysync.health.causes.scheduling import why_unscheduled
from raysync.health.evidence import Container, Evidence, Sighting
from raysync.health.model import Cause, Code, cause
from raysync.plan.lookups import Forbidden
from raysync.spec.model import HEAD, Group, Key
from raysync.state.activity import Answer
from raysync.state.kinds import NODE
from raysync.state.pod import Ending, Pod
from raysync.text import count, duration
from raysync.values import replace

_JOIN_SECONDS = 30


def diagnose(evidence: Evidence, missing: Mapping[str, tuple[Group, int]], ask_ray: bool) -> list[Cause]:
    """`missing` holds the groups that lack pods, and how many."""
    context = evidence.context
    found = [*_conflicts(evidence), *unbound_autoscaler(evidence)]
    # Whole pods take a list, which is costly for a large cluster.
    if any(_needs_explaining(pod, evidence.now) for pod in context.pods):
        alike: dict[Hashable, list[Sighting]] = {}
        # The oldest speaks for its like, as it has had the longest to show what is wrong.
        for each in sorted(evidence.sightings, key=lambda each: each.pod.created_at):
            if _needs_explaining(each.pod, evidence.now):
                alike.setdefault(_look(each), []).append(each)
        found += [_placed(_examine(evidence, pods[0]), pods) for pods in alike.values()]
    # Where a pod is missing because the old one is not gone, that is the cause.
    if not any(pod.terminating for pod in context.heads):
        stuck = Counter(pod.group for pod in context.pods if pod.overdue(evidence.now))
        blamed = [HEAD] if HEAD in missing else [name for name, (_, number) in missing.items() if number > stuck[name]]
        found += [replace(why_missing(evidence, *missing[name]), groups=(name,)) for name in blamed]
    if ask_ray:
        found += [*_unjoined(evidence), *drain_faults(evidence)]
    return _rooted(_merged(found))


def _needs_explaining(pod: Pod, now: datetime) -> bool:
    # Once its raylet has left, a cordoned worker fails its probes and may restart before it is deleted.
    # Not `terminating`: a pod that is only named for deletion stays for as long as the operator is down.
    is_leaving = bool(pod.deleted_at) or pod.cordoned
    return pod.overdue(now) or not (pod.ready or is_leaving)


def _conflicts(evidence: Evidence) -> Iterator[Cause]:
    context = evidence.context
    if problem := context.driver.namesake(context):
        yield cause(Code.CONFLICT, problem.cause, (), problem.remedy)
    if problem := context.driver.wrong_scheduler(context):
        yield cause(Code.WRONG_SCHEDULER, problem.cause, (), problem.remedy)
    heads = [pod.name for pod in context.observed.pods if pod.is_head and not pod.terminating]
    if len(heads) > 1:
        yield cause(Code.CONFLICT, "it has several heads", heads, "Delete all but one.")


def _look(each: Sighting) -> Hashable:
    pod, first = each.pod, _first_unfinished(each)
    # A container that fails alternates between waiting, running and terminated, so only its exit code counts.
    state = first and (first.name, first.failure.get("exitCode", "running" if first.state("running") else "waiting"))
    trouble = "image" if "Image" in pod.trouble else "" if first and first.failure else pod.trouble
    # When the containers show nothing wrong, the node is the suspect.
    node = pod.node if pod.terminating or not first else bool(pod.node)
    return pod.group, pod.hash, pod.terminating, pod.ending, node, state, trouble


def _first_unfinished(pod: Sighting) -> Container | None:
    unready = [each for each in pod.containers if not each.status.get("ready")]
    pending = [each for each in unready if not (each.is_init and each.state("terminated").get("exitCode") == 0)]
    if pending and pending[0].is_init:
        return pending[0]
    # The containers start side by side, and one that fails says more than one that is slow.
    return min(pending, key=lambda each: (not each.failure, bool(each.state("running"))), default=None)


def _examine(evidence: Evidence, pod: Sighting) -> Cause:
    container = _first_unfinished(pod)
    if pod.pod.terminating:
        return _stuck(evidence, pod)
    if pod.pod.finished and pod.status.get("reason"):
        reason, said = pod.status["reason"], [pod.status.get("message", "")]
        if pod.pod.ending is Ending.GANG_FAILED and (failed := why_gang_waits(evidence, pod)):
            return failed
        return cause(Code.EVICTED, f"ended by Kubernetes ({reason})", said, "Apply or sync replaces it.")
    if not pod.pod.node:
        return why_unscheduled(evidence, pod)
    if _node_is_lost(evidence, pod):
        step = "Bring the node back, or delete the Node once it is off."
        return cause(Code.LOST_NODE, f"its node {pod.pod.node} is not ready", (), step)
    if not container:
        return cause(
            Code.UNKNOWN, "its containers are ready and the pod is not", [pod.condition("Ready").get("message", "")]
        )
    if (
        container.failure
        and "Image" not in container.state("waiting").get("reason", "")
        and not containers.has_recovered(evidence, container)
    ):
        return containers.why_failed(evidence, pod, container)
    if not container.state("running"):
        return containers.why_not_started(evidence, pod, container)
    if container.is_wait:
        return joining.why_waiting(evidence, pod, container)
    return containers.why_not_ready(evidence, pod, container)


def _node_is_lost(evidence: Evidence, pod: Sighting) -> bool:
    try:
        node = evidence.context.lookups.get(NODE, Key("", pod.pod.node))
    except Forbidden:
        return bool(evidence.events(pod.pod.uid, "NodeNotReady"))
    conditions = node.body.get("status", {}).get("conditions", ()) if node else ()
    return not node or any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)


def _stuck(evidence: Evidence, pod: Sighting) -> Cause:
    late = [f"its grace period ended {duration(evidence.age(pod.pod.deleted_at))} ago"]
    if pod.pod.node and _node_is_lost(evidence, pod):
        summary = f"stuck terminating on the lost node {pod.pod.node}"
        return cause(Code.LOST_NODE, summary, late, pod.pod.still_terminating("the pod").remedy)
    if finalizers := pod.raw["metadata"].get("finalizers"):
        summary = f"stuck terminating: the finalizer {', '.join(finalizers)} holds it"
        return cause(Code.STUCK_TERMINATING, summary, late, "Look at the controller that owns the finalizer.")
    said = evidence.said(pod.pod.uid, "FailedKillPod")[-1:]
    return cause(
        Code.STUCK_TERMINATING, f"stuck terminating on node {pod.pod.node}", late + said, "Look at its kubelet."
    )


def _unjoined(evidence: Evidence) -> list[Cause]:
    context = evidence.context
    workers = [pod for pod in context.pods if pod.ready and pod.alive and not pod.is_head and not pod.cordoned]
    if not workers or not (context.head and context.head.ready):
        return []
    activity = context.work.activity
    if activity.answer is not Answer.KNOWN:
        evidence.unseen[f"whether the workers have joined Ray ({activity.reason})"] = None
        return []
    absent = {pod.uid for pod in workers if not activity.nodes_of(pod)}
    late = [each for each in evidence.sightings if each.pod.uid in absent] if absent else []
    late = [each for each in late if evidence.age(each.since("Ready")) > _JOIN_SECONDS]
    if not late:
        return []
    lines = evidence.log(late[0], late[0].ray)
    shown = [f"Ray lists {count(len(activity.nodes), 'live node')}, and none at {late[0].pod.ip}", *lines[-3:]]
    step = "Check that its command runs `ray start` with the head's address, and that its probe tests Ray."
    found = joining.why_ray_cannot_join(evidence, late[0], lines)
    return [_placed(found or cause(Code.NOT_JOINED, "Ready, but has not joined Ray", shown, step), late)]


def _placed(found: Cause, pods: list[Sighting]) -> Cause:
    groups = tuple(dict.fromkeys(each.pod.group for each in pods))
    return replace(found, groups=groups, pods=tuple(each.pod.name for each in pods))


def _merged(causes: list[Cause]) -> list[Cause]:
    merged: dict[Hashable, Cause] = {}
    for each in sorted(causes, key=lambda each: HEAD not in each.groups):
        # Two groups that crash need not do so for one reason.
        gist = each.code, each.summary, re.sub(r"\d+", "", each.evidence[-1]) if each.code is Code.CRASH else ""
        if (first := merged.setdefault(gist, each)) is not each:
            groups = tuple(dict.fromkeys((*first.groups, *each.groups)))
            # Groups with no pod to show differ only in their figures.
            shown = first.evidence if first.pods else tuple(dict.fromkeys((*first.evidence, *each.evidence)))
            pods, final = (*first.pods, *each.pods), first.final and each.final
            merged[gist] = replace(first, groups=groups, pods=pods, evidence=shown, final=final)
    return list(merged.values())


def _rooted(causes: list[Cause]) -> list[Cause]:
    waiting = [each for each in causes if each.code is Code.WAITING_FOR_HEAD]
    head = next((each for each in causes if HEAD in each.groups), None)
    if head and waiting:
        number = sum(len(each.pods) for each in waiting)
        causes = [
            replace(each, waiting=number) if each is head else each
            for each in causes
            if each.code is not Code.WAITING_FOR_HEAD
        ]
    return sorted(causes, key=lambda each: (not each.is_fault, HEAD not in each.groups))
