"""The requests that a plan makes. Their order is data: a stage starts once the one before it has been accepted."""

from enum import IntEnum, StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from raysync.document import Json
from raysync.spec.model import Key
from raysync.state import labels as keys
from raysync.state.drain import DrainKind, DrainMark
from raysync.state.earlier_specs import Replaced
from raysync.state.kinds import POD, Kind
from raysync.state.pod import Pod
from raysync.state.snapshot import Object
from raysync.values import replace

# The lane of steps that all later ones depend on. A failure in any other lane, which is a group, stops only that lane.
MAIN = ""


class Stage(IntEnum):
    # For what no run would look for once the new record is written.
    DISOWN = auto()
    RECORD = auto()
    PREPARE = auto()
    # A Service is deleted and made again, with nothing in between that could fail.
    RETIRE = auto()
    RENEW = auto()
    SERVICE = auto()
    HEAD = auto()
    # The same under the operator, which would make the old Service again until the RayCluster is written.
    RETIRE_AFTER_WRITE = auto()
    RENEW_AFTER_WRITE = auto()
    REMOVE = auto()
    WORKERS = auto()
    TEARDOWN = auto()
    TIDY = auto()
    FORGET = auto()
    # Marks against eviction. They depend on no other step.
    PROTECT = auto()
    # Last, since Ray takes seconds to answer.
    NOTE_DRAIN = auto()
    DRAIN = auto()


class Verb(StrEnum):
    CREATE = "create"
    PATCH = "patch"
    APPLY = "apply"
    DELETE = "delete"
    # Asks Ray to let a worker go. Its body is a patch of the pod, which is sent only if Ray accepts.
    DRAIN = "drain"


class DrainOrder(NamedTuple):
    pod: Pod
    kind: DrainKind
    node_id: str


class Step(Struct, frozen=True):
    verb: Verb
    kind: Kind
    key: Key
    stage: Stage
    body: Json | None = None
    lane: str = MAIN
    # Preconditions of a delete.
    uid: str = ""
    version: int = 0
    # The pods that end because of this step.
    ends: tuple[Pod, ...] = ()
    drain: DrainOrder | None = None
    # If permission for it is denied, the next plan does without this kind, and warns.
    optional: bool = False
    # For the create of a successor: creates that put its predecessor back, tried in order if it is refused.
    fallbacks: tuple["Step", ...] = ()
    # For a create that must not happen twice, and so is sent only once: taken if it was refused or never sent.
    if_not_taken: "Step | None" = None
    # For the write of a record with a new spec: the old one, which is kept first if that is possible.
    replaces: Replaced | None = None


def key_of(body: Json) -> Key:
    return Key(body["metadata"]["namespace"], body["metadata"]["name"])


def only_if(live: Object | None) -> Json:
    """Metadata that makes a server-side apply fail unless it meets the object that was checked, or none if none was.

    Without it, a forced apply takes over whatever has appeared under that name since.
    """
    # No object has version 1, and an apply that creates its object ignores the version.
    return {"uid": live.uid} if live else {"resourceVersion": "1"}


def create(kind: Kind, body: Json, stage: Stage, lane: str = MAIN) -> Step:
    return Step(Verb.CREATE, kind, key_of(body), stage, body, lane)


def delete(kind: Kind, live: Object, stage: Stage) -> Step:
    return Step(Verb.DELETE, kind, key_of(live.body), stage, uid=live.uid)


def delete_pod(pod: Pod, stage: Stage, lane: str = MAIN) -> Step:
    # Nobody asked Ray about a pod that was not running, so the delete must fail if it has started since.
    version = pod.version if pod.alive and not pod.ray_running else 0
    return Step(Verb.DELETE, POD, Key(pod.cluster.namespace, pod.name), stage, None, lane, pod.uid, version, (pod,))


def mark_drain(pod: Pod, mark: DrainMark | None) -> Step:
    patch = {"metadata": {"uid": pod.uid, "annotations": {keys.DRAIN: mark.text(pod.uid) if mark else None}}}
    return Step(Verb.PATCH, POD, Key(pod.cluster.namespace, pod.name), Stage.NOTE_DRAIN, patch, pod.group)


def drain(pod: Pod, kind: DrainKind, once_accepted: DrainMark) -> Step:
    order = DrainOrder(pod, kind, once_accepted.node_id)
    return replace(mark_drain(pod, once_accepted), verb=Verb.DRAIN, stage=Stage.DRAIN, drain=order)


def relabel(kind: Kind, key: Key, uid: str, labels: dict[str, str] | dict[str, None], stage: Stage) -> Step:
    return Step(Verb.PATCH, kind, key, stage, {"metadata": {"uid": uid, "labels": labels}})
