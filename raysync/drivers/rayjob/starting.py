"""How a run's RayJob is created, and what has to be true first."""

from raysync.document import Json
from raysync.drivers.rayjob.spec import is_queued, is_suspended_by_others, may_be_suspended, submission_mode
from raysync.plan.lookups import Forbidden
from raysync.plan.steps import Stage, create
from raysync.plan.workload.context import WorkloadContext
from raysync.plan.workload.writing import with_start_params
from raysync.problems import Problem
from raysync.render.raycluster import for_operator
from raysync.spec.model import Workload
from raysync.state.kinds import RAYCLUSTER, RAYJOB, Kind
from raysync.state.rayjob import HELD, RUN, Hold, Phase, Run, selected_cluster

# No watch reports what a start waits for.
RECHECK_SECONDS = 2.0

_BATCH_JOB = Kind("batch/v1", "Job", "jobs")


def can_be_held(context: WorkloadContext, job: Workload) -> bool:
    """Whether it would stay suspended until raysync releases it."""
    if not may_be_suspended(job.manifest) or is_suspended_by_others(job):
        return False
    # Kueue can be set up to take jobs that name no queue. Its webhook then suspends them.
    unsuspended = {**job.manifest, "spec": {**_spec_for_operator(job), "suspend": False}}
    admitted = context.lookups.admitted(create(RAYJOB, unsuspended, Stage.PREPARE))
    return not (admitted and admitted["spec"].get("suspend"))


def rayjob_for(job: Workload, run: Run) -> Json:
    metadata, spec = job.manifest["metadata"], _spec_for_operator(job)
    annotations = {**metadata.get("annotations", {}), RUN: run.mark}
    if run.phase is Phase.HELD:
        annotations[HELD] = Hold.BEFORE_START.value
    if run.phase is Phase.HELD or is_queued(job.manifest):
        spec = {**spec, "suspend": True}
    return {**job.manifest, "metadata": {**metadata, "annotations": annotations}, "spec": spec}


def _spec_for_operator(job: Workload) -> Json:
    spec: Json = with_start_params(job.manifest)["spec"]
    if "rayClusterSpec" not in spec:
        return spec
    return {**spec, "rayClusterSpec": for_operator({"spec": spec["rayClusterSpec"]})["spec"]}


def reused_job_id(manifest: Json, earlier: Run | None) -> Problem | None:
    job_id, cluster = manifest["spec"].get("jobId"), selected_cluster(manifest)
    if not earlier or not job_id or (earlier.job_id, earlier.cluster_name) != (job_id, cluster):
        return None
    cause = f"the cluster {cluster} has had a job with the id {job_id}, and Ray would report that one and run nothing"
    return Problem(cause, "Change spec.jobId, or remove it so that each run gets its own.")


def missing_cluster(context: WorkloadContext, job: Workload) -> Problem | None:
    """The job's deadlines would be running while the operator looked for it."""
    name = selected_cluster(job.manifest)
    found = _current(context, RAYCLUSTER) if name else None
    if found is None or any(each["name"] == name and "deletionTimestamp" not in each for each in found):
        return None
    cause = f"it waits for the RayCluster {name}, which its clusterSelector names"
    return Problem(cause, "Create that cluster with the kuberay driver, or correct the name.")


def leftover_submitter(context: WorkloadContext, job: Workload) -> Problem | None:
    """The operator would take the last run's Kubernetes Job, which has the same name, for the new run's."""
    if submission_mode(job.manifest) != "K8sJobMode":
        return None
    name = context.key.name
    if not _current(context, _BATCH_JOB, f"ray.io/originated-from-crd=RayJob,ray.io/originated-from-cr-name={name}"):
        return None
    remedy = f"If it stays, run: kubectl delete job {name} -n {context.key.namespace}"
    return Problem("the Kubernetes Job that submitted the last run is still there", remedy)


def _current(context: WorkloadContext, kind: Kind, selector: str = "") -> list[Json] | None:
    """The metadata of each such object in the namespace; None without permission to know."""
    moment = context.lookups.now().timestamp() // RECHECK_SECONDS
    try:
        return [each["metadata"] for each in context.lookups.listing(kind, context.key.namespace, selector, moment)]
    except Forbidden:
        return None
