"""Companions: the ConfigMaps, Secrets and other objects that a source holds beside its workloads."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from raysync.engine.desired import Reading, WorkKey
from raysync.engine.handlers.interface import Inputs, Recheck
from raysync.engine.informers import Informers
from raysync.engine.listing import Lister
from raysync.kube.errors import ApiError
from raysync.plan.companions import blocked, plan_companion
from raysync.plan.desired import selected_companions
from raysync.plan.drift import Drift, companion_drift
from raysync.plan.model import Action, Block, CompanionPlan, Reason
from raysync.plan.options import Options
from raysync.plan.steps import Step
from raysync.spec.kinds import cluster_scoped, runs_once
from raysync.spec.model import Companion
from raysync.state.kinds import Kind
from raysync.state.pod import Pod
from raysync.state.snapshot import Object
from raysync.values import replace


class DesiredCompanion(Struct, frozen=True):
    companion: Companion
    # None if this Kubernetes has no such namespaced kind.
    kind: Kind | None
    # Why it cannot be planned at all.
    block: Block | None = None
    # Without a watch, only asking again shows that it has been changed or deleted.
    is_watched: bool = True
    # False while Git is down for what would run again: it may have left Git, and been deleted for that reason.
    may_create: bool = True


def _desired(companion: Companion, lister: Lister, reading: Reading) -> DesiredCompanion:
    desired = _with_kind(companion, lister)
    return replace(desired, may_create=not (reading.is_outage and runs_once(companion.kind)))


def _with_kind(companion: Companion, lister: Lister) -> DesiredCompanion:
    if not companion.is_listed:
        return DesiredCompanion(companion, lister.kind_of(companion))
    try:
        if kind := lister.kind_of(companion):
            return DesiredCompanion(companion, kind, is_watched=lister.informers.lists(kind, companion.key.namespace))
        if not lister.client.discover(companion.api_version, companion.kind):
            return DesiredCompanion(companion, None)
        problem = cluster_scoped(companion.kind, companion.file)
    except ApiError as error:
        problem = replace(error.problems[0], file=companion.file)
    return DesiredCompanion(companion, None, Block(Reason.INVALID, problem))


class CompanionHandler:
    is_companion = True

    def load(self, reading: Reading, lister: Lister) -> Mapping[WorkKey, DesiredCompanion]:
        return {
            WorkKey.of(each.api_version, each.kind, each.key): _desired(each, lister, reading)
            for each in selected_companions(reading.desired, lister.options)
        }

    def in_source(self, desired: DesiredCompanion) -> bool:
        return True

    def belongs_to_app(self, key: WorkKey, informers: Informers, options: Options) -> bool:
        return False

    def observe(self, desired: DesiredCompanion, informers: Informers) -> Object | None:
        found = informers.find(desired.kind, desired.companion.key) if desired.kind else None
        # Only what belongs to an app is watched, so what is known of any other object may be old.
        return found if found and found.owner else None

    def pods(self, observed: Object | None) -> Sequence[Pod]:
        return ()

    def plan(self, inputs: Inputs[DesiredCompanion, Object | None]) -> CompanionPlan:
        desired = inputs.desired
        if desired.block:
            return blocked(desired.companion, desired.block)
        try:
            plan = plan_companion(desired.companion, desired.kind, inputs.observed, inputs.options, inputs.lookups)
        except ApiError as error:
            if not desired.companion.is_listed:
                raise
            return blocked(desired.companion, Block(Reason.PREFLIGHT, error.problems[0]))
        if plan.effect.action is Action.CREATE and not desired.may_create:
            return CompanionPlan(replace(plan.effect, action=Action.NONE))
        return replace(plan, is_watched=desired.is_watched)

    def drift(
        self, inputs: Inputs[DesiredCompanion, Object | None], plan: CompanionPlan, *, was_in_sync: bool
    ) -> Sequence[Drift]:
        return companion_drift(plan, inputs.observed, was_in_sync=was_in_sync)

    def recheck(self, plan: CompanionPlan) -> Recheck:
        return Recheck(
            poll=bool(plan.blocks) or not plan.is_watched,
            discover=any(block.reason is Reason.INVALID for block in plan.blocks),
        )

    def repair(self, inputs: Inputs[DesiredCompanion, Object | None]) -> Sequence[Step]:
        """A record holds no companions."""
        return ()

    def reread(self, desired: DesiredCompanion, informers: Informers) -> None:
        """The writer has already read the one object again."""
