"""What `status` reports. Text from logs and events is masked and made printable as it enters a Cause."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from raysync.document import Revision
from raysync.health.app import AppHealth
from raysync.health.dashboard import Dashboard
from raysync.masking import mask_outside_text
from raysync.problems import Problem
from raysync.spec.model import Key, WorkloadKind
from raysync.state.labels import Owner
from raysync.state.rayjob import Outcome
from raysync.state.record import Driver, Request
from raysync.state.target import Target
from raysync.text import group_title, one_line, printable, some
from raysync.values import replace

_LINE_LENGTH = 400
_TELLING_LINES = 7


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
    OPERATOR_REFUSED = "operator-refused"
    DEPLOYING = "deploying"
    DEPLOY_FAILED = "deploy-failed"
    APPLICATION_UNHEALTHY = "application-unhealthy"
    NO_REPLICA = "no-serve-replica"
    NOT_SERVING = "not-serving"
    NO_CLUSTER = "no-cluster"
    WAITING_FOR_SUBMISSION = "waiting-for-submission"
    JOB_FAILED = "job-failed"
    OUTCOME_UNKNOWN = "outcome-unknown"
    UNKNOWN = "unknown"


_ROUTINE = (
    Code.WAITING_FOR_NODE,
    Code.PULLING,
    Code.STARTING,
    Code.BEING_DELETED,
    Code.WAITING_FOR_HEAD,
    Code.QUEUED,
    Code.DEPLOYING,
    Code.NO_REPLICA,
    Code.WAITING_FOR_SUBMISSION,
)


class Cause(Struct, frozen=True):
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
    return one_line(mask_outside_text(printable(text[:2000])), _LINE_LENGTH)


def telling_lines(message: str) -> list[str]:
    """Masked. A message of Ray's says what failed in its first line, and why at the end of a traceback."""
    lines = [line for line in mask_outside_text(printable(message)).splitlines() if line.strip(" ^~")]
    kept = lines if len(lines) <= _TELLING_LINES else [lines[0], "...", *lines[2 - _TELLING_LINES :]]
    return [_both_ends(line) for line in kept]


def safe_ends(message: str) -> str:
    """The first and the last line of such a message, as one."""
    lines = telling_lines(message)
    return _both_ends(" ".join(lines) if len(lines) <= 2 else f"{lines[0]} ... {lines[-1]}")


def _both_ends(text: str) -> str:
    line, half = one_line(text), _LINE_LENGTH // 2 - 3
    return line if len(line) <= _LINE_LENGTH else f"{line[:half]} ... {line[-half:]}"


def cause(code: Code, summary: str, evidence: Iterable[str] = (), next_step: str = "", *, final: bool = False) -> Cause:
    lines = map(safe_line, evidence)
    return Cause(code, safe_line(summary), tuple(filter(None, lines)), one_line(next_step), final)


class Phase(StrEnum):
    NODE = "waiting for a node"
    PULL = "pulling the image"
    HEAD = "waiting for the head"
    START = "starting Ray"


class Span(Struct, frozen=True):
    """In seconds from the start of the axis."""

    phase: Phase
    start: float
    end: float


class Row(Struct, frozen=True):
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


class Timeline(Struct, frozen=True):
    rows: tuple[Row, ...]
    critical_path: str
    notes: tuple[str, ...] = ()

    @property
    def length(self) -> float:
        return max(1.0, *(row.end for row in self.rows))


class GroupHealth(Struct, frozen=True):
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


class LeavingWorker(Struct, frozen=True):
    pod: str
    group: str
    state: Leaving
    work: tuple[str, ...] = ()
    # When it was cordoned in Ray.
    cordoned_at: datetime | None = None
    # The cordoned Kubernetes node that it has to leave.
    cordoned_node: str | None = None


class LeavingHead(Struct, frozen=True):
    pod: str
    cordoned_node: str
    # What its eviction waits for. None if it may be evicted now.
    waits_for: str | None


class ConfigUse(StrEnum):
    """How a container reads a ConfigMap or Secret. Programs may match on these."""

    VARIABLE = "variable"
    SUB_PATH = "sub-path"
    # An init container that has ended had it mounted.
    INIT = "init-container"
    # Only here does Kubernetes bring a change into the container.
    VOLUME = "volume"


