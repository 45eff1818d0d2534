"""Whether the version that a RayService holds serves yet, and why it never will.

The operator reads the applications' status, submits the new config, and then writes what it read under the new
generation. So the first status after an edit is of the version before, and a second comes only if something changes.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct

from raysync.drivers.rayservice.prediction import headless_cluster
from raysync.masking import mask_outside_text
from raysync.plan.lookups import Forbidden
from raysync.plan.model import Suspension
from raysync.plan.workload.context import WorkloadContext
from raysync.plan.workload.service.made_once import serve_service_name
from raysync.plan.workload.service.serve_config import applications_of
from raysync.plan.workload.service.shape import Fit, fit
from raysync.plan.workload.service.view import ServiceView
from raysync.problems import Problem
from raysync.spec.kueue.marks import queue_of
from raysync.state.kinds import EVENT
from raysync.state.rayservice import Application, ServeCluster
from raysync.state.rayservice_memory import ServiceMemory
from raysync.text import one_line, some
from raysync.values import replace

# Three of the operator's rounds.
_SETTLE = timedelta(seconds=6)
# Most statuses come to rest sooner, and then the record need not be written again.
_PATIENCE = timedelta(seconds=20)
_EVENT_SECONDS = 5
_SHOWN_LINES = 3
_SHOWN_LENGTH = 600
_REFUSAL = "UpdateDeployments fail: 400"
_TIMED_OUT_REMEDY = "Edit it, and raysync deletes it and makes it again. Or delete it with kubectl."


class Progress(Struct, frozen=True):
    """With neither problem, the version serves."""

    awaited: Problem | None = None
    failure: Problem | None = None
    recheck_seconds: float | None = None


def acknowledged(view: ServiceView, now: datetime) -> ServiceMemory:
    """Notes when an edit was seen, so that a status that keeps changing does not keep the wait going."""
    memory = view.memory
    if not memory.edited_at or memory.acknowledged_at or not view.live.is_seen_by_operator:
        return memory
    if now - memory.edited_at < _PATIENCE or _is_settled(view, now):
        return memory
    return replace(memory, acknowledged_at=now)


def progress_of(context: WorkloadContext, view: ServiceView) -> Progress:
    live = view.live
    if live.spec.get("suspend"):
        return Progress() if live.is_suspended else _awaiting("the operator has yet to delete its clusters")
    if live.timeout:
        return Progress(failure=Problem(f"the operator has given it up: {_said(live.timeout)}", _TIMED_OUT_REMEDY))
    is_settled = _is_settled(view, context.lookups.now())
    if live.rejection and is_settled and _is_rejected_now(view):
        return Progress(failure=Problem(f"the operator refuses it: {_said(live.rejection)}", "Correct the manifest."))
    cluster = live.pending or live.active
    if cluster and not (live.is_seen_by_operator and cluster.applications) and (stuck := _unsubmitted(context, view)):
        return stuck
    if not live.is_seen_by_operator or not cluster:
        return replace(_unseen(view), recheck_seconds=None if is_settled else 1)
    if not is_settled:
        return replace(_awaiting("Ray Serve has yet to report on the new version"), recheck_seconds=1)
    return _of_cluster(view, cluster)


def _is_settled(view: ServiceView, now: datetime) -> bool:
    """Whether the operator has had time to replace a status that was about the version before."""
    memory, reported_at = view.memory, view.live.reported_at
    if not memory.edited_at:
        return True
    if memory.acknowledged_at:
        return now - memory.acknowledged_at >= _SETTLE
    return now - max(memory.edited_at, reported_at or memory.edited_at) >= _SETTLE


def _is_rejected_now(view: ServiceView) -> bool:
    """An old rejection stays in the status. A new one moves its time on, which is in whole seconds."""
    edited_at, reported_at = view.memory.edited_at, view.live.reported_at
    is_recent = not edited_at or not reported_at or reported_at >= edited_at.replace(microsecond=0)
    return is_recent and not view.live.is_seen_by_operator


def _unseen(view: ServiceView) -> Progress:
    if stuck := headless_cluster(view):
        return _awaiting(stuck.cause, stuck.remedy)
    if view.live.pending and not view.live.active:
        # Until a first cluster serves, the operator reports a generation only when something else changes.
        return _awaiting(f"its first cluster, {view.live.pending.name}, has yet to run the new version")
    return _awaiting("the operator has yet to act on it", "Check that the KubeRay operator runs and watches it.")


def _unsubmitted(context: WorkloadContext, view: ServiceView) -> Progress | None:
    """When Serve refuses a config outright, the operator leaves the status alone and says so only in an Event."""
    if not (view.newest and view.newest.head and view.newest.head.ready):
        return None
    service = view.live.resource
    period = int(context.lookups.now().timestamp()) // _EVENT_SECONDS
    about_it = f"involvedObject.uid={service.uid}"
    with suppress(Forbidden):
        for event in context.lookups.listing(EVENT, context.key.namespace, cache_key=period, fields=about_it):
            about, (_, refused, why) = event.get("involvedObject", {}), event.get("message", "").partition(_REFUSAL)
            if refused and (about.get("uid"), about.get("resourceVersion")) == (service.uid, str(service.version)):
                cause = f"Ray Serve refuses serveConfigV2: {_said(why.removeprefix(' Bad Request'))}"
                return Progress(failure=Problem(cause, "Correct it, or go back to the last version."))
    return replace(
        _awaiting("the operator has yet to hand the new version to Ray Serve"), recheck_seconds=_EVENT_SECONDS
    )


def _of_cluster(view: ServiceView, cluster: ServeCluster) -> Progress:
    live, child = view.live, view.newest
    if not child:
        return _awaiting(f"the operator has yet to make the cluster {cluster.name}")
    if live.is_rolling_back:
        return _awaiting(f"the traffic is moving back from the cluster {cluster.name}")
    if view.upgrades_are_off:
        cause = "the operator started no second cluster, so the old version still serves"
        return Progress(failure=Problem(cause, "Set upgradeStrategy.type to NewCluster, or to None to accept that."))
    found = fit(view.config, child.origin)
    if found is Fit.ADDS_GROUPS or (found is Fit.DIFFERENT and view.makes_new_clusters(live.spec)):
        return _awaiting("the operator has yet to act on the edit to rayClusterConfig")
    if child.spec.get("suspend"):
        return _awaiting(str(Suspension(queue_of(view.workload.manifest))))
    wanted = applications_of(view.workload)
    if failed := [each for name, each in cluster.applications.items() if name in wanted and each.cannot_deploy]:
        return Progress(failure=_deploy_failure(view, failed))
    states = [f"{name} has not started" for name in wanted if name not in cluster.applications]
    states += [_state_of(each) for each in cluster.applications.values() if not each.is_running]
    if states:
        return _awaiting(one_line(f"in the cluster {cluster.name}, the application {some(states)}"))
    if live.pending:
        share = "" if cluster.traffic_percent is None else f"; it has {cluster.traffic_percent}%"
        return _awaiting(f"the traffic has yet to move to the cluster {cluster.name}{share}")
    if not live.is_ready:
        return _awaiting(f"no pod of the Service {serve_service_name(view.workload)} is ready")
    return Progress()


def _state_of(application: Application) -> str:
    why = f" ({_said(application.explanation)})" if application.explanation else ""
    return f"{application.name} is {application.state}{why}"


def _deploy_failure(view: ServiceView, failed: list[Application]) -> Problem:
    causes = [f"the application {one_line(each.name)} cannot deploy: {_said(each.explanation)}" for each in failed]
    remedy = "Correct it, or go back to the last version."
    if view.live.active and view.live.pending:
        remedy = f"The old version serves on, from the cluster {view.live.active.name}. {remedy}"
    return Problem(some(causes), remedy)


def _said(message: str) -> str:
    """Serve's messages are mostly tracebacks, whose frames are indented and whose end names the cause."""
    lines = mask_outside_text(message).strip().splitlines()
    telling = [line for line in lines if line.strip() and not line[0].isspace() and not line.startswith("Traceback")]
    text = one_line(" ".join(telling[-_SHOWN_LINES:]))
    return f"...{text[-_SHOWN_LENGTH:]}" if len(text) > _SHOWN_LENGTH else text or "no reason was given"


def _awaiting(cause: str, remedy: str = "") -> Progress:
    return Progress(awaited=Problem(cause, remedy))
