"""Counts what has left the source. The limits on pruning hold for clusters, RayServices and RayJobs together."""

from raysync.engine.listing import Lister
from raysync.plan.desired import prune_refusal
from raysync.problems import Problem
from raysync.spec.annotations import policy_from
from raysync.spec.model import Desired
from raysync.state.deletion import is_being_deleted
from raysync.state.workload_record import WorkloadRecord


def prune_refusal_for(desired: Desired | None, lister: Lister) -> Problem | None:
    if not desired:
        return None
    return prune_refusal(
        desired, prunable_clusters(desired, lister), prunable_workloads(desired, lister), lister.options
    )


def prunable_clusters(desired: Desired, lister: Lister) -> int:
    options, informers, records = lister.options, lister.informers, lister.records()
    absent = informers.clusters_of(options.owner) - {cluster.key for cluster in desired.clusters}
    left = (
        key for key in absent if options.selects(key) and not is_being_deleted(informers.observe(key), options.owner)
    )
    return sum(key not in records or records[key].cluster.policy.prune for key in left)


def prunable_workloads(desired: Desired | None, lister: Lister) -> int:
    if not desired:
        return 0
    options, informers = lister.options, lister.informers
    absent = informers.workloads_of(options.owner) - {(each.kind, each.key) for each in desired.workloads}
    number = 0
    for kind, key in absent:
        if kind not in lister.workload_kinds or not options.selects_workload(kind, key):
            continue
        observed = informers.observe_workload(kind, key)
        if isinstance(observed.record, WorkloadRecord):
            number += policy_from(observed.record.manifest["metadata"].get("annotations", {})).prune
        elif observed.live and not observed.live.terminating:
            number += policy_from(observed.live.annotations).prune
    return number
