"""Lists what a source concerns, and plans it: all at once, or one cluster when something about it has changed."""

from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from raysync.apply.inquiry import Inquiry
from raysync.document import Revision
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.kube.store import Store, Want
from raysync.plan.cluster import plan_cluster
from raysync.plan.companions import plan_companion, used_by
from raysync.plan.fleet import Intent, intents
from raysync.plan.model import Action, Block, ClusterPlan, CompanionPlan, ObjectEffect, Plan, Reason
from raysync.plan.options import Options
from raysync.plan.quota import check_together
from raysync.plan.world import Forbidden
from raysync.problems import Failure, Problem
from raysync.spec.gang import VOLCANO, schedulers_named
from raysync.spec.model import Cluster, Companion, Desired, Key
from raysync.state import labels
from raysync.state.kinds import COMPANION_KINDS, POD, POD_GROUP, QUOTA, RAYCLUSTER, RECORD, SECRET, SERVICE, Kind
from raysync.state.record import Driver, Record

_SELECTORS = {
    RECORD: labels.RECORD,
    POD: labels.RAY_CLUSTER,
    # Any Service may hold a name that a cluster needs.
    SERVICE: "",
    RAYCLUSTER: "",
    SECRET: f"{labels.APP},!{labels.RECORD}",
}


def want(kind: Kind, namespaces: Iterable[str]) -> Want:
    return Want(kind, _SELECTORS.get(kind, labels.APP), frozenset(namespaces))


