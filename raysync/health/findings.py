"""Joins health that was judged from the watches alone with what an earlier, slower look has found.

The watches are always current, and cannot say why a pod fails. A look can, and is soon out of date.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from raysync.health.model import Cause, Code, Health, State, WorkloadHealth, WorkloadState, cause
from raysync.state.activity import Activity
from raysync.state.drain import Raylet
from raysync.state.pod import Pod
from raysync.values import replace

_UNSEEN = "not seen: "
_TROUBLE_CODES = {
    "ErrImagePull": Code.IMAGE_PULL,
    "ImagePullBackOff": Code.IMAGE_PULL,
    "InvalidImageName": Code.IMAGE_PULL,
    "CrashLoopBackOff": Code.CRASH,
    "CreateContainerConfigError": Code.CANNOT_START,
    "CreateContainerError": Code.CANNOT_START,
    "RunContainerError": Code.CANNOT_START,
}
_PROVISIONAL_SUMMARIES = {
    Code.IMAGE_PULL: "its image cannot be pulled",
    Code.CRASH: "a container keeps crashing",
    Code.CANNOT_START: "a container cannot start",
}


class RayFindings(Struct, frozen=True):
    """What one look at a cluster's Ray has found."""

    head_uid: str
    activity: Activity
    seen_at: datetime
    # Its causes are only those that Ray was needed for.
    health: Health
    # By pod UID.
    raylets: Mapping[str, Raylet] = {}
    # The pods that were ready when Ray was asked. Its silence says nothing of a later one.
    ready_uids: frozenset[str] = frozenset()


class WorkloadFindings(Struct, frozen=True):
    # What the watches alone said at the time. The look holds for as long as they say the same.
    basis: tuple[WorkloadState, tuple[Code, ...]]
    health: WorkloadHealth


def basis_of(health: WorkloadHealth) -> tuple[WorkloadState, tuple[Code, ...]]:
    return health.state, tuple(each.code for each in health.causes)


def with_findings(watched: Health, pods: Sequence[Pod], looked: Health | None, ray: RayFindings | None) -> Health:
    """`looked` is from Events, logs and whole pods."""
    causes = _current_causes(watched, pods, looked.causes if looked else ())
    unseen = _unseen(looked.notes) if looked else []
    if ray:
        alive = {pod.name for pod in pods if pod.alive}
        causes += _narrowed(ray.health.causes, {pod.name for pod in pods if pod.alive and (pod.ready or pod.cordoned)})
        unseen = _unseen(ray.health.notes)
        head = ray.health.leaving_head
        watched = replace(
            watched,
            leaving=tuple(each for each in ray.health.leaving if each.pod in alive),
            leaving_head=head if head and head.pod in alive else None,
            old_configs=ray.health.old_configs,
        )
    if any(each.is_fault for each in causes):
        state = State.DEGRADED
    else:
        state = State.PROGRESSING if watched.state is State.DEGRADED else watched.state
    return replace(
        watched,
        state=state,
        causes=tuple(sorted(causes, key=lambda each: not each.is_fault)),
        timeline=looked.timeline if looked else None,
        notes=(*_seen(watched.notes), *unseen),
    )


def with_workload_findings(watched: WorkloadHealth, found: WorkloadFindings | None) -> WorkloadHealth:
    notes = _seen(watched.notes)
    if not found or found.basis != basis_of(watched):
        return replace(watched, notes=tuple(notes))
    looked = found.health
    # The same cause is taken from the watches, whose wording may be newer.
    causes = looked.causes if _adds_something(looked, watched) else watched.causes
    return replace(watched, state=looked.state, causes=causes, notes=(*notes, *_unseen(looked.notes)))


def trouble_code(pod: Pod) -> Code | None:
    """The fault that the pod's own status proves."""
    if pod.ready or pod.terminating or pod.cordoned:
        return None
    return Code.CRASH if pod.crash_looping else _TROUBLE_CODES.get(pod.trouble)


def _adds_something(looked: WorkloadHealth, watched: WorkloadHealth) -> bool:
    from_status = (Code.DEPLOYING, Code.DEPLOY_FAILED, Code.APPLICATION_UNHEALTHY)
    return basis_of(looked) != basis_of(watched) or any(each.code not in from_status for each in looked.causes)


def _current_causes(watched: Health, pods: Sequence[Pod], looked: Sequence[Cause]) -> list[Cause]:
    if any(each.code is Code.BEING_DELETED for each in watched.causes):
        return list(watched.causes)
    unwell = {pod.name for pod in pods if not pod.ready and not pod.terminating}
    stuck = {pod.name for pod in pods if pod.terminating}
    of_leaving = [each for each in looked if each.code in (Code.STUCK_TERMINATING, Code.LOST_NODE)]
    of_others = [each for each in looked if each not in of_leaving]
    causes = [*_narrowed(of_leaving, unwell | stuck), *_narrowed(of_others, unwell)]
    explained = {name for each in causes if each.is_fault for name in each.pods}
    provisional = list(_from_pod_status([pod for pod in pods if pod.name not in explained]))
    failing = {name for each in provisional for name in each.pods}
    causes = [each for each in causes if not failing.issuperset(each.pods)]
    of_no_pod = [each for each in looked if not each.pods]
    better = [next((old for old in of_no_pod if _says_more(old, each)), each) for each in watched.causes]
    unbound = [each for each in of_no_pod if each.code is Code.AUTOSCALER_UNBOUND]
    return list(dict.fromkeys([*better, *unbound, *causes, *provisional]))


def _says_more(looked: Cause, watched: Cause) -> bool:
    """Why a group lacks pods, or why the cluster is queued."""
    if watched.groups:
        return looked.is_fault and looked.code is not Code.NOT_CREATED and set(watched.groups) <= set(looked.groups)
    return looked.code is watched.code is Code.QUEUED


def _narrowed(causes: Sequence[Cause], names: set[str]) -> list[Cause]:
    narrowed = (replace(each, pods=tuple(name for name in each.pods if name in names)) for each in causes)
    return [each for each in narrowed if each.pods]


def _from_pod_status(pods: Sequence[Pod]) -> Iterator[Cause]:
    for code, summary in _PROVISIONAL_SUMMARIES.items():
        if failing := [pod for pod in pods if trouble_code(pod) is code]:
            step = f"Run: kubectl describe pod -n {failing[0].cluster.namespace} {failing[0].name}"
            found = cause(code, summary, [failing[0].trouble], step)
            groups = tuple(dict.fromkeys(pod.group for pod in failing))
            yield replace(found, groups=groups, pods=tuple(pod.name for pod in failing))


def _unseen(notes: Sequence[str]) -> list[str]:
    return [note for note in notes if note.startswith(_UNSEEN)]


def _seen(notes: Sequence[str]) -> list[str]:
    """Without what was merely not asked for."""
    return [note for note in notes if not note.startswith(_UNSEEN) or note.endswith(" itself")]
