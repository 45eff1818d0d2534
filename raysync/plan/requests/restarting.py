"""Marks the pods that somebody has asked to restart. They then roll as pods with old configuration do."""

from collections.abc import Sequence

from raysync.spec import manifest_digest
from raysync.spec.model import Cluster
from raysync.state.pod import Pod
from raysync.state.requests import Requests, Restart
from raysync.values import replace


def marked_for_restart(pods: tuple[Pod, ...], requests: Requests) -> tuple[Pod, ...]:
    asked = {uid for restart in requests.restarts for uid in restart.pods}
    return tuple(replace(pod, restart_asked=True) if pod.uid in asked else pod for pod in pods)


def is_under_way(restart: Restart, pods: Sequence[Pod]) -> bool:
    return any(pod.uid in restart.pods and not pod.terminating for pod in pods)


def consents_to_new_head(requests: Requests, head: Pod | None, cluster: Cluster) -> bool:
    """Only under the spec that was in force when it was given, so that no later commit gets through on it."""
    return head is not None and any(
        head.uid in restart.pods and restart.consented_spec == manifest_digest(cluster.manifest)
        for restart in requests.restarts
    )