class Planner:
    def __init__(self, client: Client, options: Options) -> None:
        self.client, self.options = client, options
        self.store = Store(client)
        self.world = Inquiry(client)
        self.intents: dict[Key, Intent] = {}
        self._desired: Desired | None = None
        self._revision = Revision()
        self._prefetching: Future[None] | None = None
        self._companions: list[tuple[Companion, Kind | None]] = []
        self._applied: dict[tuple[str, Key], bool] = {}

    def prefetch(self) -> None:
        """Starts on the lists that every source needs, so that the server works while the source is parsed."""
        self._prefetching = ThreadPoolExecutor(1).submit(self._list, (), (), discover=True)

    def load(self, desired: Desired | None, revision: Revision) -> None:
        self.stage(desired, revision)
        self.survey()

    def stage(self, desired: Desired | None, revision: Revision) -> None:
        """Clusters are planned by the source before until `survey`, so that companions can go first.

        Raises if any list fails, so that nothing is planned, least of all pruned, on a partial view.
        """
        options = self.options
        clusters = [cluster for cluster in desired.clusters if options.selects(cluster.key)] if desired else []
        companions = list(desired.companions) if desired else []
        found = [
            (each, self._kind_of(each)) for each in (used_by(clusters, companions) if options.clusters else companions)
        ]
        if prefetched := self._prefetching:
            self._prefetching = None
            prefetched.result()
        # An idle sync asks nothing, so the CRD is looked for only when a cluster might need it.
        news = not self.store.watching or any(each.key not in self.intents for each in clusters)
        self._list(clusters, found, discover=news and not prefetched)
        present = {cluster.key for cluster in clusters}
        self._list([record.cluster for key, record in self._records().items() if key not in present], found)
        self._list_pod_groups(clusters)
        self._desired, self._revision, self._companions = desired, revision, found
        self._applied = {(each.kind, each.key): True for each, _ in found}

    def survey(self) -> None:
        """Works out again which clusters are this app's."""
        owned = self.store.clusters_of(self.options.owner)
        self.intents = intents(self._desired, self._revision, owned, self._records(), self.options, self._applied)

    def plan(self, key: Key) -> ClusterPlan:
        return plan_cluster(self.intents.get(key) or Intent(key), self.store.live(key), self.options, self.world)

    def plan_companions(self) -> list[CompanionPlan]:
        plans = [self._plan_companion(companion, kind) for companion, kind in self._companions]
        for plan in plans:
            self.mark(plan.effect, applied=not plan.blocks)
        return plans

    def mark(self, companion: ObjectEffect, *, applied: bool) -> None:
        """No new template that uses a companion is rolled out until that has been applied."""
        self._applied[companion.kind, companion.key] = applied

    def is_companion(self, kind: Kind, key: Key) -> bool:
        return (kind.name, key) in self._applied

    def companion_marks(self) -> dict[tuple[str, Key], bool]:
        return dict(self._applied)

    def plan_all(self) -> Plan:
        names = {name for key in self.intents for name in (key.name, str(key))}
        if unknown := [name for name in self.options.clusters if name not in names]:
            raise Failure(f"neither the source nor the app has a cluster named {unknown[0]}", "Check --cluster.")
        companions = self.plan_companions()
        with ThreadPoolExecutor(self.client.concurrency) as pool:
            clusters = tuple(pool.map(self.plan, self.intents))
        return Plan(self.options, self._revision, clusters, tuple(companions), tuple(self._shared_quotas(clusters)))

    def _records(self) -> dict[Key, Record]:
        ours = (each for each in self.store.records() if isinstance(each, Record) and each.owner == self.options.owner)
        return {record.key: record for record in ours if self.options.selects(record.key)}

    def _list(
        self,
        clusters: Collection[Cluster],
        companions: Collection[tuple[Companion, Kind | None]],
        discover: bool = False,
    ) -> None:
        options = self.options
        namespaces = {options.namespace, *(options.namespaces or ()), *(cluster.key.namespace for cluster in clusters)}
        wanted = {RECORD: {options.owner.state_namespace}, POD: namespaces, SERVICE: set(namespaces)}
        wanted[SECRET] = {cluster.key.namespace for cluster in clusters if cluster.token_secret}
        for companion, kind in companions:
            if kind:
                wanted.setdefault(kind, set()).add(companion.key.namespace)
        with ThreadPoolExecutor(1) as pool:
            listing = pool.submit(self._list_rayclusters, namespaces, discover)
            self.store.ensure(want(kind, each) for kind, each in wanted.items())
        try:
            listing.result()
        except ApiError as error:
            # Someone who may not even list RayClusters can still run direct clusters.
            operated = any(record.driver is Driver.KUBERAY for record in self._records().values())
            if not error.denied or options.driver != Driver.DIRECT or operated:
                raise

    def _list_pod_groups(self, clusters: Collection[Cluster]) -> None:
        """A cluster that is leaving Volcano, or the source, has its PodGroup deleted."""
        manifests = [each.manifest for each in clusters] + [each.manifest for each in self._records().values()]
        namespaces = {
            metadata["namespace"]
            for metadata in (manifest["metadata"] for manifest in manifests)
            if VOLCANO in schedulers_named(metadata.get("labels", {}) | metadata.get("annotations", {}))
        }
        if namespaces and self.client.discover(POD_GROUP.api_version, POD_GROUP.name):
            self.store.ensure([want(POD_GROUP, namespaces)])
            self.world.served.add(POD_GROUP)

    def _list_rayclusters(self, namespaces: Collection[str], discover: bool) -> None:
        if self.world.serves(RAYCLUSTER) or (
            discover and self.client.discover(RAYCLUSTER.api_version, RAYCLUSTER.name)
        ):
            self.store.ensure([want(RAYCLUSTER, namespaces)])
            self.world.served.add(RAYCLUSTER)

    def _kind_of(self, companion: Companion) -> Kind | None:
        if companion.api_version == "v1" and companion.kind in COMPANION_KINDS:
            return COMPANION_KINDS[companion.kind]
        kind, namespaced = self.client.discover(companion.api_version, companion.kind) or (None, False)
        return kind if namespaced else None

    def _plan_companion(self, companion: Companion, kind: Kind | None) -> CompanionPlan:
        untouched = CompanionPlan(ObjectEffect(Action.NONE, companion.kind, companion.key, file=companion.file))
        if not kind:
            cause = f"this Kubernetes has no namespaced kind {companion.kind} in {companion.api_version}"
            problem = Problem(cause, "Install its CRD, or leave the kind out of --include-kind.", companion.file)
            return replace(untouched, blocks=(Block(Reason.INVALID, problem),))
        try:
            live = self.store.find(kind, companion.key) or self.world.get(kind, companion.key)
        except Forbidden:
            problem = Problem(f"no permission to read the {kind.name} {companion.key}", "See docs/security.md.")
            return replace(untouched, blocks=(Block(Reason.PREFLIGHT, problem),))
        return plan_companion(companion, kind, live, self.options)

    def _shared_quotas(self, clusters: Collection[ClusterPlan]) -> list[Problem]:
        problems = []
        for namespace in sorted({plan.key.namespace for plan in clusters if plan.growth}):
            growths = [plan.growth for plan in clusters if plan.key.namespace == namespace]
            with suppress(Forbidden):
                problems += check_together(namespace, self.world.listing(QUOTA, namespace), growths)
        return problems
