"""What the rules of a kind are given, and what they answer. Ownership, records and consent are the same for both."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from raysync.document import Json
from raysync.plan.lookups import Lookups
from raysync.plan.model import Block, FieldChange, WorkloadEffect
from raysync.plan.options import Options
from raysync.problems import Problem
from raysync.spec.model import Key, Workload, WorkloadKind
from raysync.state.snapshot import Object, ObservedCluster
from raysync.state.workload_record import WorkloadRecord


class WorkloadContext(Struct, frozen=True):
    kind: WorkloadKind
    key: Key
    record: WorkloadRecord | None
    # The record's manifest, read.
    recorded: Workload | None
    # The RayService or RayJob as Kubernetes has it, with its status.
    live: Object | None
    # The clusters that the operator has made for it, by name.
    children: Mapping[str, ObservedCluster]
    options: Options
    lookups: Lookups
    # A RayJob as this process last saw it, if it has since been deleted. A TTL can delete one the moment it ends.
    departed: Object | None = None


class Decision(Struct, frozen=True):
    """One round of a change. The record is written first, and then at most one of `write`, `patch` and `delete`."""

    # What the record remembers from this round on.
    memory: Json = {}
    # The whole object, without raysync's marks. It is created if there is none, and patched otherwise.
    write: Json | None = None
    # A merge patch of the live object, which holds only if that has not changed since it was read.
    patch: Json | None = None
    delete: bool = False
    # Names a `write` that must create at most once. If it surely did not, the record's `not_created` gets this name.
    once: str | None = None
    # Of the whole change, not only of this round.
    effect: WorkloadEffect | None = None
    # The running work that this change ends, by id. With any, nothing of it happens without consent.
    ends: Mapping[str, str] = {}
    # Whether that work ends by itself, so that the change can wait for it.
    can_wait: bool = False
    # With any, nothing of the change happens.
    blocks: tuple[Block, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[Problem, ...] = ()
    # These are passed on to the WorkloadPlan, which explains them.
    not_live: tuple[Problem, ...] = ()
    pending: Problem | None = None
    awaited: Problem | None = None
    failure: Problem | None = None
    recheck_seconds: float | None = None


class Rules(Protocol):
    """What the operator does with one kind. They are pure, but for the lookups."""

    def changes(self, old: Workload, new: Workload) -> list[FieldChange]:
        """By field, the YAML inside strings included."""

    def towards(self, context: WorkloadContext, wanted: Workload) -> Decision:
        """While Git's change is blocked or unknown, this is asked with `context.recorded` as `wanted`."""

    def removal(self, context: WorkloadContext) -> Decision:
        """For one that has left the source. Its record is deleted once Kubernetes has accepted the delete."""
