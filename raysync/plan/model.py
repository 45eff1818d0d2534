"""A plan: the whole effect of a change, for people, and the steps that can be taken now, for the executor.

Every text and value in here is already masked, except the bodies of steps, which no report shows.
"""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from fractions import Fraction

from msgspec import Struct, field

from raysync.document import Revision
from raysync.plan.options import Options
from raysync.plan.steps import Step
from raysync.problems import Problem
from raysync.spec.model import Key, ObjectId, WorkloadKind
from raysync.state.record import Driver
from raysync.state.target import Target
from raysync.text import count, group_title
from raysync.values import replace

# How many pods may be deleted, by group and old hash.
Bounds = Counter[tuple[str, str]]


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    ADOPT = "adopt"
    # It left the source, and stays.
    ORPHAN = "orphan"
    NONE = "none"


class Reason(StrEnum):
    """Why a change is blocked."""

    HEAD = "head"
    BUSY = "busy"
    PRUNE = "prune"
    PROTECTED = "protected"
    OWNER = "owner"
    CONFLICT = "conflict"
    PREFLIGHT = "preflight"
    INVALID = "invalid"


APPROVABLE = (Reason.HEAD, Reason.BUSY, Reason.PRUNE)


class Block(Struct, frozen=True):
    """Why a change does not go ahead."""

    reason: Reason
    problem: Problem
    # It lifts by itself when Ray's work ends, so apply waits for it.
    waits: bool = False


class FieldChange(Struct, frozen=True):
    # A group's name, or "" for the object as a whole.
    group: str
    path: str
    before: str | None
    after: str | None


class GroupEffect(Struct, frozen=True):
    """In pods, from now until the change is complete."""

    name: str
    wanted: int = 0
    ready: int = 0
    kept: int = 0
    create: int = 0
    replace: tuple[str, ...] = ()
    delete: tuple[str, ...] = ()
    # Pods at a time; 0 for all at once.
    batch: int = 0
    # How many pods beyond `wanted` there are at the roll's peak.
    surge: int = 0
    # Why pods go, where no changed field says so.
    notes: tuple[str, ...] = ()
    # The work on each pod that has to go. A draining pod is or will be cordoned, and leaves when that work is done.
    held: Mapping[str, tuple[str, ...]] = {}
    draining: Mapping[str, tuple[str, ...]] = {}
    interrupted: Mapping[str, tuple[str, ...]] = {}
    # Ray lists no work on any of the pods that go.
    idle: bool = False
    # What Kubernetes says of a pod that stays and is not ready.
    trouble: str = ""

    @property
    def changed(self) -> bool:
        return bool(self.create or self.replace or self.delete)


class ObjectEffect(Struct, frozen=True):
    """What happens to anything but a pod."""

    action: Action
    kind: str
    key: Key
    changes: tuple[FieldChange, ...] = ()
    file: str = ""
    # The update is made by deleting the object and creating it again.
    recreate: bool = False


class GangEffect(Struct, frozen=True):
    scheduler: str
    queue: str
    pods: int
    resources: Mapping[str, str]

    def __str__(self) -> str:
        return ", ".join([count(self.pods, "pod"), *(f"{amount} {name}" for name, amount in self.resources.items())])


class Peak(Struct, frozen=True):
    """The most that a whole cluster requests while it surges."""

    pods: int
    cpus: Fraction
    gpus: Fraction


class Suspension(Struct, frozen=True):
    """Another controller keeps a cluster suspended, and will say when it runs."""

    # None if that is not Kueue.
    queue: str | None

    def __str__(self) -> str:
        return f"it waits in the Kueue queue {self.queue}" if self.queue else "another controller has suspended it"


class PinEffect(Struct, frozen=True):
    """A rollback holds something at an earlier spec, or with `ends_because`, did so until this plan."""

    revision: Revision
    by: str
    at: datetime
    # Git has been edited since, in more than counts, and that waits.
    holds_edits: bool = False
    ends_because: str | None = None


