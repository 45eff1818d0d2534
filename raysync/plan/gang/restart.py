"""When a YuniKorn gang of which no pod has started must be made anew, or else would wait for ever."""

from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime, timedelta

from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Forbidden
from raysync.spec.annotations import YUNIKORN_APP
from raysync.spec.model import Cluster
from raysync.state.kinds import EVENT, POD
from raysync.state.pod import Pod, checksum

# Kubernetes deletes the placeholders with the pod that owns them, and YuniKorn does not make them again.
_HEADLESS = "none has started, and the gang's place in the queue goes with its head"
TIMED_OUT = "the gang timed out, and the operator's new pods joined its failed application"
_REJECTED = "YuniKorn rejected the gang, and the operator's new pods joined its failed application"
_FAILED = "ApplicationFailed"
_EVENTS_LAST = timedelta(hours=1)


def why_gang_starts_over(context: ClusterContext, wanted: Cluster) -> str | None:
    pods, head = [pod for pod in context.pods if pod.alive], context.head
    replaced_unseen = context.driver.replaces_failed_pods_unseen(context)
    if not pods or wanted.suspended or any(pod.node or not pod.gang_id or not pod.gang_checksum for pod in pods):
        return None
    if not head or not head.alive:
        # Where another head is made at once, that one is judged.
        return None if replaced_unseen else _HEADLESS
    if not head.follows(wanted.head.template):
        return _HEADLESS
    if context.driver.application_for_new_pods(context) not in (None, head.gang_id):
        return "none has started, and the head belongs to an earlier application"
    gang = context.gang_of(wanted)
    edited = bool(gang and checksum(gang.task_groups) != _checksum_in_force(context, head))
    latecomer = any(pod.gang_id == head.gang_id and pod.created_at < head.created_at for pod in pods)
    if not gang or not (edited or latecomer or replaced_unseen):
        return None
    # What was listed for an earlier head, or for a part of the gang, must not be taken for this one.
    cache_key = (head.uid, len(pods) >= gang.pods)
    with suppress(Forbidden):
        if _has_placeholders(context, head, cache_key):
            return "none has started, and YuniKorn reads a gang's definition only once" if edited else None
        failure = _failure(context, head, cache_key, hard="=Hard" in gang.policy) if replaced_unseen else None
        return failure or (_HEADLESS if latecomer else None)
    return None


def operator_ignores_task_groups(head: Pod) -> bool:
    """Through 1.4. A head with a mark was made from a RayCluster that had raysync's task groups."""
    return head.made_by_operator and bool(head.marked_hash) and head.has_operators_task_groups


def _checksum_in_force(context: ClusterContext, head: Pod) -> int:
    # Such an operator's task groups never equal raysync's, so they cannot tell of an edit.
    if operator_ignores_task_groups(head) and context.recorded and (recorded := context.gang_of(context.recorded)):
        return checksum(recorded.task_groups)
    return head.gang_checksum


def _has_placeholders(context: ClusterContext, head: Pod, cache_key: Hashable) -> bool:
    """One whose owner has gone is about to follow it."""
    alive = {pod.uid for pod in context.pods if pod.alive}
    found = context.lookups.listing(POD, context.key.namespace, f"{YUNIKORN_APP}={head.gang_id}", cache_key)
    return any(owner["uid"] in alive for each in found for owner in each["metadata"].get("ownerReferences") or ())


def _failure(context: ClusterContext, head: Pod, cache_key: Hashable, *, hard: bool) -> str | None:
    """The operator deletes failed pods at once, so only their Events tell, and only for a while."""
    if hard and datetime.fromisoformat(head.created_at) + _EVENTS_LAST < context.lookups.now():
        return TIMED_OUT
    with suppress(Forbidden):
        events = context.lookups.listing(EVENT, context.key.namespace, cache_key=cache_key, fields=f"reason={_FAILED}")
        for event in events:
            if event.get("reason") == _FAILED and head.gang_id in (said := event.get("message", "")).split():
                return _REJECTED if "Rejected" in said else TIMED_OUT
    return None
