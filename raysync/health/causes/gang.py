"""Why a gang waits. Its scheduler tells that to one of its pods or to its PodGroup, not to every member."""

from contextlib import suppress

from raysync.health.evidence import Evidence, Sighting
from raysync.health.model import Cause, Code, cause
from raysync.plan.gang.membership import gang_effect
from raysync.plan.gang.restart import TIMED_OUT, why_gang_starts_over
from raysync.plan.lookups import Forbidden
from raysync.plan.preflight.node_fit import why_no_node_fits
from raysync.spec.gang import TASK_GROUPS
from raysync.spec.model import Key
from raysync.state.kinds import NODE, POD_GROUP
from raysync.state.labels import VOLCANO_GROUP
from raysync.state.pod import Ending
from raysync.text import group_title

_ROOM = "Free or add room for the whole gang, check its queue's limit, or make it smaller."
# Even with room, placeholders take a few seconds to be made and bound.
_RESERVING_SECONDS = 10


def why_gang_waits(evidence: Evidence, pod: Sighting) -> Cause | None:
    """None if the pod is no gang's, or if its gang has started and it is on its own."""
    annotations = pod.raw["metadata"].get("annotations") or {}
    if pod.pod.ending is Ending.GANG_FAILED:
        if pod.status.get("reason") == "ApplicationRejected":
            return cause(
                Code.GANG, "YuniKorn rejects its gang", [pod.status.get("message", "")], "Check the queue.", final=True
            )
        return cause(Code.GANG_TIMED_OUT, f"{_title(evidence)} timed out", [pod.status.get("message", "")], _ROOM)
    if TASK_GROUPS not in annotations and VOLCANO_GROUP not in annotations:
        return None
    recorded = evidence.context.recorded
    if stuck := recorded and why_gang_starts_over(evidence.context, recorded):
        code = Code.GANG_TIMED_OUT if stuck == TIMED_OUT else Code.GANG
        return cause(code, f"{_title(evidence)} is no longer queued", [stuck], "Apply or sync queues it again.")
    told = [line for each in evidence.sightings for line in evidence.said(each.pod.uid, "GangScheduling")]
    if gave_up := [line for line in told if "non-gang" in line or "fall back" in line]:
        summary = f"{_title(evidence)} timed out or could not reserve room, and its pods now start one by one"
        return cause(Code.GANG_TIMED_OUT, summary, gave_up[:1], f"{_ROOM} raysync.dev/gang-style: hard keeps it whole.")
    if any(each.pod.node and each.pod.alive for each in evidence.sightings) and TASK_GROUPS in annotations:
        return None
    said = [*told[:1], *_of_pod_group(evidence, annotations), pod.condition("PodScheduled").get("message", "")]
    if not any(said) and not any(evidence.events(each.pod.uid) for each in evidence.sightings):
        return None
    nodes = evidence.listing(NODE) or []
    for each in {each.pod.group: each for each in evidence.sightings if nodes}.values():
        if why := why_no_node_fits(each.spec, nodes):
            return cause(
                Code.GANG,
                f"{_title(evidence)} is not admitted: no node fits {group_title(each.pod.group)}",
                [why, *said],
                _ROOM,
            )
    if evidence.age(pod.pod.created_at) < _RESERVING_SECONDS:
        return cause(Code.WAITING_FOR_NODE, f"{_title(evidence)} is reserving room")
    return cause(Code.GANG, f"{_title(evidence)} waits for room for all of it", said, _ROOM)


def _title(evidence: Evidence) -> str:
    cluster = evidence.context.recorded
    effect = gang_effect(evidence.context, cluster) if cluster else None
    return f"its gang ({effect})" if effect else "its gang"


def _of_pod_group(evidence: Evidence, annotations: dict[str, str]) -> list[str]:
    with suppress(Forbidden):
        key = Key(evidence.context.key.namespace, annotations.get(VOLCANO_GROUP, ""))
        if key.name and (group := evidence.context.lookups.get(POD_GROUP, key)):
            status = group.body.get("status", {})
            messages = [
                each.get("message", "") for each in status.get("conditions", ()) if each.get("status") == "True"
            ]
            return [f"the PodGroup is {status['phase']}", *messages[-1:]] if status.get("phase") else messages[-1:]
    return []
