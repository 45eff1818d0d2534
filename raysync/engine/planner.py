"""Plans a source: all at once, or one cluster when something about it has changed."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from raysync.document import Revision
from raysync.drivers.planning import plan_cluster
from raysync.engine.listing import Lister
from raysync.engine.lookups import ApiLookups
from raysync.plan.companions import plan_companion, used_by
from raysync.plan.desired import DesiredCluster, desired_clusters
from raysync.plan.lookups import Forbidden
from raysync.plan.model import Action, Block, ClusterPlan, CompanionPlan, ObjectEffect, Plan, Reason
from raysync.plan.preflight.quota import check_together
from raysync.problems import Failure, Problem
from raysync.spec.model import Companion, Desired, Key
from raysync.state.kinds import COMPANION_KINDS, QUOTA, Kind


class Planner:
    def __init__(self, lister: Lister) -> None:
        self._lister = lister
        self.client, self.options, self.store = lister.client, lister.options, lister.store
        self.lookups = ApiLookups(lister.client, lister.served)
        self.desired_clusters: dict[Key, DesiredCluster] = {}
        self._desired: Desired | None = None
        self._revision = Revision()
        self._companions: list[tuple[Companion, Kind | None]] = []
        self._applied: dict[tuple[str, Key], bool] = {}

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
        # An idle sync asks nothing, so the CRD is looked for only when a cluster might need it.
        news = not self.store.watching or any(each.key not in self.desired_clusters for each in clusters)
        self._lister.list_for(clusters, found, discover=news)
        self._desired, self._revision, self._companions = desired, revision, found
        self._applied = {(each.kind, each.key): True for each, _ in found}

    def survey(self) -> None:
        """Works out again which clusters are this app's."""
        owned = self.store.clusters_of(self.options.owner)
        self.desired_clusters = desired_clusters(
            self._desired, self._revision, owned, self._lister.records(), self.options, self._applied
        )

    def plan(self, key: Key) -> ClusterPlan:
        return plan_cluster(
            self.desired_clusters.get(key) or DesiredCluster(key), self.store.live(key), self.options, self.lookups
        )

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
        names = {name for key in self.desired_clusters for name in (key.name, str(key))}
        if unknown := [name for name in self.options.clusters if name not in names]:
            raise Failure(f"neither the source nor the app has a cluster named {unknown[0]}", "Check --cluster.")
        companions = self.plan_companions()
        with ThreadPoolExecutor(self.client.concurrency) as pool:
            clusters = tuple(pool.map(self.plan, self.desired_clusters))
        return Plan(self.options, self._revision, clusters, tuple(companions), tuple(self._shared_quotas(clusters)))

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
            live = self.store.find(kind, companion.key) or self.lookups.get(kind, companion.key)
        except Forbidden:
            problem = Problem(f"no permission to read the {kind.name} {companion.key}", "See docs/security.md.")
            return replace(untouched, blocks=(Block(Reason.PREFLIGHT, problem),))
        return plan_companion(companion, kind, live, self.options)

    def _shared_quotas(self, clusters: Collection[ClusterPlan]) -> list[Problem]:
        problems = []
        for namespace in sorted({plan.key.namespace for plan in clusters if plan.growth}):
            growths = [plan.growth for plan in clusters if plan.key.namespace == namespace]
            with suppress(Forbidden):
                problems += check_together(namespace, self.lookups.listing(QUOTA, namespace), growths)
        return problems
