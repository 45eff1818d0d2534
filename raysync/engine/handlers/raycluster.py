"""Ray clusters, under either driver."""

from collections.abc import Mapping, Sequence

from raysync.drivers.planning import plan_cluster, plan_repair
from raysync.engine.desired import Reading, WorkKey
from raysync.engine.handlers.interface import Inputs, Recheck
from raysync.engine.handlers.pruning import prunable_workloads
from raysync.engine.informers import Informers
from raysync.engine.listing import Lister
from raysync.plan.desired import DesiredCluster, desired_clusters
from raysync.plan.drift import Drift, cluster_drift
from raysync.plan.model import ClusterPlan, Reason
from raysync.plan.options import Options
from raysync.plan.steps import Step
from raysync.spec.model import Key
from raysync.state.deletion import is_being_deleted
from raysync.state.kinds import RAYCLUSTER
from raysync.state.pod import Pod
from raysync.state.snapshot import ObservedCluster
from raysync.values import replace

ClusterInputs = Inputs[DesiredCluster, ObservedCluster]

# What stands in a cluster's way need not carry its label, so no watch may tell of its end.
_UNWATCHED = (Reason.PREFLIGHT, Reason.OWNER, Reason.CONFLICT, Reason.INVALID)
_FOR_WANT_OF_A_CRD = (Reason.CONFLICT, Reason.INVALID)


def work_key(cluster: Key) -> WorkKey:
    return WorkKey.of(RAYCLUSTER.api_version, RAYCLUSTER.name, cluster)


class RayClusterHandler:
    is_companion = False

    def load(self, reading: Reading, lister: Lister) -> Mapping[WorkKey, DesiredCluster]:
        options = lister.options
        owned = lister.informers.clusters_of(options.owner)
        # If one of these leaves the source, its proposal has to go.
        proposed = lister.informers.proposed(RAYCLUSTER.name) - owned if options.continuous else set()
        owned |= proposed

        def already_deleted(key: Key) -> bool:
            return key in proposed or is_being_deleted(lister.informers.observe(key), options.owner)

        records, workloads = lister.records(), prunable_workloads(reading.desired, lister)
        found = desired_clusters(reading.desired, reading.revision, owned, records, options, already_deleted, workloads)
        return {work_key(key): each for key, each in found.items()}

    def in_source(self, desired: DesiredCluster) -> bool:
        return desired.cluster is not None

    def belongs_to_app(self, key: WorkKey, informers: Informers, options: Options) -> bool:
        is_proposed = key.place in informers.proposed(RAYCLUSTER.name)
        return options.selects(key.place) and (is_proposed or informers.is_owned(key.place, options.owner))

    def observe(self, desired: DesiredCluster, informers: Informers) -> ObservedCluster:
        return informers.observe(desired.key)

    def pods(self, observed: ObservedCluster) -> Sequence[Pod]:
        return observed.pods

    def plan(self, inputs: ClusterInputs) -> ClusterPlan:
        desired = replace(inputs.desired, companions=inputs.companions)
        return plan_cluster(desired, inputs.observed, inputs.options, inputs.lookups)

    def drift(self, inputs: ClusterInputs, plan: ClusterPlan, *, was_in_sync: bool) -> Sequence[Drift]:
        return cluster_drift(plan, inputs.observed, was_in_sync=was_in_sync)

    def recheck(self, plan: ClusterPlan) -> Recheck:
        return Recheck(
            poll=any(block.waits or block.reason in _UNWATCHED for block in plan.blocks),
            discover=any(block.reason in _FOR_WANT_OF_A_CRD for block in plan.blocks),
            seconds=plan.recheck_seconds,
        )

    def repair(self, inputs: ClusterInputs) -> Sequence[Step]:
        return plan_repair(inputs.desired, inputs.observed, inputs.options, inputs.lookups)

    def reread(self, desired: DesiredCluster, informers: Informers) -> None:
        informers.refresh(desired.key)
