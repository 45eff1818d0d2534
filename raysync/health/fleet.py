"""What the web view shows: the whole fleet, and one workload down to its pods. All text in here is masked."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from raysync.health.app import AppHealth
from raysync.health.model import Health, WorkloadHealth
from raysync.problems import Problem
from raysync.spec.model import Key
from raysync.state.app_state import WorkloadState
from raysync.state.history import Entry
from raysync.state.labels import Owner
from raysync.state.target import Target


class Ref(NamedTuple):
    # RayCluster, RayService or RayJob.
    kind: str
    key: Key

    @property
    def full_name(self) -> str:
        """As commands and the history write it."""
        return f"{self.kind.lower()}/{self.key}"


class Size(Struct, frozen=True):
    ready_pods: int = 0
    wanted_pods: int = 0
    # What the Ray containers of the wanted pods ask for.
    cpus: float = 0.0
    gpus: float = 0.0


class Member(Struct, frozen=True):
    """One cluster, service or job of the fleet."""

    ref: Ref
    health: Health | WorkloadHealth
    size: Size = Size()
    # What its app's state says of it: whether the last commit has reached it, and if not, why.
    standing: WorkloadState | None = None


class PodMark(StrEnum):
    """The first that applies."""

    FAILED = "failed"
    # Kubernetes has accepted its deletion.
    STOPPING = "stopping"
    DRAINING = "draining"
    STARTING = "starting"
    BUSY = "busy"
    OUTDATED = "outdated"
    READY = "ready"


class PodView(Struct, frozen=True):
    name: str
    mark: PodMark
    # It has an earlier template, whatever its mark is.
    is_outdated: bool = False
    # It has to go, and its work keeps it until that ends or somebody consents.
    is_held: bool = False
    node: str = ""
    # Such as "actor Trainer" or "2 tasks train".
    work: tuple[str, ...] = ()
    # Why it has failed or is not ready yet.
    reason: str = ""
    # It has become ready since Ray was last asked.
    is_unasked: bool = False


class Roll(Struct, frozen=True):
    # Pods that have the new template and are ready, out of the group's `wanted_pods`.
    done: int
    # A sentence without a full stop, such as "Waiting for actor Trainer on training-gpu-14fef0b5-0 to end".
    waits_for: str


class GroupMap(Struct, frozen=True):
    name: str
    size: Size
    pods: tuple[PodView, ...]
    roll: Roll | None = None


class ClusterMap(Struct, frozen=True):
    key: Key
    # The head first.
    groups: tuple[GroupMap, ...]
    # The jobs that Ray is running.
    jobs: tuple[str, ...] = ()
    # When Ray last said what runs where. None until it has.
    work_seen_at: datetime | None = None
    # Why the work is not shown. A pod without work is idle only if this is None and `work_seen_at` is not.
    work_unknown: Problem | None = None


class Stakes(Struct, frozen=True):
    """What a blocked change would end."""

    pods: int
    work: tuple[str, ...] = ()
    # False if Ray has not said what runs there, so that there may be more.
    is_work_known: bool = True


class Detail(Struct, frozen=True):
    # Its health has a timeline and the workers that are leaving, once those have been looked up.
    member: Member
    # One for a cluster. A service or job has one for each of its clusters that exists.
    maps: tuple[ClusterMap, ...] = ()
    stakes: Stakes | None = None
    # The newest first.
    history: tuple[Entry, ...] = ()


class AppHistory(NamedTuple):
    owner: Owner
    # The newest first.
    entries: tuple[Entry, ...]


class Fleet(Struct, frozen=True):
    target: Target | None = None
    # The namespaces that are looked at. Empty for all.
    namespaces: tuple[str, ...] = ()
    # The first lists have not come back yet.
    is_loading: bool = False
    # Why there is nothing to show, or why what is shown is stale.
    problem: Problem | None = None
    # Kubernetes has not answered since then, and the rest is as it was.
    stale_since: datetime | None = None
    # What the credentials do not allow to be read, and what to do about it.
    denied: tuple[Problem, ...] = ()
    apps: tuple[AppHealth, ...] = ()
    members: tuple[Member, ...] = ()
    histories: tuple[AppHistory, ...] = ()
