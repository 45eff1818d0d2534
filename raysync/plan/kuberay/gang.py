"""The operator enlists pods with the batch scheduler itself. raysync adds only what it leaves out or gets wrong."""

from raysync.plan.decision import Decision
from raysync.plan.gangs import fresh_id, gang_for, surviving_id
from raysync.plan.situation import Situation
from raysync.problems import Problem, warning
from raysync.render.gang import application_id
from raysync.spec import annotations as keys
from raysync.spec.gang import YUNIKORN, policy_parameters, scheduling_of
from raysync.spec.model import Cluster
from raysync.state.derived import Additions, with_note
from raysync.state.labels import TASK_GROUPS


def additions(situation: Situation, decision: Decision) -> Additions:
    cluster, added = decision.cluster, {}
    gang = gang_for(situation, cluster)
    if gang and gang.scheduling.scheduler == YUNIKORN and gang.scheduling.gang and gang.members:
        # The operator's own task groups go by minReplicas, zero included, and leave the autoscaler out.
        labels = {keys.GANG: cluster.manifest["metadata"].get("labels", {}).get(keys.GANG, "true")}
        added = {
            "labels": labels | {keys.YUNIKORN_APP: _app_id(situation, decision)},
            "annotations": {TASK_GROUPS: gang.task_groups},
        }
    return with_note(cluster.manifest["metadata"], added, bool(template_policy(cluster)))


def template_policy(cluster: Cluster) -> str:
    """YuniKorn's policy parameters, unless the templates bring their own."""
    if scheduling_of(cluster.head.template.body).scheduler != YUNIKORN:
        return ""
    own = (group.template.body["template"].get("metadata", {}).get("annotations", {}) for group in cluster.groups)
    written = any(keys.YUNIKORN_POLICY in each for each in own)
    return "" if written else policy_parameters(cluster.manifest["metadata"].get("annotations", {}))


def _app_id(situation: Situation, decision: Decision) -> str:
    cluster, operated, doomed = decision.cluster, situation.operated, decision.verdict.doomed
    if not operated:
        return fresh_id(situation, cluster)
    live = operated.resource.labels.get(keys.YUNIKORN_APP, "")
    ending = any(pod.gang_id == live and pod.uid in doomed for pod in situation.heads)
    if (ending and not surviving_id(situation, doomed)) or operated.spec.get("suspend"):
        return fresh_id(situation, cluster)
    # An id of another stem was in Git before, or was put there by hand.
    return live if live.startswith(application_id(cluster, "12345")[:-6]) else application_id(cluster)


def wrong_scheduler(situation: Situation, cluster: Cluster | None) -> Problem | None:
    if not cluster or not (wanted := scheduling_of(cluster.head.template.body).scheduler):
        return None
    current = {group.template.hash for group in cluster.groups}
    other = next((pod for pod in situation.pods if pod.hash in current and pod.scheduler != wanted), None)
    if not other:
        return None
    cause = f"the operator is not set up for {wanted}: it gave {other.name} to {other.scheduler}, so there is no gang"
    return warning(cause, f"Start the operator with --batch-scheduler={wanted}, or use --driver direct.")
