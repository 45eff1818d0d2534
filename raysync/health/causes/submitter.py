"""Why a RayJob has not reached Ray: the cluster that it selects, or the pod that submits it."""

from datetime import datetime

from raysync.health.causes import containers
from raysync.health.causes.scheduling import why_unscheduled
from raysync.health.evidence import Sighting, last_seen
from raysync.health.model import Cause, Code, cause
from raysync.health.workload_evidence import WorkloadEvidence
from raysync.plan.lookups import Forbidden
from raysync.spec.model import Key
from raysync.state.kinds import RAYCLUSTER
from raysync.state.snapshot import Object
from raysync.values import replace

_LAST_LINES = 6


def missing_cluster(evidence: WorkloadEvidence, name: str) -> Cause | None:
    """None if the RayCluster that a job selects exists, or may not be read."""
    key = Key(evidence.key.namespace, name)
    try:
        if evidence.lookups.get(RAYCLUSTER, key):
            return None
    except Forbidden:
        evidence.general.unseen[RAYCLUSTER.plural] = None
        return None
    summary = f"its clusterSelector matches nothing: there is no RayCluster {name} in namespace {key.namespace}"
    if evidence.workload_lookups.pods(key):
        step = "A cluster of the direct driver has no RayCluster. Select one of the kuberay driver."
    else:
        step = "Create that cluster, or correct the selector."
    return cause(Code.NO_CLUSTER, summary, (), step)


def why_not_submitted(evidence: WorkloadEvidence, live: Object) -> Cause | None:
    """For K8sJobMode. None if nothing shows to be wrong with the submitter."""
    pods = [Sighting(each) for each in evidence.workload_lookups.submitters(live.body)]
    if not pods:
        return _why_no_pod(evidence, live)
    # While a retry starts, the attempt before it has the cause.
    failed = [pod for pod in pods if any(each.failure.get("exitCode") for each in pod.containers)]
    pod = (failed or pods)[-1]
    found = _trouble_of(evidence, pod)
    return found and replace(found, summary=f"the submitter: {found.summary}", pods=(pod.pod.name,))


def _trouble_of(evidence: WorkloadEvidence, pod: Sighting) -> Cause | None:
    if not pod.pod.node:
        return why_unscheduled(evidence.general, pod)
    for container in pod.containers:
        if code := container.failure.get("exitCode"):
            lines = evidence.general.log(pod, container, failed=True)[-_LAST_LINES:]
            summary = f"{container.name} exited with {code} ({container.failure.get('reason', 'no reason given')})"
            step = f"Run: kubectl logs -n {pod.key.namespace} {pod.key.name} -c {container.name}"
            return cause(Code.CRASH, summary, lines, step)
    waiting = (each for each in pod.containers if not each.state("running") and not each.state("terminated"))
    first = next(waiting, None)
    return containers.why_not_started(evidence.general, pod, first) if first else None


def _why_no_pod(evidence: WorkloadEvidence, live: Object) -> Cause | None:
    """The Kubernetes Job has the RayJob's name, and says in an Event why its pod was refused."""
    created = datetime.fromisoformat(live.body["metadata"]["creationTimestamp"])
    for event in reversed(evidence.general.events_about("Job", live.name)):
        if event.get("reason") == "FailedCreate" and last_seen(event) >= created:
            message = event.get("message", "")
            if "quota" in message:
                step = "Raise the quota, or ask for less in submitterPodTemplate."
                return cause(Code.QUOTA, "the submitter: its pod is refused by a ResourceQuota", [message], step)
            step = "Correct submitterPodTemplate, or the policy."
            return cause(Code.ADMISSION, "the submitter: Kubernetes refuses its pod", [message], step)
    return None
