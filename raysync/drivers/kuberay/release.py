"""What depends on the operator's release. raysync cannot see the operator, so it goes by its pods and by the CRD."""

from functools import partial

from raysync.plan.context import ClusterContext
from raysync.problems import Problem
from raysync.spec import refusals
from raysync.spec.cluster import shortened
from raysync.spec.findings import Findings
from raysync.spec.groups import groups_of
from raysync.spec.model import Cluster
from raysync.spec.versions import Release
from raysync.state.record import Driver

_KEEPS_LONG_NAMES: Release = (1, 4)
_NUMBERS_WORKERS: Release = (1, 6)
_SUSPENDS_GROUPS: Release = (1, 6)


def is_at_least(context: ClusterContext, release: Release) -> bool:
    """True where nothing shows the release. It may cost a request, so ask only when the answer matters."""
    # Helm upgrades the operator and leaves its CRD alone, so the pods are the better witness.
    if release <= _NUMBERS_WORKERS and any(pod.index >= 0 for pod in context.observed.pods):
        return True
    installed = context.lookups.crd_release()
    return installed is None or installed >= release


def operators_refusals(context: ClusterContext, cluster: Cluster) -> list[Problem]:
    """What would make the installed operator stop tending the cluster."""
    by_rule = refusals(cluster, Driver.KUBERAY, partial(is_at_least, context))
    return by_rule or _suspended_groups(context, cluster)


def _suspended_groups(context: ClusterContext, cluster: Cluster) -> list[Problem]:
    live = context.raycluster.groups.values() if context.raycluster else ()
    # An older operator accepts it with a feature gate, which somebody who has a suspended group must have opened.
    if any(group.get("suspend") for group in live):
        return []
    findings = Findings(cluster.document)
    for path, group in groups_of(cluster.manifest["spec"]):
        if group.get("suspend") and not is_at_least(context, _SUSPENDS_GROUPS):
            cause = f"{cluster.key}: before KubeRay 1.6, a suspended group makes the operator stop tending the cluster"
            findings.error((*path, "suspend"), cause, "Set replicas and minReplicas to 0 instead, or upgrade KubeRay.")
    return findings.problems


def head_service_name(context: ClusterContext, cluster: Cluster) -> str:
    """The name by which new workers look for the head. Through 1.3 the operator shortens a long one."""
    full, short = cluster.service_name, shortened(cluster.service_name)
    services = {each.name: each for each in context.observed.services}
    if short == full or full in services or not context.raycluster:
        return full
    if short not in services:
        return full if is_at_least(context, _KEEPS_LONG_NAMES) else short
    # A worker with a number comes from an upgraded operator, which has given it the full name.
    made_at = services[short].body["metadata"]["creationTimestamp"]
    upgraded = any(pod.index >= 0 and pod.created_at > made_at for pod in context.observed.pods)
    return full if upgraded else short
