"""A live RayService together with its clusters, and what each of those was made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from raysync.document import Json
from raysync.lazy import lazy
from raysync.plan.matching import includes
from raysync.plan.workload.service.shape import WORKERS, Fit, canonical_config, first_groups, fit, groups_in, shape_of
from raysync.spec.model import HEAD, Workload
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state.pod import Pod
from raysync.state.rayservice import LiveRayService
from raysync.state.rayservice_memory import ServiceMemory
from raysync.state.snapshot import Object, ObservedCluster

CLUSTER = "rayClusterConfig"
_OPERATORS_HASH = "ray.io/hash-without-replicas-and-workers-to-delete"


class Strategy(StrEnum):
    NEW_CLUSTER = "NewCluster"
    INCREMENTAL = "NewClusterWithIncrementalUpgrade"
    NONE = "None"
    # The operator's ENABLE_ZERO_DOWNTIME decides.
    UNSET = ""


def strategy_of(spec: Json) -> Strategy:
    given = (spec.get("upgradeStrategy") or {}).get("type")
    return next((each for each in Strategy if each == given), Strategy.UNSET)


@dataclass(frozen=True)
class Child:
    """One of the service's RayClusters."""

    resource: Object
    pods: tuple[Pod, ...]
    # The rayClusterConfig that it was made from. Its own spec also has what the autoscaler and admission did since.
    origin: Json

    @property
    def name(self) -> str:
        return self.resource.name

    @property
    def hash(self) -> str:
        return _hash_of(self.resource)

    @lazy
    def spec(self) -> Json:
        return canonical_config(self.resource.body.get("spec") or {})

    @property
    def head(self) -> Pod | None:
        return next((pod for pod in self.pods if pod.group == HEAD), None)


@dataclass(frozen=True)
class ServiceView:
    live: LiveRayService
    clusters: Mapping[str, ObservedCluster]
    memory: ServiceMemory

    @classmethod
    def of(cls, live: Object, clusters: Mapping[str, ObservedCluster], memory: Json) -> "ServiceView":
        """`memory` is the record's, or empty if there is no record."""
        return cls(LiveRayService(live), clusters, ServiceMemory.read(memory))

    @lazy
    def workload(self) -> Workload:
        return workload_from(canonical_workload(self.live.resource.body, ""))

    @property
    def config(self) -> Json:
        return self.live.spec.get(CLUSTER) or {}

    @lazy
    def active(self) -> Child | None:
        return self.child(self.live.active.name) if self.live.active else None

    @lazy
    def pending(self) -> Child | None:
        return self.child(self.live.pending.name) if self.live.pending else None

    @property
    def newest(self) -> Child | None:
        """The cluster with which the operator compares the spec. None while it does not exist yet."""
        return self.pending if self.live.pending else self.active

    @lazy
    def upgrades_are_off(self) -> bool:
        """The operator has seen that a new cluster is needed and started none, as with ENABLE_ZERO_DOWNTIME=false."""
        if strategy_of(self.live.spec) is not Strategy.UNSET or not self.live.is_seen_by_operator:
            return False
        return self.newest is not None and fit(self.config, self.newest.origin) is Fit.DIFFERENT

    def makes_new_clusters(self, spec: Json) -> bool:
        strategy = strategy_of(spec)
        return not self.upgrades_are_off if strategy is Strategy.UNSET else strategy is not Strategy.NONE

    def child(self, name: str) -> Child | None:
        observed = self.clusters.get(name)
        if not observed or not (resource := observed.raycluster) or resource.terminating:
            return None
        origin = self.memory.origins.get(_hash_of(resource)) or self._likely_origin(resource)
        return Child(resource, tuple(pod for pod in observed.pods if pod.alive), origin)

    def _likely_origin(self, cluster: Object) -> Json:
        """For a cluster that raysync has written nothing since. Admission may have changed its own spec."""
        own: Json = cluster.body.get("spec") or {}
        config = first_groups(self.config, len(own.get(WORKERS) or ()))
        if list(groups_in(config)) != list(groups_in(own)):
            return own
        # Somebody may have respelt the service with no effect so far, whereas the cluster has the hashed spelling.
        is_compared = self.live.is_seen_by_operator and strategy_of(self.live.spec) is not Strategy.NONE
        if not is_compared and shape_of(own) == shape_of(config):
            return own
        if is_compared and (self._is_newer_than_spec(cluster) or self._is_accepted(cluster)):
            return config
        return config if includes(shape_of(own), shape_of(config)) else own

    def _is_newer_than_spec(self, cluster: Object) -> bool:
        """Both times are the API server's, in one format."""
        edited_at = max((each.time for each in self.live.resource.editors), default=None)
        return bool(edited_at and cluster.body["metadata"].get("creationTimestamp", "") > edited_at)

    def _is_accepted(self, cluster: Object) -> bool:
        """The operator is sure to replace a cluster that does not fit the spec, and has not begun to."""
        surely_upgrades = strategy_of(self.live.spec) is not Strategy.UNSET
        is_only_one = not self.live.pending and self.live.active is not None and self.live.active.name == cluster.name
        return surely_upgrades and is_only_one


def _hash_of(cluster: Object) -> str:
    return cluster.annotations.get(_OPERATORS_HASH, cluster.uid)
