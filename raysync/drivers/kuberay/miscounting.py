"""KubeRay 1.3 can miscount a group while a worker that workersToDelete names is terminating.

It deletes that worker again on every look. If the pod ends between its list and its delete, it counts the pod as a
running one, finds one too many, and deletes any worker for it. Later releases wait until the pod is gone.
"""

from collections.abc import Iterator

from raysync.document import Json
from raysync.drivers.kuberay.counts import counts_of, replicas_in_effect
from raysync.drivers.kuberay.release import is_at_least
from raysync.plan.context import ClusterContext
from raysync.plan.rollout.decision import Decision
from raysync.problems import Problem, warning
from raysync.spec.model import Cluster
from raysync.spec.versions import Release

_COUNTS_RELIABLY: Release = (1, 4)


def is_safer_unnamed(context: ClusterContext, decision: Decision, group: Json, counts: Json) -> bool:
    """Whether raysync deletes the group's victims itself. That does not do for a lower count, which needs names."""
    live = context.raycluster.groups.get(group["groupName"]) if context.raycluster else None
    if not live or live.get("numOfHosts", 1) != group.get("numOfHosts", 1):
        return False
    keeps_count = replicas_in_effect(counts) >= replicas_in_effect(counts_of(live))
    return keeps_count and may_miscount(context, decision.cluster)


def miscount_warnings(context: ClusterContext, decision: Decision) -> Iterator[Problem]:
    for roll in decision.rolls:
        count_falls = roll.effect.delete or roll.effect.surge
        some_stay = roll.goal.replicas or roll.excess
        if roll.goal.target and count_falls and some_stay and may_miscount(context, decision.cluster):
            cause = f"when group {roll.goal.name} shrinks, KubeRay 1.3 can also delete another worker, even a busy one"
            yield warning(cause, "So this waits until nothing runs. Upgrade KubeRay and its CRD to 1.4 or later.")


def may_miscount(context: ClusterContext, cluster: Cluster) -> bool:
    # With autoscaling on, the operator deletes only the pods that are named.
    return not cluster.autoscaling and not is_at_least(context, _COUNTS_RELIABLY)
