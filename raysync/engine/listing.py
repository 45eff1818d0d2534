"""Fills the informers with what a source concerns. It imports no planning, so that `plan` can start it early."""

from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from raysync.document import Json
from raysync.engine.informers import Informers, Want
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.plan.desired import selected_companions
from raysync.plan.options import Options
from raysync.problems import Problem, errors_in
from raysync.spec.annotations import policy_from
from raysync.spec.gang import VOLCANO, schedulers_named
from raysync.spec.model import Cluster, Companion, Desired, Key, WorkloadKind
from raysync.state import labels
from raysync.state.kinds import (
    AUTOSCALER_BINDING,
    COMPANION_KINDS,
    DISRUPTION_BUDGET,
    HEAD_INGRESS,
    HEAD_ROUTE,
    INVENTORY,
    INVENTORY_LABEL,
    NAMESPACE,
    NODE,
    POD,
    POD_GROUP,
    RAYCLUSTER,
    RAYJOB,
    RAYSERVICE,
    RECORD,
    REQUESTS,
    REQUESTS_LABEL,
    SECRET,
    SERVICE,
    WORKLOAD_KINDS,
    WORKLOAD_RECORD,
    Kind,
)
from raysync.state.made_once import Part, parts_to_check
from raysync.state.raycluster import LiveRayCluster
from raysync.state.record import Driver, Record

_SELECTORS = {
    RECORD: labels.RECORD,
    POD: labels.RAY_CLUSTER,
    # Any Service may hold a name that a cluster needs.
    SERVICE: "",
    RAYCLUSTER: "",
    RAYSERVICE: "",
    RAYJOB: "",
    WORKLOAD_RECORD: labels.WORKLOAD_RECORD,
    REQUESTS: REQUESTS_LABEL,
    NODE: "",
    AUTOSCALER_BINDING: labels.RAY_CLUSTER,
    HEAD_INGRESS: labels.RAY_CLUSTER,
    HEAD_ROUTE: labels.RAY_CLUSTER,
    SECRET: f"{labels.APP},!{labels.RECORD},!{labels.WORKLOAD_RECORD}",
}


def want(kind: Kind, namespaces: Iterable[str], *, optional: bool = False) -> Want:
    return Want(kind, _SELECTORS.get(kind, labels.APP), frozenset(namespaces), optional)


