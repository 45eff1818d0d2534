"""When a YuniKorn gang of which no pod has started must be made anew, or else would wait for ever."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from raysync.plan.context import ClusterContext
from raysync.plan.gang.membership import gang_for
from raysync.plan.lookups import Forbidden
from raysync.spec.annotations import YUNIKORN_APP
from raysync.spec.model import Cluster
from raysync.state.kinds import EVENT, POD
from raysync.state.pod import Pod, checksum

# Kubernetes deletes the placeholders with the pod that owns them, and YuniKorn does not make them again.
_HEADLESS = "none has started, and the gang's place in the queue goes with its head"
TIMED_OUT = "the gang timed out, and the operator's new pods joined its failed application"
_REJECTED = "YuniKorn rejected the gang, and the operator's new pods joined its failed application"
_EVENTS_LAST = timedelta(hours=1)


def why_gang_starts_over(context: ClusterContext, wanted: Cluster) -> str:
    pods, head, operated = [pod for pod in context.pods if pod.alive], context.head, context.operated
    if not pods or wanted.suspended or any(pod.node or not pod.gang_id or not pod.gang_checksum for pod in pods):
        return ""
    if not head or not head.alive:
        # The operator makes another head at once, and that one is judged.
        return "" if operated else _HEADLESS
    if not head.follows(wanted.head.template):
        return _HEADLESS
    if operated and operated.resource.labels.get(YUNIKORN_APP, head.gang_id) != head.gang_id:
        return "none has started, and the head belongs to an earlier application"
    gang = gang_for(context, wanted)
    edited = bool(gang and checksum(gang.task_groups) != head.gang_checksum)
    latecomer = any(pod.gang_id == head.gang_id and pod.created_at < head.created_at for pod in pods)
    if not gang or not (edited or latecomer or operated):
        return ""
    # The Lookups reuses recent answers. This term matches everything, and keeps what was said of an earlier head, or of
    # a part of the gang, from being taken for this one.
    anew = f"!{head.uid}-{int(len(pods) >= gang.pods)}"
    with suppress(Forbidden):
        if _has_placeholders(context, f"{YUNIKORN_APP}={head.gang_id},{anew}"):
            return "none has started, and YuniKorn reads a gang's definition only once" if edited else ""
        failure = _failure(context, head, anew, hard="=Hard" in gang.policy) if operated else ""
        return failure or (_HEADLESS if latecomer else "")
    return ""


def with_stragglers(pods: Sequence[Pod], app_id: str) -> tuple[Pod, ...]:
    """An operator that is a write behind makes workers for the application before `app_id`, where they never start."""
    if not app_id or not any(pod.is_head and pod.alive and pod.gang_id == app_id for pod in pods):
        return tuple(pods)
    return tuple(
        replace(pod, finished="left in an earlier application")
        if pod.alive and not pod.node and pod.gang_checksum and pod.gang_id not in ("", app_id) and not pod.is_head
        else pod
        for pod in pods
    )


def _has_placeholders(context: ClusterContext, selector: str) -> bool:
    """One whose owner has gone is about to follow it."""
    alive = {pod.uid for pod in context.pods if pod.alive}
    found = context.lookups.listing(POD, context.key.namespace, selector)
    return any(owner["uid"] in alive for each in found for owner in each["metadata"].get("ownerReferences") or ())


def _failure(context: ClusterContext, head: Pod, selector: str, *, hard: bool) -> str:
    """The operator deletes failed pods at once, so only their Events tell, and only for a while."""
    if hard and datetime.fromisoformat(head.created_at) + _EVENTS_LAST < context.lookups.now():
        return TIMED_OUT
    with suppress(Forbidden):
        for event in context.lookups.listing(EVENT, context.key.namespace, selector):
            if (
                event.get("reason") == "ApplicationFailed"
                and head.gang_id in (said := event.get("message", "")).split()
            ):
                return _REJECTED if "Rejected" in said else TIMED_OUT
    return ""
