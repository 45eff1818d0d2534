"""The work that an app's inventory gives rise to. Only an app that has, or has had, companions imports this."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from raysync.engine.desired import ABSENT, RECORDING, DesiredState, Reading, WorkKey
from raysync.engine.handlers.interface import Inputs, Recheck
from raysync.engine.handlers.pruning import prunable_clusters, prunable_workloads
from raysync.engine.informers import Informers
from raysync.engine.listing import Lister
from raysync.kube.errors import ApiError
from raysync.masking import remember_secrets_in
from raysync.plan.desired import selected_companions
from raysync.plan.drift import Drift
from raysync.plan.inventory.absent import Absent, DesiredAbsent, ObservedAbsent, departed_from, plan_absent, restorable
from raysync.plan.inventory.recording import record
from raysync.plan.inventory.use import User
from raysync.plan.model import InventoryPlan, Plan
from raysync.plan.options import Options
from raysync.plan.steps import Step
from raysync.problems import errors_in
from raysync.spec.model import Companion, Key, ObjectId
from raysync.state.inventory import Entry, Inventory, inventory_from
from raysync.state.kinds import INVENTORY, POD
from raysync.state.labels import Owner
from raysync.state.pod import Pod
from raysync.state.record import Record
from raysync.state.workload_record import WorkloadRecord
from raysync.values import replace


class DesiredRecording(Struct, frozen=True):
    companions: tuple[Companion, ...]
    departed: frozenset[ObjectId]
    # The source asks for pruning, which rests on the inventory.
    is_needed: bool


def load_inventory(reading: Reading, lister: Lister) -> Mapping[WorkKey, Any]:
    source, options, inventory = reading.desired, lister.options, _stored(lister.informers)
    departed = departed_from(source, inventory, options)
    items: dict[WorkKey, Any] = {}
    if source:
        companions = tuple(selected_companions(source, options))
        items[RECORDING] = DesiredRecording(
            companions, frozenset(each.id for each in departed), source.prunes_companions
        )
    if source and departed:
        others = prunable_clusters(source, lister) + prunable_workloads(source, lister)
        shown = None if options.only is None else options.only_pruned
        items[ABSENT] = DesiredAbsent(_with_kinds(departed, lister), source, others, shown)
    is_in_doubt = reading.is_outage or bool(source and errors_in(source.problems))
    if is_in_doubt and (entries := restorable(source, inventory, options)):
        for each in entries:
            remember_secrets_in(("source", each.kind, each.key), each.body or {})
        items[ABSENT] = DesiredAbsent(_with_kinds(entries, lister))
    return items


def bounded_by(plan: Plan, desired: DesiredState) -> DesiredState:
    """So that a run deletes no companion but those that `plan` showed."""
    return replace(desired, items={**desired.items, ABSENT: replace(desired.items[ABSENT], shown=plan.pruned)})


def _stored(informers: Informers) -> Inventory:
    return inventory_from(each.body for each in informers.objects(INVENTORY))


def _with_kinds(entries: Sequence[Entry], lister: Lister) -> tuple[Absent, ...]:
    """One whose API does not answer is left for a later run."""
    lister.list_if_possible(each.companion for each in entries)
    found = []
    for entry in entries:
        with suppress(ApiError):
            found.append(Absent(entry, lister.kind_of(entry.companion)))
    return tuple(found)


class _InventoryHandler:
    """What the two handlers share. Neither has pods, drift or anything to repair."""

    def load(self, reading: Reading, lister: Lister) -> Mapping[WorkKey, Any]:
        """`load_inventory` loads for both."""
        return {}

    def in_source(self, desired: Any) -> bool:
        return True

    def belongs_to_app(self, key: WorkKey, informers: Informers, options: Options) -> bool:
        return False

    def pods(self, observed: Any) -> Sequence[Pod]:
        return ()

    def drift(self, inputs: Inputs[Any, Any], plan: InventoryPlan, *, was_in_sync: bool) -> Sequence[Drift]:
        return ()

    def recheck(self, plan: InventoryPlan) -> Recheck:
        return Recheck(poll=plan.waits)

    def repair(self, inputs: Inputs[Any, Any]) -> Sequence[Step]:
        return ()

    def reread(self, desired: Any, informers: Informers) -> None:
        """The writer has already read the one object again."""


class RecordingHandler(_InventoryHandler):
    is_companion = True

    def observe(self, desired: DesiredRecording, informers: Informers) -> Inventory:
        return _stored(informers)

    def plan(self, inputs: Inputs[DesiredRecording, Inventory]) -> InventoryPlan:
        desired, inventory = inputs.desired, inputs.observed
        if inventory.problem:
            return InventoryPlan(warnings=(inventory.problem,))
        steps = record(inventory, desired.companions, desired.departed, inputs.options.owner)
        is_asked_for = (
            desired.is_needed or inputs.options.continuous or any(each.is_listed for each in desired.companions)
        )
        return InventoryPlan(
            tuple(steps), is_needed=desired.is_needed, can_wait=not inventory.pages and not is_asked_for
        )


class AbsentHandler(_InventoryHandler):
    # It waits for the companions as a cluster does, and no cluster waits for it.
    is_companion = False

    def observe(self, desired: DesiredAbsent, informers: Informers) -> ObservedAbsent:
        # The informers keep only a part of each pod.
        listed = {
            entry.id: informers.find(kind, entry.key)
            for entry, kind in desired.objects
            if kind and kind != POD and informers.lists(kind, entry.key.namespace)
        }
        return ObservedAbsent(_stored(informers), listed, tuple(_records(informers)), _recorded(informers))

    def plan(self, inputs: Inputs[DesiredAbsent, ObservedAbsent]) -> InventoryPlan:
        observed = replace(inputs.observed, applied=inputs.companions)
        return plan_absent(inputs.desired, observed, inputs.options, inputs.lookups)


def _recorded(informers: Informers) -> list[tuple[Owner, Key]]:
    records = (*informers.records(), *informers.workload_records())
    return [(each.owner, each.key) for each in records if isinstance(each, Record | WorkloadRecord)]


def _records(informers: Informers) -> Iterator[User]:
    """Those of other apps too, whose healing may need this app's objects."""
    for each in (*informers.records(), *informers.workload_records()):
        if isinstance(each, Record):
            body = {"target": each.manifest, "retained": each.retained}
            yield User(f"a recorded template of {each.key.name}", each.key.namespace, body)
        elif isinstance(each, WorkloadRecord):
            yield User(f"a recorded template of {each.key.name}", each.key.namespace, each.manifest)
        else:
            yield User(f"the record of {each.key.name}, which cannot be read, perhaps", each.key.namespace, None)
