"""A live RayService: which cluster has the traffic, and what Ray Serve last said of each application.

Messages are as the operator stored them. Mask them before they are shown.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from raysync.document import Json
from raysync.lazy import lazy
from raysync.state.snapshot import Object


class ServeState(StrEnum):
    """The states of an application or a deployment that raysync acts on. Serve has others, and adds more."""

    RUNNING = "RUNNING"
    HEALTHY = "HEALTHY"
    DEPLOY_FAILED = "DEPLOY_FAILED"
    UNHEALTHY = "UNHEALTHY"


class Deployment(Struct, frozen=True):
    name: str
    state: str
    message: str

    @property
    def is_broken(self) -> bool:
        return self.state in (ServeState.DEPLOY_FAILED, ServeState.UNHEALTHY)


class Application(Struct, frozen=True):
    name: str
    state: str
    message: str
    deployments: tuple[Deployment, ...]

    @property
    def is_running(self) -> bool:
        return self.state == ServeState.RUNNING

    @property
    def cannot_deploy(self) -> bool:
        return self.state == ServeState.DEPLOY_FAILED

    @property
    def explanation(self) -> str:
        """When replicas fail to start, the application's message only names the deployment, which has the cause."""
        causes = (each.message for each in self.deployments if each.is_broken and each.message)
        return next(causes, self.message)


class ServeCluster(Struct, frozen=True):
    """The active or the pending cluster. The operator names it a moment before it creates it."""

    name: str
    # Empty until its head is ready, and for the active cluster during an upgrade that is not incremental.
    applications: Mapping[str, Application]
    # Only in an incremental upgrade.
    traffic_percent: int | None


class Condition(Struct, frozen=True):
    holds: bool
    reason: str
    message: str
    since: datetime | None


@dataclass(frozen=True)
class LiveRayService:
    resource: Object

    @property
    def spec(self) -> Json:
        return self.resource.body.get("spec") or {}

    @property
    def status(self) -> Json:
        return self.resource.body.get("status") or {}

    @property
    def generation(self) -> int:
        return int(self.resource.body["metadata"].get("generation", 0))

    @lazy
    def active(self) -> ServeCluster | None:
        """The cluster that has the traffic."""
        return _serve_cluster(self.status.get("activeServiceStatus") or {})

    @lazy
    def pending(self) -> ServeCluster | None:
        """The cluster that gets the traffic once its applications run. The first cluster starts as this one."""
        return _serve_cluster(self.status.get("pendingServiceStatus") or {})

    @lazy
    def conditions(self) -> dict[str, Condition]:
        return {each["type"]: _condition(each) for each in self.status.get("conditions") or ()}

    @property
    def endpoints(self) -> int:
        """How many pods take requests."""
        return int(self.status.get("numServeEndpoints") or 0)

    @property
    def is_seen_by_operator(self) -> bool:
        """The status was written after the last edit. What it says of applications can still be from before."""
        return self.status.get("observedGeneration") == self.generation

    @property
    def reported_at(self) -> datetime | None:
        """When the status last changed, by the operator's clock."""
        time = self.status.get("lastUpdateTime")
        return datetime.fromisoformat(time) if time else None

    @property
    def is_ready(self) -> bool:
        return self._holds("Ready")

    @property
    def is_serving(self) -> bool:
        """Also when no pod is ready just now, since the operator reports that late and it may pass."""
        return self.active is not None or self.is_ready

    @property
    def is_upgrading(self) -> bool:
        return self.active is not None and self.pending is not None

    @property
    def is_rolling_back(self) -> bool:
        return self._holds("RollbackInProgress")

    @property
    def is_suspending(self) -> bool:
        return self._holds("Suspending")

    @property
    def is_suspended(self) -> bool:
        return self._holds("Suspended")

    @property
    def timeout(self) -> str | None:
        """The operator's words if ray.io/initializing-timeout has passed. No edit revives such a service."""
        return self._why_not_ready("InitializingTimeout")

    @property
    def rejection(self) -> str | None:
        """Why the operator finds it invalid. It does not say of which generation, and keeps this until pods serve."""
        return self._why_not_ready("ValidationFailed")

    def _holds(self, name: str) -> bool:
        return name in self.conditions and self.conditions[name].holds

    def _why_not_ready(self, reason: str) -> str | None:
        ready = self.conditions.get("Ready")
        return ready.message if ready and not ready.holds and ready.reason == reason else None


def _serve_cluster(status: Json) -> ServeCluster | None:
    if not status.get("rayClusterName"):
        return None
    found = sorted((status.get("applicationStatuses") or {}).items())
    applications = {name: _application(name, each) for name, each in found}
    return ServeCluster(status["rayClusterName"], applications, status.get("trafficRoutedPercent"))


def _application(name: str, status: Json) -> Application:
    deployments = tuple(
        Deployment(deployment, each.get("status", ""), each.get("message", ""))
        for deployment, each in sorted((status.get("serveDeploymentStatuses") or {}).items())
    )
    return Application(name, status.get("status", ""), status.get("message", ""), deployments)


def _condition(found: Json) -> Condition:
    time = found.get("lastTransitionTime")
    since = datetime.fromisoformat(time) if time else None
    return Condition(found.get("status") == "True", found.get("reason", ""), found.get("message", ""), since)
