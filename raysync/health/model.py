"""What `status` reports. Text from logs and events is masked and made printable as it enters a Cause."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from raysync.document import Revision
from raysync.masking import mask_outside_text
from raysync.problems import Problem
from raysync.spec.model import Key
from raysync.state.labels import Owner
from raysync.state.record import Driver, Request
from raysync.state.target import Target
from raysync.text import group_title, one_line, printable, some


class State(StrEnum):
    READY = "ready"
    PROGRESSING = "progressing"
    DEGRADED = "degraded"
    SUSPENDED = "suspended"
    QUEUED = "queued"


class Code(StrEnum):
    """Programs may match on these."""

    WAITING_FOR_NODE = "waiting-for-node"
    PULLING = "pulling-image"
    STARTING = "starting"
    WAITING_FOR_HEAD = "waiting-for-head"
    QUEUED = "queued"
    UNSCHEDULABLE = "unschedulable"
    UNBOUND_CLAIM = "unbound-claim"
    GANG = "gang-not-admitted"
    GANG_TIMED_OUT = "gang-timed-out"
    WRONG_SCHEDULER = "wrong-scheduler"
    QUOTA = "quota"
    ADMISSION = "admission"
    NOT_CREATED = "not-created"
    NO_OPERATOR = "no-operator"
    INVALID_SPEC = "invalid-spec"
    CONFLICT = "conflict"
    AUTOSCALER_UNBOUND = "autoscaler-unbound"
    IMAGE_PULL = "image-pull"
    MISSING_REFERENCE = "missing-reference"
    CANNOT_START = "cannot-start"
    CRASH = "crash"
    OUT_OF_MEMORY = "out-of-memory"
    EVICTED = "evicted"
    NO_RAY = "no-ray-on-path"
    NO_ENDPOINT = "no-endpoint"
    DNS = "dns"
    WRONG_PORT = "wrong-port"
    UNREACHABLE = "head-unreachable"
    STARVED = "check-starved"
    VERSION_MISMATCH = "version-mismatch"
    PROBE_TOOL = "probe-tool-missing"
    NOT_JOINED = "not-joined"
    WORK_ON_CORDONED = "work-on-cordoned-worker"
    DRAIN_STALLED = "drain-stalled"
    LOST_NODE = "lost-node"
    STUCK_TERMINATING = "stuck-terminating"
    BEING_DELETED = "being-deleted"
    UNKNOWN = "unknown"


_ROUTINE = (Code.WAITING_FOR_NODE, Code.PULLING, Code.STARTING, Code.BEING_DELETED, Code.WAITING_FOR_HEAD, Code.QUEUED)


@dataclass(frozen=True, slots=True)
class Cause:
    code: Code
    summary: str
    evidence: tuple[str, ...] = ()
    next_step: str = ""
    # Waiting will not mend it.
    final: bool = False
    groups: tuple[str, ...] = ()
    pods: tuple[str, ...] = ()
    # Workers that are held up by it, and have nothing wrong of their own.
    waiting: int = 0

    @property
    def is_fault(self) -> bool:
        return self.code not in _ROUTINE

    @property
    def headline(self) -> str:
        where = some(list(map(group_title, self.groups)), 4)
        return f"{where}: {self.summary}" if where else self.summary

    def as_problem(self) -> Problem:
        shown = f" [{' | '.join(self.evidence[-3:])}]" if self.evidence else ""
        return Problem(self.headline + shown, self.next_step)


def safe_line(text: str) -> str:
    return one_line(mask_outside_text(printable(text[:2000])), 400)


def cause(code: Code, summary: str, evidence: Iterable[str] = (), next_step: str = "", *, final: bool = False) -> Cause:
    lines = map(safe_line, evidence)
    return Cause(code, safe_line(summary), tuple(filter(None, lines)), one_line(next_step), final)


class Phase(StrEnum):
    NODE = "waiting for a node"
    PULL = "pulling the image"
    HEAD = "waiting for the head"
    START = "starting Ray"


@dataclass(frozen=True, slots=True)
class Span:
    """In seconds from the start of the axis."""

    phase: Phase
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Row:
    group: str
    # "median", "slowest", or "" for a group's only pod.
    rank: str
    pod: str
    spans: tuple[Span, ...]
    ready: bool

    @property
    def end(self) -> float:
        return self.spans[-1].end

    def seconds(self, phase: Phase) -> float:
        return sum(span.end - span.start for span in self.spans if span.phase is phase)


@dataclass(frozen=True, slots=True)
class Timeline:
    rows: tuple[Row, ...]
    critical_path: str
    notes: tuple[str, ...] = ()

    @property
    def length(self) -> float:
        return max(1.0, *(row.end for row in self.rows))


@dataclass(frozen=True, slots=True)
class GroupHealth:
    name: str
    wanted: int
    ready: int
    outdated: int


class Leaving(StrEnum):
    """How far a worker that has to go has come. Programs may match on these."""

    # Its work keeps it until that ends, or somebody consents.
    HELD = "held"
    # It is cordoned in Ray, and leaves when its work is done.
    DRAINING = "draining"
    WAITING = "waiting"


@dataclass(frozen=True, slots=True)
class LeavingWorker:
    pod: str
    group: str
    state: Leaving
    work: tuple[str, ...] = ()
    # When it was cordoned in Ray.
    cordoned_at: datetime | None = None
    # The cordoned Kubernetes node that it has to leave.
    cordoned_node: str | None = None


@dataclass(frozen=True, slots=True)
class LeavingHead:
    pod: str
    cordoned_node: str
    # What its eviction waits for. None if it may be evicted now.
    waits_for: str | None


@dataclass(frozen=True, slots=True)
class Health:
    key: Key
    driver: Driver
    state: State
    owner: Owner | None = None
    revision: Revision | None = None
    paused: bool = False
    blocked: Request | None = None
    # Somebody has approved the blocked change, and nothing has acted on it yet.
    approved: bool = False
    groups: tuple[GroupHealth, ...] = ()
    causes: tuple[Cause, ...] = ()
    leaving: tuple[LeavingWorker, ...] = ()
    leaving_head: LeavingHead | None = None
    timeline: Timeline | None = None
    # What could not be looked at.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Holder:
    owner: Owner
    # "" if the Lease is free.
    identity: str
    # By this machine's clock, so only a hint.
    silent_seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Status:
    at: datetime
    clusters: tuple[Health, ...]
    leases: tuple[Holder, ...] = ()
    notes: tuple[str, ...] = ()
    target: Target | None = None
