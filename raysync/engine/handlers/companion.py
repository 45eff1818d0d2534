"""Companions: the ConfigMaps, Secrets and other objects that a source holds beside its workloads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from raysync.engine.desired import Reading, WorkKey
from raysync.engine.handlers.interface import Inputs, Recheck
from raysync.engine.informers import Informers
from raysync.engine.listing import Lister
from raysync.plan.companions import plan_companion
from raysync.plan.desired import selected_companions
from raysync.plan.drift import Drift, companion_drift
from raysync.plan.model import CompanionPlan, Reason
from raysync.plan.options import Options
from raysync.plan.steps import Step
from raysync.spec.model import Companion
from raysync.state.kinds import Kind
from raysync.state.pod import Pod
from raysync.state.snapshot import Object


@dataclass(frozen=True, slots=True)
class DesiredCompanion:
    companion: Companion
    # None if this Kubernetes has no such namespaced kind.
    kind: Kind | None


class CompanionHandler:
    is_companion = True

    def load(self, reading: Reading, lister: Lister) -> Mapping[WorkKey, DesiredCompanion]:
        return {
            WorkKey.of(each.api_version, each.kind, each.key): DesiredCompanion(each, lister.kind_of(each))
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
        return plan_companion(desired.companion, desired.kind, inputs.observed, inputs.options, inputs.lookups)

    def drift(
        self, inputs: Inputs[DesiredCompanion, Object | None], plan: CompanionPlan, *, was_in_sync: bool
    ) -> Sequence[Drift]:
        return companion_drift(plan, inputs.observed, was_in_sync=was_in_sync)

    def recheck(self, plan: CompanionPlan) -> Recheck:
        return Recheck(poll=bool(plan.blocks), discover=any(block.reason is Reason.INVALID for block in plan.blocks))

    def repair(self, inputs: Inputs[DesiredCompanion, Object | None]) -> Sequence[Step]:
        """A record holds no companions."""
        return ()

    def reread(self, desired: DesiredCompanion, informers: Informers) -> None:
        """The writer has already read the one object again."""
