"""Finds the clusters and workloads that `status` is asked about, with no source, and examines them."""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

from raysync.engine.informers import Informers
from raysync.engine.listing import want
from raysync.health.assess import owner_of
from raysync.health.evidence import moment
from raysync.health.model import Holder, Status, WorkloadHealth
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.kube.lease import holder_of, lease_name
from raysync.problems import Failure
from raysync.spec.model import Key, WorkloadKind
from raysync.state.kinds import (
    LEASE,
    NODE,
    POD,
    RAYCLUSTER,
    RECORD,
    REQUESTS,
    SERVICE,
    WORKLOAD_KINDS,
    WORKLOAD_RECORD,
    Kind,
)
from raysync.state.labels import Owner
from raysync.state.record import Record
from raysync.state.snapshot import WorkloadId, parent_of
from raysync.status.apps import apps_with_state, examine_apps
from raysync.status.collector import HealthCollector
from raysync.status.names import (
    CLUSTER,
    Named,
    could_mean,
    namespaces_meant,
    noun_for,
    patterns_of,
    resolve,
    resolve_name,
)
from raysync.text import one_line

EVERYWHERE = ""


class StatusQuery:
    def __init__(self, client: Client, namespace: str, state_namespace: str, app: str | None, name: str | None) -> None:
        """`namespace` may be EVERYWHERE."""
        self._client, self._app, self._name = client, app, name
        self._namespace, self._state_namespace = namespace, state_namespace
        # Where to look for what has no record.
        self._here = namespaces_meant(name, namespace) if name else {namespace}
        self.informers = Informers(client)
        self._collector = HealthCollector(client, self.informers)
        self._operated = client.discover(RAYCLUSTER.api_version, RAYCLUSTER.name) is not None
        self._unseen: dict[str, None] = {}

    def close(self) -> None:
        self.informers.close()
        self._client.close()

    def status(self, timeline: bool) -> Status:
        keys, workloads = self._find_all()
        self.list_nodes_for(keys)
        self._list_requests(keys, workloads)
        with ThreadPoolExecutor(self._client.concurrency) as pool:
            of_clusters = pool.map(partial(self._collector.examine, ask_ray=True, timeline=timeline), keys)
            of_workloads = pool.map(partial(self._examine_workload, timeline=timeline), workloads)
            clusters, examined = tuple(of_clusters), tuple(of_workloads)
        owners = {each.owner for each in clusters if each.owner} | {each.owner for each in examined if each.owner}
        leases = tuple(filter(None, map(self._holder, sorted(owners))))
        notes = tuple(f"no permission to read {what}" for what in self._unseen)
        apps = examine_apps(self._client, owners if self._name else owners | self._apps_at_home())
        return Status(datetime.now(UTC), clusters, leases, notes, self._client.target, examined, apps)

    def _apps_at_home(self) -> set[Owner]:
        found = apps_with_state(self._client, self._state_namespace if self._namespace else EVERYWHERE)
        return {owner for owner in found if self._is_of_app(owner)}

    def find(self) -> list[Key]:
        """Among clusters alone."""
        keys = self._find_clusters()
        if self._name and not keys:
            raise self._no_such(self._name)
        return keys

    def _find_all(self) -> tuple[list[Key], list[WorkloadId]]:
        keys = self._find_clusters()
        if self._name and keys:
            # A name that a cluster has means that cluster.
            return keys, []
        workloads = self._find_workloads(look_regardless=not keys) if self._operated else []
        if self._name and not workloads:
            raise self._no_such(self._name)
        return keys, workloads

    def _find_clusters(self) -> list[Key]:
        self._drop_a_forbidden_reading()
        self._try(RECORD, [self._state_namespace if self._namespace else EVERYWHERE])
        recorded = {record.key for record in self.informers.records() if self._is_asked_for(CLUSTER, record.key)}
        self._list({EVERYWHERE} if EVERYWHERE in self._here else {*self._here, *(key.namespace for key in recorded)})
        owners = {key: owner_of(self.informers.observe(key)) for key in self.informers.clusters()}
        owners = {key: owner for key, owner in owners.items() if key in recorded or self._is_here(key)}
        # The labels say where a cluster's record is, so nobody has to.
        self._try(RECORD, _state_namespaces(owners.values()))
        keys = sorted(key for key, owner in owners.items() if self._is_of_app(owner))
        if not self._name:
            return [key for key in keys if (owner := owners[key]) and is_left(self.informers, key, owner)]
        key = resolve_name(self._name, keys, self._namespace)
        return [key] if key else []

    def _find_workloads(self, look_regardless: bool) -> list[WorkloadId]:
        """Where there are only clusters, this costs one list of records. The kinds are listed on any sign of more."""
        home = self._state_namespace if self._namespace else EVERYWHERE
        self._try(WORKLOAD_RECORD, [home])
        self._try(WORKLOAD_RECORD, _state_namespaces(record.owner for record in self.informers.records()))
        recorded = {
            (record.kind, record.key)
            for record in self.informers.workload_records()
            if record.kind and self._is_asked_for(record.kind, record.key)
            if self._is_here(record.key) or (record.owner and record.owner.state_namespace == home)
        }
        has_signs = (
            recorded or title_of(RECORD, home) in self._unseen or any(map(self._manager, self.informers.workloads()))
        )
        if not (has_signs or look_regardless):
            return []
        namespaces = (
            {EVERYWHERE} if EVERYWHERE in self._here else {*self._here, *(key.namespace for _, key in recorded)}
        )
        self._list(namespaces)
        for kind in WORKLOAD_KINDS.values():
            if self._client.discover(kind.api_version, kind.name):
                self._try(kind, namespaces)
        near = [each for each in self.informers.workloads() if each in recorded or self._is_here(each[1])]
        self._try(WORKLOAD_RECORD, _state_namespaces(map(self._manager, near)))
        found = sorted(each for each in near if self._is_of_app(self._manager(each)))
        if not self._name:
            return [each for each in found if self._manager(each) and self._may_exist(each)]
        named = resolve(self._name, [Named(*each) for each in found if self._may_exist(each)], self._namespace)
        return [(WorkloadKind(named.kind), named.key)] if named else []

    def _drop_a_forbidden_reading(self) -> None:
        """`rayjob/x` may also mean x in a namespace called rayjob, which few are allowed to look at."""
        for namespace in sorted(self._here, key=lambda each: each == self._namespace):
            if len(self._here) == 1:
                return
            try:
                self.informers.ensure([want(POD, [namespace])])
            except ApiError as error:
                if not error.denied:
                    raise
                self._here.remove(namespace)

    def _manager(self, workload: WorkloadId) -> Owner | None:
        return self.informers.observe_workload(*workload).manager

    def _may_exist(self, workload: WorkloadId) -> bool:
        """A cluster outlives its deleted workload for a moment."""
        observed = self.informers.observe_workload(*workload)
        return bool(observed.record or observed.live or not self._is_listed(workload))

    def _is_listed(self, workload: WorkloadId) -> bool:
        kind, key = workload
        return all(title_of(WORKLOAD_KINDS[kind], each) not in self._unseen for each in (key.namespace, EVERYWHERE))

    def _examine_workload(self, workload: WorkloadId, timeline: bool) -> WorkloadHealth:
        is_listed = self._is_listed(workload)
        return self._collector.examine_workload(workload, is_listed=is_listed, ask_ray=True, timeline=timeline)

    def _is_asked_for(self, kind: str, key: Key) -> bool:
        return not self._name or could_mean(self._name, Named(kind, key))

    def _is_here(self, key: Key) -> bool:
        return EVERYWHERE in self._here or key.namespace in self._here

    def _is_of_app(self, owner: Owner | None) -> bool:
        return not self._app or (owner is not None and owner.app == self._app)

    def _no_such(self, name: str) -> Failure:
        namespace = patterns_of(name)[0].namespace or self._namespace
        place = f"namespace {namespace}" if namespace else "any namespace"
        hidden = [what for what in self._unseen if what.startswith(tuple(WorkloadKind))]
        remedy = f"There is no permission to read {' or '.join(hidden)}. " if hidden else ""
        return Failure(f"there is no {noun_for(name)} in {place}", f"{remedy}Check the name, -n and --app.")

    def list_nodes_for(self, keys: Collection[Key]) -> None:
        """Only a protected cluster's pods leave a cordoned node, so no other needs the list."""
        records = (record for record in self.informers.records() if isinstance(record, Record) and record.key in keys)
        if any(record.cluster.policy.protects_work for record in records):
            self._try(NODE, [EVERYWHERE], "Nodes, so what a node drain waits for is not shown")

    def _list_requests(self, keys: Collection[Key], workloads: Collection[WorkloadId]) -> None:
        owners = [*(owner_of(self.informers.observe(key)) for key in keys), *map(self._manager, workloads)]
        self._try(REQUESTS, sorted(_state_namespaces(owners)))

    def _list(self, namespaces: Collection[str]) -> None:
        self.informers.ensure([want(POD, namespaces)])
        self._try(SERVICE, namespaces)
        if self._operated:
            self._try(RAYCLUSTER, namespaces)

    def _try(self, kind: Kind, namespaces: Iterable[str], title: str | None = None) -> None:
        """Someone who may read only pods still learns why they are stuck."""
        for namespace in namespaces:
            what = title or title_of(kind, namespace)
            try:
                self.informers.ensure([want(kind, [namespace])] if what not in self._unseen else [])
            except ApiError as error:
                if not error.denied:
                    raise
                self._unseen[what] = None

    def _holder(self, owner: Owner) -> Holder | None:
        try:
            lease = self._client.get(LEASE, owner.state_namespace, lease_name(owner.app))
        except ApiError as error:
            if not error.denied:
                raise
            self._unseen["Leases"] = None
            return None
        renewed = moment((lease or {}).get("spec", {}).get("renewTime"))
        return Holder(
            owner, one_line(holder_of(lease), 120), (datetime.now(UTC) - renewed).total_seconds() if renewed else 0
        )


def is_left(informers: Informers, key: Key, owner: Owner) -> bool:
    """A deleted cluster's pods are worth showing only if they are stuck."""
    if informers.is_owned(key, owner):
        return True
    observed = informers.observe(key)
    if (
        observed.raycluster
        and (parent := parent_of(observed.raycluster))
        and informers.observe_workload(*parent).manager
    ):
        return False
    return any(pod.overdue(datetime.now(UTC)) for pod in observed.pods)


def title_of(kind: Kind, namespace: str) -> str:
    # Records and requests are all Secrets, so a refusal of one spares asking for the others.
    name = RECORD.name if kind in (WORKLOAD_RECORD, REQUESTS) else kind.name
    return f"{name}s in {f'namespace {namespace}' if namespace else 'all namespaces'}"


def _state_namespaces(owners: Iterable[Owner | None]) -> set[str]:
    return {owner.state_namespace for owner in owners if owner and owner.state_namespace}
