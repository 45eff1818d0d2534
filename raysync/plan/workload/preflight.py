"""Finds out before anything is recorded or deleted whether a workload would be accepted, and its pods could start."""

from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.driver import ClusterDriver
from raysync.plan.lookups import Admission
from raysync.plan.model import Block, Reason
from raysync.plan.namespaces import is_declared
from raysync.plan.preflight.checks import Preflight, preflight_whole_cluster
from raysync.plan.steps import Step, Verb
from raysync.plan.workload.context import WorkloadContext
from raysync.plan.workload.desired import DesiredWorkload
from raysync.plan.workload.writing import with_start_params
from raysync.problems import Problem
from raysync.spec.model import Cluster, Workload, WorkloadKind
from raysync.state.kinds import WORKLOAD_KINDS
from raysync.state.record import digest
from raysync.state.snapshot import ObservedCluster
from raysync.values import replace


def preflight(
    context: WorkloadContext, desired: DesiredWorkload, wanted: Workload, step: Step | None, driver: ClusterDriver
) -> Preflight:
    """`step` is the next write of the object. `driver` answers for the operator."""
    # A job that is run again has the recorded spec, and its predecessor goes only if that would still be accepted.
    is_news = context.recorded is not wanted or (step is not None and step.verb is Verb.DELETE)
    if step is None and (context.live or not is_news):
        return Preflight()
    if not is_news and step and step.verb is Verb.PATCH:
        return Preflight()
    if problem := _refusal(context, desired, wanted, step):
        return Preflight([Block(Reason.PREFLIGHT, replace(problem, file=wanted.file))])
    # Healing is not held up by what might go wrong with a pod, and a patch of the marks alone changes none.
    only_marks = step is not None and step.verb is Verb.PATCH and "spec" not in (step.body or {})
    if not wanted.cluster or not is_news or only_marks:
        return Preflight()
    is_update = step is not None and step.verb is Verb.PATCH
    return _check_cluster(context, desired, wanted.cluster, driver, is_update=is_update)


def _refusal(context: WorkloadContext, desired: DesiredWorkload, wanted: Workload, step: Step | None) -> Problem | None:
    rejects = f"Kubernetes rejects the {context.kind}"
    if step and step.verb is Verb.PATCH:
        message = context.lookups.dry_write(_at_any_version(step))
        return Problem(f"{rejects}: {message}", "Correct the manifest.") if message else None
    body = with_start_params(wanted.manifest)
    answer = context.lookups.dry_create(WORKLOAD_KINDS[context.kind], body, digest(body))
    will_exist = context.options.create_namespace or is_declared(context.key.namespace, desired.companions)
    if answer.admission is Admission.NO_NAMESPACE and not will_exist:
        return Problem(f"the namespace {context.key.namespace} does not exist", "Pass --create-namespace.")
    # A quota on the number of objects has room again once the predecessor is gone.
    if answer.admission is Admission.OVER_QUOTA and not context.live:
        return Problem(f"{rejects}: {answer.message}", "Raise the quota.")
    if answer.admission is Admission.REJECTED:
        return Problem(f"{rejects}: {answer.message}", "Correct the manifest.")
    return None


def _at_any_version(step: Step) -> Step:
    """The operator writes the status all the time, and a conflict would pass for an acceptance."""
    assert step.body
    metadata = {key: value for key, value in step.body["metadata"].items() if key != "resourceVersion"}
    return replace(step, body={**step.body, "metadata": metadata})


def _check_cluster(
    context: WorkloadContext, desired: DesiredWorkload, cluster: Cluster, driver: ClusterDriver, *, is_update: bool
) -> Preflight:
    before = context.recorded.cluster if context.recorded and is_update else None
    known = {group.template.hash for group in before.groups} if before else set()
    untried = [group for group in cluster.groups if group.template.hash not in known]
    if not untried or (is_update and context.kind is WorkloadKind.JOB):
        return Preflight()
    # The operator's pods have no hash, so each counts for as much as a new pod of its group.
    leaving = tuple(replace(pod, judged_hash=pod.group) for child in context.children.values() for pod in child.pods)
    nested = ClusterContext(
        cluster.key, context.options, context.lookups, ObservedCluster(), driver, None, cluster, None, leaving
    )
    source = DesiredCluster(cluster.key, source_has_errors=desired.source_has_errors, companions=desired.companions)
    # For an upgrade, the rules of a RayService count both of its clusters against the quotas.
    return preflight_whole_cluster(nested, cluster, source, untried, with_quotas=not is_update)
