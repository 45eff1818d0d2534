"""The requests that stand, in words. Plans, status, the app's state and the history all use these."""

from datetime import datetime

from raysync.masking import mask_text
from raysync.plan.requests.pausing import PauseState
from raysync.plan.requests.restarting import is_under_way
from raysync.plan.requests.scaling import why_not_scaled
from raysync.spec.model import Cluster
from raysync.state.requests import Adoption, Pause, Restart, Scale, stamp
from raysync.state.snapshot import ObservedCluster, ObservedWorkload
from raysync.text import count, group_title, one_line

_LENGTH = 400


def what_is_asked(request: Pause | Restart | Scale | Adoption) -> str:
    match request:
        case Pause():
            until = f" until {stamp(request.until)}" if request.until else ""
            return f"paused{until}: {mask_text(request.reason)}" if request.reason else f"paused{until}"
        case Restart():
            return f"a restart of {group_title(request.group)}"
        case Scale():
            return f"group {request.group} scaled to {count(request.replicas, 'replica')} until {stamp(request.until)}"
        case Adoption():
            return "its adoption is approved"


def standing_requests(
    observed: ObservedCluster | ObservedWorkload, cluster: Cluster | None, now: datetime
) -> tuple[str, ...]:
    """`cluster` is the spec that overrides are judged by."""
    requests, pause = observed.requests, PauseState.of(observed, now).in_force
    lines = [_with_asker(each) for each in (pause, requests.adoption) if each]
    if isinstance(observed, ObservedCluster):
        lines += [_with_asker(each) for each in requests.restarts if is_under_way(each, observed.pods)]
    for scale in (each for each in requests.scales if now < each.until):
        obstacle = why_not_scaled(cluster, scale.group, scale.replicas) if cluster else None
        lines.append(f"{_with_asker(scale)}, which has no effect: {obstacle.cause}" if obstacle else _with_asker(scale))
    lines += [f"the request {slot} cannot be read by this release, and is ignored" for slot in requests.unreadable]
    return tuple(one_line(line, _LENGTH) for line in lines)


def _with_asker(request: Pause | Restart | Scale | Adoption) -> str:
    return f"{what_is_asked(request)} (asked by {request.asked.by} at {stamp(request.asked.at)})"
