"""Pods that Kubernetes has not failed, but that their YuniKorn application will never start."""

from collections.abc import Sequence

from raysync.state.pod import Ending, Pod
from raysync.values import replace


def with_failed_gangs(pods: Sequence[Pod]) -> tuple[Pod, ...]:
    """YuniKorn fails a gang's pods one by one. A pod that joined those still left would wait for ever."""
    failed = {pod.gang_id for pod in pods if pod.ending is Ending.GANG_FAILED}
    if not failed:
        return tuple(pods)
    return tuple(
        replace(pod, judged_ending=Ending.GANG_FAILED) if pod.gang_id in failed and not pod.node else pod
        for pod in pods
    )


def with_stragglers(pods: Sequence[Pod], app_id: str) -> tuple[Pod, ...]:
    """An operator that is a write behind makes workers for the application before `app_id`, where they never start."""
    if not app_id or not any(pod.is_head and pod.alive and pod.gang_id == app_id for pod in pods):
        return tuple(pods)
    return tuple(replace(pod, judged_ending=Ending.LEFT_BEHIND) if _is_straggler(pod, app_id) else pod for pod in pods)


def _is_straggler(pod: Pod, app_id: str) -> bool:
    waits_in_a_gang = pod.alive and not pod.node and bool(pod.gang_checksum)
    return waits_in_a_gang and not pod.is_head and pod.gang_id not in ("", app_id)
