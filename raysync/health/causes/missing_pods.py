"""Why a pod that should exist does not. There is no pod to look at, so the evidence is elsewhere."""

from raysync.health.evidence import Evidence
from raysync.health.model import Cause, Code, cause
from raysync.plan.lookups import Admission
from raysync.plan.preflight.checks import sample_pod
from raysync.plan.preflight.quota import Pods, check_quotas
from raysync.spec.model import Group
from raysync.state.kinds import QUOTA
from raysync.state.raycluster import LiveRayCluster, neglect

_CREATION_SECONDS = 10
_MORE_QUOTA = "Raise the quota or ask for less."


def why_missing(evidence: Evidence, group: Group, missing: int) -> Cause:
    context = evidence.context
    source = context.driver.source_of_pods(context)
    if source and (found := _from_operator(evidence, source)):
        return found
    pod = sample_pod(context, group.template)
    quotas = evidence.listing(QUOTA, context.key.namespace) or []
    # One pod decides: if it fits, the quota is not why none was made.
    if check_quotas(quotas, [Pods(group.name, pod["spec"], 1)], [])[0]:
        shortfalls = [each.cause for each in check_quotas(quotas, [Pods(group.name, pod["spec"], missing)], [])[0]]
        # Without the amounts, groups that one quota holds up share one cause.
        return cause(Code.QUOTA, f"its pods are refused: {shortfalls[0].partition(': ')[0]}", shortfalls, _MORE_QUOTA)
    outcome = context.lookups.dry_run(pod, f"missing {group.template.hash}")
    if outcome.admission is Admission.OVER_QUOTA:
        return cause(Code.QUOTA, "its pods are refused by a ResourceQuota", [outcome.message], _MORE_QUOTA)
    if outcome.admission in (Admission.REJECTED, Admission.NO_SERVICE_ACCOUNT):
        why = outcome.message or "its service account does not exist"
        return cause(Code.ADMISSION, "Kubernetes refuses its pods", [why], "Correct the template, or the policy.")
    if source:
        return cause(Code.STARTING, "the operator has yet to create some pods")
    paused = context.record and context.record.paused
    if not paused and _under_way(evidence):
        return cause(Code.STARTING, "some pods have yet to be created")
    admitted = outcome.admission is Admission.ADMITTED
    known = "no quota or policy refuses them" if admitted else "admission could not be checked"
    step = f"Run `raysync resume {context.key}`." if paused else "Run `raysync apply`, or check that sync runs."
    return cause(Code.NOT_CREATED, "some pods are missing, and nothing has created them yet", [known], step)


def _under_way(evidence: Evidence) -> bool:
    """Whether somebody is evidently creating or replacing the cluster's pods."""
    context = evidence.context
    times = [pod.created_at for pod in context.pods]
    times += [each.body["metadata"]["creationTimestamp"] for each in context.observed.services]
    leaving = any(pod.terminating and not pod.overdue(evidence.now) for pod in context.pods)
    return leaving or any(evidence.age(each) < _CREATION_SECONDS for each in times)


def _from_operator(evidence: Evidence, raycluster: LiveRayCluster) -> Cause | None:
    if problem := neglect(evidence.context.observed, evidence.now):
        invalid = evidence.said(raycluster.resource.uid)
        if not invalid:
            return cause(
                Code.NO_OPERATOR, problem.cause, ["it has no status, Service or pod"], problem.remedy, final=True
            )
    conditions = raycluster.resource.body.get("status", {}).get("conditions") or ()
    failures = (each for each in conditions if each["type"] == "ReplicaFailure" and each.get("status") != "False")
    for message in (each.get("message", "") for each in failures):
        # The operator stops at the first refusal, so this explains the later groups too.
        if "exceeded quota" in message:
            return cause(Code.QUOTA, "the operator's pods are refused by a ResourceQuota", [message], _MORE_QUOTA)
        return cause(Code.ADMISSION, "Kubernetes refuses the operator's pods", [message], "Correct the template.")
    reasons = ("InvalidRayClusterSpec", "InvalidRayClusterMetadata", "InvalidRayClusterStatus", "FailedToCreateService")
    for event in evidence.events(raycluster.resource.uid, *reasons)[-1:]:
        if evidence.age(event.get("lastTimestamp") or event.get("eventTime")) < 3600 and not _edited_after(
            raycluster, event
        ):
            summary = "the operator has stopped tending the RayCluster"
            return cause(Code.INVALID_SPEC, summary, [event.get("message", "")], "Correct what it names.")
    return None


def _edited_after(raycluster: LiveRayCluster, event: dict[str, str]) -> bool:
    seen = (event.get("lastTimestamp") or event.get("eventTime") or "")[:19]
    return any(editor.time[:19] > seen for editor in raycluster.resource.editors)
