"""Which YuniKorn application a cluster's new pods join: the running one, or a new one when the gang starts afresh."""

from collections.abc import Collection

from raysync.plan.context import ClusterContext
from raysync.plan.rollout.decision import Decision
from raysync.render.gang.definitions import GENERATION_LENGTH, Gang, application_id, application_stem
from raysync.spec.annotations import YUNIKORN_APP
from raysync.spec.gang import YUNIKORN, scheduling_of
from raysync.spec.model import Cluster
from raysync.state.raycluster import LiveRayCluster
from raysync.values import replace


def gang_to_join(context: ClusterContext, decision: Decision) -> Gang | None:
    """For pods that raysync makes."""
    gang = context.gang_of(decision.cluster)
    if not gang or gang.scheduling.scheduler != YUNIKORN:
        return gang
    surviving = _surviving_id(context, decision.head_decision.replaced_with_head)
    return replace(gang, app_id=surviving or _fresh_id(context, decision.cluster))


def head_comes_first(context: ClusterContext, decision: Decision) -> bool:
    """A new application's first pod owns its placeholders. A worker could be rolled away while the gang waits."""
    if not scheduling_of(decision.cluster.head.template.body).is_yunikorn_gang:
        return False
    old_head_remains = any(not pod.alive for pod in context.heads)
    return old_head_remains and not _surviving_id(context, decision.head_decision.replaced_with_head)


def id_for_raycluster(context: ClusterContext, decision: Decision, raycluster: LiveRayCluster | None) -> str:
    """The id to label a RayCluster with, from which the operator copies it to pods. "" for no label."""
    cluster, going = decision.cluster, decision.head_decision.replaced_with_head
    if not raycluster or raycluster.spec.get("suspend"):
        return _fresh_id(context, cluster)
    labelled, surviving = raycluster.resource.labels.get(YUNIKORN_APP, ""), _surviving_id(context, going)
    if not surviving and any(pod.gang_id == labelled and pod.uid in going for pod in context.pods):
        return _fresh_id(context, cluster)
    if labelled.startswith(application_stem(cluster)):
        return labelled
    # It was edited by hand, or never set. With any id but the running pods', the next pod would ask for a second gang.
    if any(pod.alive and pod.uid not in going for pod in context.pods):
        return surviving or scheduling_of(cluster.head.template.body).app_id
    return _fresh_id(context, cluster)


def _surviving_id(context: ClusterContext, replaced_with_head: Collection[str]) -> str:
    """The application that new pods join. A pod that was never bound counts too, or each round would start another."""
    staying = (pod for pod in context.pods if pod.alive and pod.uid not in replaced_with_head)
    return next((pod.gang_id for pod in sorted(staying, key=lambda pod: not pod.is_head) if pod.gang_id), "")


def _fresh_id(context: ClusterContext, cluster: Cluster) -> str:
    """Only an id from Git is ever used as it is. A derived one could be a pruned cluster's, or a namesake's."""
    as_given = scheduling_of(cluster.head.template.body).app_id and not context.record and not context.pods
    return application_id(cluster, "" if as_given else context.lookups.new_id()[:GENERATION_LENGTH])
