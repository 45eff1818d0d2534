"""One cluster as planning finds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from raysync.lazy import lazy
from raysync.plan.config.state import ConfigState
from raysync.plan.driver import ClusterDriver, GroupSize
from raysync.plan.lookups import Lookups
from raysync.plan.options import Options
from raysync.plan.requests.scaling import overridden_count
from raysync.plan.selecting_jobs import selecting_jobs
from raysync.plan.work import Work
from raysync.render import Identity
from raysync.render.gang.definitions import Gang
from raysync.spec.model import Cluster, Group, Key, Template
from raysync.state import labels
from raysync.state.pod import Pod
from raysync.state.raycluster import LiveRayCluster
from raysync.state.record import Record
from raysync.state.snapshot import ObservedCluster
from raysync.values import replace


@dataclass(frozen=True)
class ClusterContext:
    """All that one round knows of one cluster: what Git wants, what was recorded, and what is running."""

    key: Key
    options: Options
    lookups: Lookups
    observed: ObservedCluster
    driver: ClusterDriver
    record: Record | None
    # What Git says; None if the cluster left the source.
    wanted: Cluster | None
    # The spec in force: the record's, or else the best that the driver can tell.
    recorded: Cluster | None
    # The cluster's pods, with those that are being adopted.
    pods: tuple[Pod, ...] = ()
    # For each adopted group, the hash that its unmarked pods count as having.
    baseline: Mapping[str, str] = field(default_factory=dict)
    # Filled in and read by the kuberay driver alone.
    raycluster: LiveRayCluster | None = None
    config: ConfigState = field(default_factory=ConfigState)

    @lazy
    def heads(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.is_head]

    @lazy
    def head(self) -> Pod | None:
        return next((pod for pod in self.heads if not pod.terminating), None)

    @lazy
    def workers(self) -> dict[str, list[Pod]]:
        groups: dict[str, list[Pod]] = {}
        for pod in self.pods:
            if not pod.is_head:
                groups.setdefault(pod.group, []).append(pod)
        return groups

    @lazy
    def work(self) -> Work:
        holds_unknown = any(each.policy.holds_unknown_work for each in (self.wanted, self.recorded) if each)
        return Work(self.lookups, self.recorded or self.wanted, self.head, self.pods, holds_unknown, self._rayjobs)

    def _rayjobs(self) -> Mapping[str, str]:
        # A RayJob can select only a RayCluster.
        return selecting_jobs(self.lookups, self.key) if self.observed.raycluster else {}

    @lazy
    def identity(self) -> Identity:
        """The id outlives a lost record, or a new head would not find its data in Redis."""
        known = [
            self.record.cluster_id if self.record else "",
            *(pod.cluster_id for pod in self.heads),
            *(service.annotations.get(labels.CLUSTER_ID, "") for service in self.observed.services),
        ]
        return Identity(self.key, self.options.owner, next(filter(None, known), "") or self.lookups.new_id())

    @lazy
    def _gangs(self) -> list[tuple[Cluster, Gang | None]]:
        return []

    def gang_of(self, cluster: Cluster) -> Gang | None:
        """Remembered for each spec, since sizing a gang renders a pod of every group."""
        for known, gang in self._gangs:
            if known is cluster:
                return gang
        gang = self.driver.gang(self, cluster)
        self._gangs.append((cluster, gang))
        return gang

    def size_of(self, cluster: Cluster, group: Group) -> GroupSize:
        return self.driver.size_of(self, cluster, self.as_scaled(cluster, group))

    def as_scaled(self, cluster: Cluster, group: Group) -> Group:
        replicas = self.override_of(cluster, group.name)
        return group if replicas is None else replace(group, replicas=replicas)

    def override_of(self, cluster: Cluster, group: str) -> int | None:
        """The count that `raysync scale` has put in place of Git's."""
        requests = self.observed.requests
        return overridden_count(requests, cluster, group, self.lookups.now()) if requests.slots else None

    def must_leave_its_node(self, pod: Pod) -> bool:
        return pod.predates_cordon(self.observed.cordoned_nodes)

    def template_of(self, pod: Pod) -> Template | None:
        """The template that a pod was made from, if it is still known."""
        known = [group.template for cluster in (self.wanted, self.recorded) if cluster for group in cluster.groups]
        retained = self.record.retained_template(pod.group) if self.record else None
        return next((each for each in (*known, retained) if each and each.hash == pod.hash), None)