class OldConfig(Struct, frozen=True):
    """Pods whose containers started before the data of a ConfigMap or Secret was last written."""

    kind: str
    name: str
    written_at: datetime
    # False if that write may have left the data as it was.
    is_certain: bool
    use: ConfigUse
    pods: tuple[str, ...]


class Health(Struct, frozen=True):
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
    old_configs: tuple[OldConfig, ...] = ()
    dashboard: Dashboard | None = None


class WorkloadState(StrEnum):
    """Of a RayService or RayJob. Programs may match on these."""

    SERVING = "serving"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PROGRESSING = "progressing"
    DEGRADED = "degraded"
    FAILED = "failed"
    UNKNOWN = "unknown"
    SUSPENDED = "suspended"
    QUEUED = "queued"

    @property
    def is_good(self) -> bool:
        return self in (WorkloadState.SERVING, WorkloadState.RUNNING, WorkloadState.SUCCEEDED)


class Role(StrEnum):
    """What a cluster is to its workload. Programs may match on these."""

    ACTIVE = "active"
    # The second cluster of an upgrade, or the first until it serves.
    PENDING = "pending"
    # The operator has no more use for it.
    RETIRED = "retired"
    # The workload that would say could not be read.
    UNKNOWN = "unknown"


class DeploymentHealth(Struct, frozen=True):
    name: str
    status: str
    message: str = ""


class ApplicationHealth(Struct, frozen=True):
    """A Serve application, in Serve's own words."""

    name: str
    status: str
    message: str = ""
    deployments: tuple[DeploymentHealth, ...] = ()


class ChildHealth(Struct, frozen=True):
    """A cluster that the operator has made for a workload."""

    name: str
    role: Role
    # None if the cluster does not exist, or was not examined because nothing depends on it any more.
    health: Health | None = None
    # None for a job's cluster.
    traffic_percent: int | None = None
    applications: tuple[ApplicationHealth, ...] = ()


class Upgrade(StrEnum):
    """Programs may match on these."""

    SECOND_CLUSTER = "second-cluster"
    INCREMENTAL = "incremental"
    ROLLING_BACK = "rolling-back"


class ServiceHealth(Struct, frozen=True):
    # Requests are answered, whatever else is wrong.
    serving: bool = False
    upgrade: Upgrade | None = None
    not_live: tuple[Problem, ...] = ()


class RunHealth(Struct, frozen=True):
    """A job's latest run."""

    # None until it has ended.
    outcome: Outcome | None = None
    job_id: str | None = None
    # Its own cluster, or the one that its clusterSelector names.
    cluster: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # The RayJob is gone, and this is what its record remembers.
    from_record: bool = False


class WorkloadHealth(Struct, frozen=True):
    kind: WorkloadKind
    key: Key
    state: WorkloadState
    owner: Owner | None = None
    revision: Revision | None = None
    paused: bool = False
    blocked: Request | None = None
    approved: bool = False
    service: ServiceHealth | None = None
    run: RunHealth | None = None
    # Its own. Those of its clusters are in `clusters`.
    causes: tuple[Cause, ...] = ()
    clusters: tuple[ChildHealth, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.kind} {self.key}"

    @property
    def all_causes(self) -> list[Cause]:
        """Its own, and those of its clusters, each of which then names its cluster."""
        of_clusters = [
            replace(each, groups=(), summary=f"cluster {child.name}: {each.headline}")
            for child in self.clusters
            if child.health
            for each in child.health.causes
        ]
        return [*self.causes, *of_clusters]


class Holder(Struct, frozen=True):
    owner: Owner
    # "" if the Lease is free.
    identity: str
    # By this machine's clock, so only a hint.
    silent_seconds: float = 0.0


class Status(Struct, frozen=True):
    at: datetime
    clusters: tuple[Health, ...]
    leases: tuple[Holder, ...] = ()
    notes: tuple[str, ...] = ()
    target: Target | None = None
    workloads: tuple[WorkloadHealth, ...] = ()
    apps: tuple[AppHealth, ...] = ()