class Lister:
    def __init__(self, client: Client, options: Options, manage: Collection[str] = ()) -> None:
        """`manage` names the kinds of workload that are switched on even if the source cannot be read."""
        self.client, self.options = client, options
        self.informers = Informers(client)
        # A custom kind counts only once it is listed, or a plan could create what it then does not see.
        self.served: set[Kind] = set()
        # The kinds that are switched on, and for those of them that could not be listed, why not.
        self.workload_kinds = frozenset(kind for kind in WorkloadKind if kind in manage)
        self.unlisted: dict[WorkloadKind, Problem] = {}
        self._known_clusters: set[Key] | None = None
        self._prefetching: Future[None] | None = None

    def prefetch(self) -> None:
        """Starts on the lists that every source needs, so that the server works while the source is parsed."""
        pool = ThreadPoolExecutor(1)
        self._prefetching = pool.submit(self._list, (), (), discover=True)
        pool.shutdown(wait=False)

    def list_for(self, desired: Desired | None, *, discover: bool = False) -> None:
        """Also lists for the recorded clusters that have left the source.

        An idle sync asks nothing, so the RayCluster CRD is looked for only for a new cluster, or with `discover`.
        """
        clusters = [each for each in desired.clusters if self.options.selects(each.key)] if desired else []
        chosen = selected_companions(desired, self.options)
        companions = [(each, self.kind_of(each)) for each in chosen if not each.is_listed]
        present = {cluster.key for cluster in clusters}
        discover = discover or self._known_clusters is None or not present <= self._known_clusters
        if prefetched := self._prefetching:
            self._prefetching = None
            prefetched.result()
        self._list(clusters, companions, discover=discover and not prefetched)
        self._list([record.cluster for key, record in self.records().items() if key not in present], companions)
        manifests = [each.manifest for each in clusters] + [each.manifest for each in self.records().values()]
        self._list_pod_groups(manifests)
        self._list_for_protection(manifests)
        self._list_made_once(manifests)
        self._list_workloads(desired, {each["metadata"]["namespace"] for each in manifests}, discover)
        self.list_if_possible(each for each in chosen if each.is_listed)
        self._known_clusters = present

    def list_if_possible(self, companions: Iterable[Companion]) -> None:
        """A push can name any kind, so a kind that cannot be listed must stop nothing but its own objects."""
        wanted: dict[tuple[str, str], list[Companion]] = {}
        for each in companions:
            wanted.setdefault((each.api_version, each.kind), []).append(each)
        for alike in wanted.values():
            with suppress(ApiError):
                if kind := self.kind_of(alike[0]):
                    self.informers.ensure([want(kind, (each.key.namespace for each in alike), optional=True)])

    def kind_of(self, companion: Companion) -> Kind | None:
        """None if this Kubernetes has no such namespaced kind."""
        if companion.api_version == "v1" and companion.kind in COMPANION_KINDS:
            return COMPANION_KINDS[companion.kind]
        if companion.is_namespace:
            return NAMESPACE
        kind, namespaced = self.client.discover(companion.api_version, companion.kind) or (None, False)
        return kind if namespaced else None

    def records(self) -> dict[Key, Record]:
        ours = (
            each for each in self.informers.records() if isinstance(each, Record) and each.owner == self.options.owner
        )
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
        inventory = Want(INVENTORY, f"{INVENTORY_LABEL}={options.owner.app}", frozenset(wanted[RECORD]))
        requests = Want(REQUESTS, f"{REQUESTS_LABEL}={options.owner.app}", frozenset(wanted[RECORD]))
        with ThreadPoolExecutor(1) as pool:
            listing = pool.submit(self._list_rayclusters, namespaces, discover)
            self.informers.ensure([*(want(kind, each) for kind, each in wanted.items()), inventory, requests])
        try:
            listing.result()
        except ApiError as error:
            # Someone who may not even list RayClusters can still run direct clusters.
            operated = any(record.driver is Driver.KUBERAY for record in self.records().values())
            if not error.denied or options.driver != Driver.DIRECT or operated:
                raise

    def _list_workloads(self, desired: Desired | None, cluster_namespaces: set[str], discover: bool) -> None:
        """A source that switches no kind on makes no request for this."""
        options, before = self.options, self.workload_kinds
        if desired:
            # An invalid source may have lost its list of kinds, which is not the same as switching them off.
            self.workload_kinds = desired.workload_kinds | (before if errors_in(desired.problems) else frozenset())
        if not self.workload_kinds:
            return
        self.informers.ensure([want(WORKLOAD_RECORD, [options.owner.state_namespace])])
        known = {(each.kind, each.key) for each in (desired.workloads if desired else ())}
        known |= {each for each in self.informers.workloads_of(options.owner) if each[0] in self.workload_kinds}
        theirs = {key.namespace for kind, key in known if options.selects_workload(kind, key)}
        namespaces = {options.namespace, *(options.namespaces or ()), *cluster_namespaces, *theirs}
        self.informers.ensure([want(POD, theirs), want(SERVICE, theirs)])
        for kind in sorted(self.workload_kinds):
            if discover or kind not in before or kind not in self.unlisted:
                self._list_workload_kind(kind, namespaces)

    def _list_workload_kind(self, name: WorkloadKind, namespaces: set[str]) -> None:
        kind = WORKLOAD_KINDS[name]
        try:
            missing = [each for each in (kind, RAYCLUSTER) if not self._has(each)]
            if not missing:
                self.informers.ensure([want(kind, namespaces), want(RAYCLUSTER, namespaces)])
        except ApiError as error:
            if not error.denied:
                raise
            cause = f"no permission to list {name}s and their clusters: {error.message}"
            self.unlisted[name] = Problem(cause, "See docs/reference/security.md.")
            return
        if missing:
            remedy = "Install KubeRay. Only its operator runs this kind, whatever --driver says."
            self.unlisted[name] = Problem(f"this Kubernetes has no {missing[0].name} CRD", remedy)
        else:
            self.unlisted.pop(name, None)
            self.served |= {kind, RAYCLUSTER}

    def _has(self, kind: Kind) -> bool:
        return kind in self.served or self.client.discover(kind.api_version, kind.name) is not None

    def _list_pod_groups(self, manifests: Collection[Json]) -> None:
        """A cluster that is leaving Volcano, or the source, has its PodGroup deleted."""
        namespaces = {
            metadata["namespace"]
            for metadata in (manifest["metadata"] for manifest in manifests)
            if VOLCANO in schedulers_named(metadata.get("labels", {}) | metadata.get("annotations", {}))
        }
        if namespaces and self.client.discover(POD_GROUP.api_version, POD_GROUP.name):
            self.informers.ensure([want(POD_GROUP, namespaces)])
            self.served.add(POD_GROUP)

    def _list_for_protection(self, manifests: Collection[Json]) -> None:
        """A fleet that has no protected cluster, in Git or in a record, makes no request for this."""
        namespaces = {
            metadata["namespace"]
            for metadata in (manifest["metadata"] for manifest in manifests)
            if policy_from(metadata.get("annotations", {})).protects_work
        }
        if namespaces:
            self.informers.ensure([want(DISRUPTION_BUDGET, namespaces, optional=True), want(NODE, [""], optional=True)])

    def _list_made_once(self, manifests: Collection[Json]) -> None:
        """Only where an edit may have left one of the operator's objects outdated."""
        namespaces: dict[Part, set[str]] = {part: set() for part in Part}
        for manifest in manifests:
            key = Key(manifest["metadata"]["namespace"], manifest["metadata"]["name"])
            if live := self.informers.find(RAYCLUSTER, key):
                for part in parts_to_check(LiveRayCluster(live), manifest):
                    namespaces[part].add(key.namespace)
        kinds = {AUTOSCALER_BINDING: namespaces[Part.ROLE_BINDING], HEAD_INGRESS: namespaces[Part.INGRESS]}
        if namespaces[Part.INGRESS] and self.client.discover(HEAD_ROUTE.api_version, "Route"):
            kinds[HEAD_ROUTE] = namespaces[Part.INGRESS]
            self.served.add(HEAD_ROUTE)
        self.informers.ensure(want(kind, each, optional=True) for kind, each in kinds.items())

    def _list_rayclusters(self, namespaces: Collection[str], discover: bool) -> None:
        if RAYCLUSTER in self.served or (discover and self.client.discover(RAYCLUSTER.api_version, RAYCLUSTER.name)):
            self.informers.ensure([want(RAYCLUSTER, namespaces)])
            self.served.add(RAYCLUSTER)
