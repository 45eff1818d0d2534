"""A cluster whose deletion Kubernetes has accepted, and what is still left of it."""

from raysync.problems import Problem
from raysync.state.kinds import RAYCLUSTER, Kind
from raysync.state.labels import Owner
from raysync.state.snapshot import Object, ObservedCluster, parent_of

_REDIS_CLEANUP = "ray.io/gcs-ft-redis-cleanup-finalizer"


def is_being_deleted(observed: ObservedCluster, owner: Owner) -> bool:
    """It has no record, and all else of it is gone or going. An operator's pods follow their RayCluster."""
    if observed.record or any(pod.owner == owner and not pod.terminating for pod in observed.pods):
        return False
    return all(each.terminating for _, each in _parts(observed, owner))


def held_parts(observed: ObservedCluster, owner: Owner) -> list[tuple[Kind, Object]]:
    return [(kind, each) for kind, each in _parts(observed, owner) if each.terminating]


def what_is_left(observed: ObservedCluster, owner: Owner) -> Problem | None:
    for kind, each in held_parts(observed, owner):
        metadata = each.body["metadata"]
        finalizers = metadata.get("finalizers", ())
        cause = f"it is being deleted, and the finalizer {', '.join(finalizers)} holds the {kind.name} {each.name}"
        if _REDIS_CLEANUP in finalizers:
            job = f"{each.name}-redis-cleanup"
            return Problem(cause, f"The operator waits for the Job {job} in namespace {metadata['namespace']}.")
        return Problem(cause, "If this lasts, look at the controller that owns the finalizer.")
    for pod in observed.pods:
        if pod.terminating and (pod.owner == owner or (pod.made_by_operator and not observed.raycluster)):
            return pod.still_terminating("it is being deleted, and the pod")
    return None


def _parts(observed: ObservedCluster, owner: Owner) -> list[tuple[Kind, Object]]:
    labelled = [(kind, each) for kind, each in observed.objects if each.owner == owner and not each.is_companion]
    return [(kind, each) for kind, each in labelled if not (kind == RAYCLUSTER and parent_of(each))]
