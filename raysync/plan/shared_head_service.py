"""A head Service that both a RayCluster and a workload of its name want. The operator gives it to the workload."""

from contextlib import suppress

from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Forbidden, Lookups
from raysync.problems import Problem, warning
from raysync.spec.model import Key, Workload, WorkloadKind
from raysync.state import labels
from raysync.state.kinds import RAYCLUSTER, RAYJOB, SERVICE, WORKLOAD_KINDS
from raysync.state.snapshot import Object, parent_of

_REMEDY = "Rename one of them, or set another spec.headGroupSpec.headService.metadata.name in the RayCluster."


def made_for_workload(service: Object) -> Problem | None:
    for owner in service.body["metadata"].get("ownerReferences") or ():
        if owner["kind"] in WORKLOAD_KINDS:
            return Problem(f"the Service {service.name} belongs to the {owner['kind']} {owner['name']}", _REMEDY)
    return None


def held_by_workload(context: ClusterContext, service: Object) -> Problem | None:
    """The operator would undo a repair within seconds, and each of the two writes would set off the next."""
    selected = (service.body["spec"].get("selector") or {}).get(labels.RAY_CLUSTER, "")
    raycluster = context.observed.find(RAYCLUSTER, selected)
    if not raycluster or raycluster.terminating or not (parent := parent_of(raycluster)):
        return None
    kind, key = parent
    if service.name != f"{key.name}-head-svc" or (kind is WorkloadKind.JOB and not _may_run(context.lookups, key)):
        return None
    cause = (
        f"the Service {service.name} leads to the cluster of the {kind} {key.name}, and the operator keeps it so. "
        "Workers that start now do not find this cluster's head"
    )
    return warning(cause, _REMEDY)


def taken_by(workload: Workload, lookups: Lookups) -> Problem | None:
    """For one that is about to start. The RayCluster may be another app's, or nobody's."""
    namespace, name = workload.key
    with suppress(Forbidden):
        service = lookups.get(SERVICE, Key(namespace, f"{name}-head-svc")) if workload.cluster else None
        if service and not made_for_workload(service) and (cluster := service.labels.get(labels.RAY_CLUSTER)):
            cause = (
                f"the operator will point the Service {service.name} away from the RayCluster {cluster}, "
                "whose workers find their head through it"
            )
            return warning(cause, _REMEDY)
    return None


def _may_run(lookups: Lookups, key: Key) -> bool:
    """The operator tends a job's Service only while the job runs."""
    try:
        job = lookups.get(RAYJOB, key)
    except Forbidden:
        return True
    return job is not None and (job.body.get("status") or {}).get("jobDeploymentStatus") == "Running"
