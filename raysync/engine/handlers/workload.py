"""RayServices and RayJobs. Their planning is imported late, so that a source without them does not pay for it."""

from collections.abc import Mapping, Sequence

from raysync.engine.desired import Reading, WorkKey
from raysync.engine.handlers.interface import Inputs, Recheck
from raysync.engine.handlers.pruning import prune_refusal_for
from raysync.engine.informers import Informers
from raysync.engine.listing import Lister
from raysync.plan.drift import Drift, workload_drift
from raysync.plan.model import Reason, WorkloadPlan
from raysync.plan.options import Options
from raysync.plan.steps import Step
from raysync.plan.workload.desired import DesiredWorkload, desired_workloads
from raysync.spec.model import Key, WorkloadKind
from raysync.state.pod import Pod
from raysync.state.snapshot import ObservedWorkload
from raysync.values import replace

WorkloadInputs = Inputs[DesiredWorkload, ObservedWorkload]

# These are no API kinds, because a RayService or RayJob that is applied as a companion has a key too.
KEY_KINDS = {f"managed {kind}": kind for kind in WorkloadKind}
_UNWATCHED = (Reason.PREFLIGHT, Reason.CONFLICT)


def workload_key(kind: WorkloadKind, key: Key) -> WorkKey:
    return WorkKey(f"managed {kind}", *key)


class WorkloadHandler:
    is_companion = False

    def load(self, reading: Reading, lister: Lister) -> Mapping[WorkKey, DesiredWorkload]:
        options, kinds = lister.options, lister.workload_kinds
        owned = lister.informers.workloads_of(options.owner)
        refusal = prune_refusal_for(reading.desired, lister) if owned else None
        if options.continuous:
            # If one of these leaves the source, its proposal has to go.
            owned |= {(kind, key) for kind in WorkloadKind for key in lister.informers.proposed(kind)}
        found = desired_workloads(reading.desired, reading.revision, owned, kinds, lister.unlisted, refusal, options)
        return {workload_key(each.kind, each.key): each for each in found}

    def in_source(self, desired: DesiredWorkload) -> bool:
        return desired.workload is not None

    def belongs_to_app(self, key: WorkKey, informers: Informers, options: Options) -> bool:
        workload = KEY_KINDS[key.kind], key.place
        is_proposed = key.place in informers.proposed(KEY_KINDS[key.kind])
        return options.selects_workload(*workload) and (is_proposed or informers.owns_workload(workload, options.owner))

    def observe(self, desired: DesiredWorkload, informers: Informers) -> ObservedWorkload:
        return informers.observe_workload(desired.kind, desired.key)

    def pods(self, observed: ObservedWorkload) -> Sequence[Pod]:
        """They are all the operator's."""
        return ()

    def plan(self, inputs: WorkloadInputs) -> WorkloadPlan:
        from raysync.drivers.workload_planning import plan_workload

        desired = replace(inputs.desired, companions=inputs.companions)
        return plan_workload(desired, inputs.observed, inputs.options, inputs.lookups)

    def drift(self, inputs: WorkloadInputs, plan: WorkloadPlan, *, was_in_sync: bool) -> Sequence[Drift]:
        return workload_drift(plan, inputs.observed.live, was_in_sync=was_in_sync)

    def recheck(self, plan: WorkloadPlan) -> Recheck:
        return Recheck(
            poll=any(block.reason in _UNWATCHED for block in plan.blocks),
            discover=any(block.reason is Reason.CONFLICT for block in plan.blocks),
            seconds=plan.recheck_seconds,
        )

    def repair(self, inputs: WorkloadInputs) -> Sequence[Step]:
        from raysync.drivers.workload_planning import plan_workload_repair

        return plan_workload_repair(inputs.desired, inputs.observed, inputs.options, inputs.lookups)

    def reread(self, desired: DesiredWorkload, informers: Informers) -> None:
        """The writer has already read the one object again."""
