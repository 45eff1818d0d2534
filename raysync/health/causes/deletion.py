"""A cluster that was pruned, and of which a finalizer still holds a part."""

from datetime import datetime, timedelta

from raysync.health.model import Cause, Code, cause
from raysync.state.deletion import held_parts, is_being_deleted, what_is_left
from raysync.state.labels import Owner
from raysync.state.snapshot import ObservedCluster

# Twice what the operator allows its cleanup of Redis.
_PATIENCE = timedelta(minutes=10)


def deletion_cause(observed: ObservedCluster, owner: Owner, now: datetime) -> Cause | None:
    """None for any other cluster. Pods that are stuck have a diagnosis of their own."""
    held = [each for _, each in held_parts(observed, owner)]
    if not held or not is_being_deleted(observed, owner) or not (left := what_is_left(observed, owner)):
        return None
    since = min(datetime.fromisoformat(each.body["metadata"]["deletionTimestamp"]) for each in held)
    code = Code.STUCK_TERMINATING if now - since > _PATIENCE else Code.BEING_DELETED
    return cause(code, left.cause, (), left.remedy)
