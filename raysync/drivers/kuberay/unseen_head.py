"""A write of a RayCluster can end pods that no step names, so it must not rest on a list that lacks them."""

from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Stale
from raysync.state import labels
from raysync.state.kinds import POD
from raysync.state.pod import pod_from


def refuse_if_head_is_unseen(context: ClusterContext) -> None:
    """If the RayCluster seems to have no head, asks for one again. Raises Stale if one runs."""
    if not context.raycluster or any(pod.is_head for pod in context.observed.pods):
        return
    selector = f"{labels.RAY_CLUSTER}={context.key.name},{labels.RAY_NODE_TYPE}=head"
    this_second = int(context.lookups.now().timestamp())
    heads = context.lookups.listing(POD, context.key.namespace, selector, cache_key=this_second)
    if any(pod.alive and pod.ray_running for pod in map(pod_from, heads)):
        cause = f"the head of {context.key} runs, but was missing from the list of pods"
        raise Stale(cause, "Try again. If this lasts, check any proxy that caches Kubernetes' answers.")
