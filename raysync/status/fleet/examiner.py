"""Judges one member from the watches and from earlier looks. It makes no request."""

from collections.abc import Hashable, Mapping, Sequence

from msgspec import Struct

from raysync.document import Json
from raysync.engine.informers import Informers
from raysync.engine.lookups import ApiLookups
from raysync.health.assess import assess_in, recorded_context
from raysync.health.assess_workload import assess_workload
from raysync.health.findings import RayFindings, WorkloadFindings, with_findings
from raysync.health.fleet import ClusterMap, Ref, Size
from raysync.health.model import Health, WorkloadHealth
from raysync.health.pod_map import cluster_map
from raysync.health.sizes import group_size, total_size
from raysync.health.workload_evidence import WorkloadEvidence
from raysync.kube.client import Client
from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Admission, DryRun, Forbidden
from raysync.spec.model import Cluster, Key, WorkloadKind
from raysync.state.activity import Activity, Answer
from raysync.state.drain import Raylet
from raysync.state.kinds import RAYCLUSTER, SERVICE, WORKLOAD_KINDS, Kind
from raysync.state.pod import Pod
from raysync.state.snapshot import Object


class Findings(Struct, frozen=True):
    """All that looks have found out about one member."""

    clusters: Mapping[Key, Health] = {}
    rays: Mapping[Key, RayFindings] = {}
    workload: WorkloadFindings | None = None


def clusters_of(informers: Informers, ref: Ref) -> list[Key]:
    if ref.kind == RAYCLUSTER.name:
        return [ref.key]
    return [
        Key(ref.key.namespace, name) for name in informers.observe_workload(WorkloadKind(ref.kind), ref.key).children
    ]


def is_listed(informers: Informers, ref: Ref) -> bool:
    return informers.lists(WORKLOAD_KINDS[ref.kind], ref.key.namespace)


class _KnownLookups(ApiLookups):
    """Answers what health asks from memory. What is not there counts as forbidden, which a diagnosis does without."""

    def __init__(self, client: Client, informers: Informers, findings: Findings) -> None:
        super().__init__(client)
        self._informers, self._rays = informers, findings.rays

    def activity(self, head: Pod, cluster: Cluster | None) -> Activity:
        ray = self._rays.get(head.cluster)
        return ray.activity if ray and ray.head_uid == head.uid else Activity(Answer.FAILED, "it has yet to be asked")

    def raylets(self, pods: Sequence[Pod], max_age: float) -> Mapping[str, Raylet]:
        known = {uid: raylet for ray in self._rays.values() for uid, raylet in ray.raylets.items()}
        return {pod.uid: known[pod.uid] for pod in pods if pod.uid in known}

    def dry_run(self, pod: Json, likeness: str) -> DryRun:
        return DryRun(Admission.UNCHECKED)

    def get(self, kind: Kind, key: Key) -> Object | None:
        if kind not in (RAYCLUSTER, SERVICE) or not self._informers.lists(kind, key.namespace):
            raise Forbidden
        return self._informers.find(kind, key)

    def listing(
        self, kind: Kind, namespace: str = "", selector: str = "", cache_key: Hashable = None, fields: str = ""
    ) -> list[Json]:
        raise Forbidden


class Examiner:
    """For one member at one moment. It is also the WorkloadLookups of that examination."""

    def __init__(self, client: Client, informers: Informers, findings: Findings) -> None:
        self._informers, self._findings = informers, findings
        self._lookups = _KnownLookups(client, informers, findings)
        self._examined: dict[Key, tuple[ClusterContext, Health]] = {}

    def cluster(self, key: Key) -> Health:
        return self._examine(key)[1]

    def workload(self, ref: Ref) -> WorkloadHealth:
        kind = WorkloadKind(ref.kind)
        observed, listed = self._informers.observe_workload(kind, ref.key), is_listed(self._informers, ref)
        return assess_workload(WorkloadEvidence(kind, ref.key, observed, self._lookups, self, listed))

    def size(self) -> Size:
        """Of the clusters that have been examined, which are those that are in use."""
        examined = self._examined.values()
        return total_size(group_size(each, context.recorded) for context, health in examined for each in health.groups)

    def protects_work(self) -> bool:
        return any(each.record and each.record.cluster.policy.protects_work for each, _ in self._examined.values())

    def map_of(self, key: Key) -> ClusterMap:
        context, health = self._examine(key)
        ray = self._ray_of(context)
        if not ray:
            return cluster_map(context, health, None)
        unasked = {pod.uid for pod in context.pods if pod.ready} - ray.ready_uids
        return cluster_map(context, health, ray.seen_at, unasked)

    def examine_child(self, cluster: Key, *, ask_ray: bool, timeline: bool) -> Health | None:
        observed = self._informers.observe(cluster)
        return self.cluster(cluster) if observed.raycluster or observed.pods else None

    def operator_known(self, namespace: str) -> bool:
        return self._informers.observe(Key(namespace, "")).operator_known()

    def submitters(self, rayjob: Json) -> list[Json]:
        return []

    def pods(self, cluster: Key) -> list[Json]:
        return []

    def events(self, namespace: str) -> list[Json]:
        return []

    def log(self, pod: Key, container: str, previous: bool) -> str:
        return ""

    def _examine(self, key: Key) -> tuple[ClusterContext, Health]:
        if key not in self._examined:
            context = recorded_context(key, self._informers.observe(key), self._lookups)
            watched = assess_in(context, self, ask_ray=False)
            health = with_findings(watched, context.pods, self._findings.clusters.get(key), self._ray_of(context))
            self._examined[key] = context, health
        return self._examined[key]

    def _ray_of(self, context: ClusterContext) -> RayFindings | None:
        """What an earlier head said is worth nothing."""
        ray = self._findings.rays.get(context.key)
        return ray if ray and ray.head_uid == running_head(context) else None


def running_head(context: ClusterContext) -> str:
    """Its UID. Empty if no head runs Ray."""
    return context.head.uid if context.head and context.head.ray_running else ""