class ClusterPlan(Struct, frozen=True):
    """One cluster's whole change as people see it, and the steps of it that can be taken now."""

    key: Key
    driver: Driver
    action: Action
    file: str = ""
    changes: tuple[FieldChange, ...] = ()
    groups: tuple[GroupEffect, ...] = ()
    objects: tuple[ObjectEffect, ...] = ()
    gang: GangEffect | None = None
    peak: Peak | None = None
    blocks: tuple[Block, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[Problem, ...] = ()
    steps: tuple[Step, ...] = ()
    # By lane, what has to happen after these steps before the change can go on or is complete.
    pending: Mapping[str, Problem] = {}
    # What is left of a cluster that is being deleted. Like readiness, it is waited for only on request.
    remains: Problem | None = None
    bounds: Bounds = field(default_factory=Counter)
    # The running jobs that this plan ends, by id.
    ends_jobs: Mapping[str, str] = {}
    # How much more of each quota resource the finished cluster takes than the present one.
    growth: Mapping[str, Fraction] = {}
    # Digests of the recorded target before and after; "" for no record.
    before: str = ""
    after: str = ""
    paused: bool = False
    # The pauses, restarts and overrides that stand, each with who asked. They are among the notes too.
    requests: tuple[str, ...] = ()
    pin: PinEffect | None = None
    suspension: Suspension | None = None
    # Its only step notes which pods have become ready, which can wait for a run that has something else to do.
    routine: bool = False
    # Seconds until the driver wants another look although no watch has reported a change; None for never.
    recheck_seconds: float | None = None
    # By kind and key, the companions that have to be written before its change goes ahead.
    awaited_config: tuple[tuple[str, Key], ...] = ()

    @property
    def changed(self) -> bool:
        return bool(self.blocks) or self.action not in (Action.NONE, Action.ORPHAN)

    @property
    def ready(self) -> bool:
        return not self.pending and not self.remains and all(group.ready >= group.wanted for group in self.groups)

    @property
    def readiness(self) -> str:
        if self.suspension:
            return str(self.suspension)
        ready, wanted = sum(group.ready for group in self.groups), sum(group.wanted for group in self.groups)
        troubles = (f"{group_title(group.name)}: {group.trouble}" for group in self.groups if group.trouble)
        return "; ".join([f"{ready} of {count(wanted, 'pod')} ready", *troubles])


class Consequence(StrEnum):
    """What the operator does with a RayService or RayJob once it is written. Programs may match on these."""

    START = "start"
    IN_PLACE = "in-place"
    SECOND_CLUSTER = "second-cluster"
    # The operator accepts the edit, and it reaches no cluster.
    IGNORED = "ignored"
    RUN_AGAIN = "run-again"
    STOP = "stop"


class DeploymentEffect(Struct, frozen=True):
    """What an edit in place does to one Serve deployment, or with no `deployment` to a whole application."""

    application: str
    deployment: str | None
    action: Action
    restarts_replicas: bool = False


class WorkloadEffect(Struct, frozen=True):
    consequence: Consequence
    # In words, for the line under the workload's name.
    summary: str
    deployments: tuple[DeploymentEffect, ...] = ()
    # The pods that are made or deleted for it.
    groups: tuple[GroupEffect, ...] = ()
    # While two clusters run side by side.
    peak: Peak | None = None


class WorkloadPlan(Struct, frozen=True):
    """One RayService's or RayJob's whole change as people see it, and the steps of it that can be taken now."""

    kind: WorkloadKind
    key: Key
    action: Action
    file: str = ""
    changes: tuple[FieldChange, ...] = ()
    # What the steps put back as it is recorded, because somebody else has changed it.
    drift: tuple[FieldChange, ...] = ()
    effect: WorkloadEffect | None = None
    # What Git asks for and the operator leaves undone, each with its remedy. It is shown until it is live.
    not_live: tuple[Problem, ...] = ()
    blocks: tuple[Block, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[Problem, ...] = ()
    steps: tuple[Step, ...] = ()
    # What has to happen after these steps before raysync can take its next ones. Every apply stays for this.
    pending: Problem | None = None
    # What `--wait` stays for: the new version to serve, or the job to end.
    awaited: Problem | None = None
    # Why `--wait` fails now: an application that cannot deploy, or a job that has failed.
    failure: Problem | None = None
    # The work that the change ends, by an id that names one run or one serving object. Blocked, it is only at stake.
    ends: Mapping[str, str] = {}
    growth: Mapping[str, Fraction] = {}
    # Digests of the recorded target before and after; "" for no record.
    before: str = ""
    after: str = ""
    paused: bool = False
    # The pauses, restarts and overrides that stand, each with who asked. They are among the notes too.
    requests: tuple[str, ...] = ()
    pin: PinEffect | None = None
    suspension: Suspension | None = None
    recheck_seconds: float | None = None

    @property
    def changed(self) -> bool:
        return bool(self.blocks) or self.action not in (Action.NONE, Action.ORPHAN)

    @property
    def ready(self) -> bool:
        return not (self.pending or self.awaited or self.failure)

    @property
    def interrupted(self) -> Mapping[str, str]:
        """The work that this plan does end."""
        return {} if self.blocks else self.ends

    @property
    def title(self) -> str:
        return f"{self.kind} {self.key}"


class CompanionPlan(Struct, frozen=True):
    effect: ObjectEffect
    steps: tuple[Step, ...] = ()
    blocks: tuple[Block, ...] = ()
    # A digest of the live values, for a saved plan only.
    before: str = ""
    # A cluster restarts on this change, so the plan holds only for as long as that cluster's does.
    reaches_pods: bool = False
    is_watched: bool = True
    # Of one that is not in the source: why it stays, or that it is restored.
    note: Problem | None = None

    @property
    def changed(self) -> bool:
        return bool(self.steps or self.blocks)


class InventoryPlan(Struct, frozen=True):
    """The writes of the inventory itself, or what becomes of the companions in it that the source does not have."""

    steps: tuple[Step, ...] = ()
    objects: Mapping[ObjectId, CompanionPlan] = {}
    warnings: tuple[Problem, ...] = ()
    # It may come out differently later, though no watch reports a change.
    waits: bool = False
    # The source asks for pruning. Otherwise a failure to write the inventory is only a warning.
    is_needed: bool = False
    # It would begin an inventory, which can wait for a run that has something else to do.
    can_wait: bool = False

    @property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(block for each in self.objects.values() for block in each.blocks)

    @property
    def changed(self) -> bool:
        """Keeping the inventory is no change."""
        return any(each.changed for each in self.objects.values())


# The plan of any one thing that the controller tends.
ItemPlan = ClusterPlan | WorkloadPlan | CompanionPlan | InventoryPlan


class Plan(Struct, frozen=True):
    options: Options
    revision: Revision
    clusters: tuple[ClusterPlan, ...]
    companions: tuple[CompanionPlan, ...] = ()
    warnings: tuple[Problem, ...] = ()
    target: Target | None = None
    workloads: tuple[WorkloadPlan, ...] = ()
    recording: InventoryPlan = field(default_factory=InventoryPlan)
    absent: InventoryPlan = field(default_factory=InventoryPlan)

    @property
    def pruned(self) -> frozenset[tuple[ObjectId, str]]:
        """The companions that it deletes, each with its `before`."""
        objects = self.absent.objects.items()
        return frozenset((each, plan.before) for each, plan in objects if plan.effect.action is Action.DELETE)

    @property
    def changed(self) -> bool:
        parts = (self.clusters, self.workloads, self.companions)
        return self.absent.changed or any(each.changed for part in parts for each in part)


class ClusterResult(Struct, frozen=True):
    key: Key
    created: int = 0
    deleted: int = 0
    # Its RayCluster was written. The operator may create more pods than were seen before the run ended.
    handed_over: bool = False
    blocks: tuple[Block, ...] = ()
    problems: tuple[Problem, ...] = ()


class WorkloadResult(Struct, frozen=True):
    kind: WorkloadKind
    key: Key
    # The RayService or RayJob itself was written or deleted.
    written: bool = False
    blocks: tuple[Block, ...] = ()
    problems: tuple[Problem, ...] = ()
    # The end of a job's log, masked, if the run waited for the job.
    log: tuple[str, ...] = ()


class Result(Struct, frozen=True):
    """What came of applying a plan."""

    clusters: tuple[ClusterResult, ...]
    # Of companions.
    problems: tuple[Problem, ...] = ()
    workloads: tuple[WorkloadResult, ...] = ()
    warnings: tuple[Problem, ...] = ()
    pruned_companions: int = 0

    def errors(self) -> list[Problem]:
        errors = list(self.problems)
        named = [(str(each.key), each.blocks, each.problems) for each in self.clusters]
        named += [(f"{each.kind} {each.key}", each.blocks, each.problems) for each in self.workloads]
        for name, blocks, problems in named:
            errors += [replace(block.problem, cause=f"{name} is blocked: {block.problem.cause}") for block in blocks]
            errors += [replace(problem, cause=f"{name}: {problem.cause}") for problem in problems]
        return errors

    @property
    def succeeded(self) -> bool:
        return not self.errors()
