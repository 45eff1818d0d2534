"""Fills the store with what a source concerns. It imports no planning, so that `plan` can start it early."""

from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from raysync.engine.informers import Informers, Want
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.plan.options import Options
from raysync.spec.gang import VOLCANO, schedulers_named
from raysync.spec.model import Cluster, Companion, Key
from raysync.state import labels
from raysync.state.kinds import POD, POD_GROUP, RAYCLUSTER, RECORD, SECRET, SERVICE, Kind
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


class Lister:
    def __init__(self, client: Client, options: Options) -> None:
        self.client, self.options = client, options
        self.store = Informers(client)
        # A custom kind counts only once it is listed, or a plan could create what it then does not see.
        self.served: set[Kind] = set()
        self._prefetching: Future[None] | None = None

    def prefetch(self) -> None:
        """Starts on the lists that every source needs, so that the server works while the source is parsed."""
        self._prefetching = ThreadPoolExecutor(1).submit(self._list, (), (), discover=True)

    def list_for(
        self, clusters: Collection[Cluster], companions: Collection[tuple[Companion, Kind | None]], discover: bool
    ) -> None:
        """Also for the recorded clusters that have left the source. `discover` looks for the RayCluster CRD."""
        if prefetched := self._prefetching:
            self._prefetching = None
            prefetched.result()
        self._list(clusters, companions, discover=discover and not prefetched)
        present = {cluster.key for cluster in clusters}
        self._list([record.cluster for key, record in self.records().items() if key not in present], companions)
        self._list_pod_groups(clusters)

    def records(self) -> dict[Key, Record]:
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
            operated = any(record.driver is Driver.KUBERAY for record in self.records().values())
            if not error.denied or options.driver != Driver.DIRECT or operated:
                raise

    def _list_pod_groups(self, clusters: Collection[Cluster]) -> None:
        """A cluster that is leaving Volcano, or the source, has its PodGroup deleted."""
        manifests = [each.manifest for each in clusters] + [each.manifest for each in self.records().values()]
        namespaces = {
            metadata["namespace"]
            for metadata in (manifest["metadata"] for manifest in manifests)
            if VOLCANO in schedulers_named(metadata.get("labels", {}) | metadata.get("annotations", {}))
        }
        if namespaces and self.client.discover(POD_GROUP.api_version, POD_GROUP.name):
            self.store.ensure([want(POD_GROUP, namespaces)])
            self.served.add(POD_GROUP)

    def _list_rayclusters(self, namespaces: Collection[str], discover: bool) -> None:
        if RAYCLUSTER in self.served or (discover and self.client.discover(RAYCLUSTER.api_version, RAYCLUSTER.name)):
            self.store.ensure([want(RAYCLUSTER, namespaces)])
            self.served.add(RAYCLUSTER)
