"""What can hold up a RayService and a RayJob alike: the operator, Kueue, or a missing object."""

from raysync.health.evidence import last_seen, moment
from raysync.health.model import Cause, Code, cause
from raysync.health.workload_evidence import WorkloadEvidence
from raysync.plan.model import Suspension
from raysync.spec.kueue import marks
from raysync.state.raycluster import is_managed_elsewhere, is_overdue
from raysync.state.snapshot import Object

_DELETION_SECONDS = 600
# Each warning of the operator, what it means, and the Event that tells that a later try worked.
_REFUSALS = {
    "FailedToCreateRayCluster": ("the operator cannot create its RayCluster", "CreatedRayCluster"),
    "FailedToUpdateRayCluster": ("the operator cannot update its RayCluster", "UpdatedRayCluster"),
    "FailedToCreateService": ("the operator cannot create its Service", "CreatedService"),
    "FailedToCreateGateway": ("the operator cannot create its Gateway", "CreatedGateway"),
    "FailedToCreateHTTPRoute": ("the operator cannot create its HTTPRoute", "CreatedHTTPRoute"),
    "FailedToCreateRayJobSubmitter": ("the operator cannot create its submitter", "CreatedRayJobSubmitter"),
    "FailedToUpdateServeApplications": ("Ray Serve refuses its serveConfigV2", "UpdatedServeApplications"),
}
# The operator also warns while a new head's dashboard does not listen yet. These words come with an answer.
_SERVE_ANSWERED = "UpdateDeployments fail: 4"
# Two writers met, or the operator's cache was behind.
_PASSING = ("the object has been modified", "already exists")


def why_absent(evidence: WorkloadEvidence) -> Cause:
    if evidence.record and evidence.record.paused:
        step = f"Run `raysync resume {evidence.kind.lower()}/{evidence.key}`."
    else:
        step = "Run `raysync apply`, or check that sync runs."
    return cause(Code.NOT_CREATED, f"the {evidence.kind} does not exist", (), step)


def why_terminating(evidence: WorkloadEvidence, live: Object) -> Cause:
    metadata = live.body["metadata"]
    is_stuck = evidence.general.age(metadata["deletionTimestamp"]) > _DELETION_SECONDS
    summary = f"it is being deleted, and the finalizer {', '.join(metadata.get('finalizers', ()))} holds it"
    step = "If this lasts, check that the KubeRay operator runs."
    return cause(Code.STUCK_TERMINATING if is_stuck else Code.BEING_DELETED, summary, (), step)


def why_queued(evidence: WorkloadEvidence, live: Object) -> Cause:
    selector = f"{marks.JOB_UID}={live.uid}"
    command = f"kubectl describe workloads.kueue.x-k8s.io -n {evidence.key.namespace} -l {selector}"
    # Kueue says why it stopped one, as for a preemption, in an Event.
    stopped = evidence.general.said(live.uid, "Stopped")[-1:]
    summary = str(Suspension(marks.queue_of(live.body)))
    return cause(Code.QUEUED, summary, stopped, f"To see what it waits for, run: {command}")


def invalid(evidence: WorkloadEvidence, message: str) -> Cause:
    return cause(Code.INVALID_SPEC, f"the operator rejects the {evidence.kind}", [message], "Correct what it names.")


def operator_trouble(evidence: WorkloadEvidence, live: Object) -> list[Cause]:
    """What the operator has complained of since the last edit and not got past, or that there is no operator."""
    edited = max(filter(None, (moment(each.time) for each in live.editors)), default=None)
    events = sorted(evidence.general.events(live.uid), key=last_seen)
    found: dict[str, Cause] = {}
    for event in events:
        reason, message = event.get("reason", ""), event.get("message", "")
        if edited and last_seen(event) < edited:
            continue
        if reason in (f"Invalid{evidence.kind}Spec", f"Invalid{evidence.kind}Metadata"):
            found["invalid"] = invalid(evidence, message)
        elif reason in _REFUSALS and _is_refusal(reason, message):
            summary, mended_by = _REFUSALS[reason]
            found[mended_by] = cause(Code.OPERATOR_REFUSED, summary, [message], "Correct what it names.")
        elif reason in found:
            del found[reason]
    if not found and _is_neglected(evidence, live):
        summary = f"the {evidence.kind} CRD is installed, but no operator acts on it"
        step = f"Start the KubeRay operator, and have it watch namespace {evidence.key.namespace}."
        return [cause(Code.NO_OPERATOR, summary, ["it has no status and no cluster"], step, final=True)]
    return list(found.values())


def _is_refusal(reason: str, message: str) -> bool:
    if reason == "FailedToUpdateServeApplications":
        return _SERVE_ANSWERED in message
    return not any(words in message for words in _PASSING)


def _is_neglected(evidence: WorkloadEvidence, live: Object) -> bool:
    if live.body.get("status") or evidence.observed.children or is_managed_elsewhere(live.body):
        return False
    return is_overdue(live, evidence.general.now, evidence.workload_lookups.operator_known(evidence.key.namespace))
