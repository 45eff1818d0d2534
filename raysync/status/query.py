"""Finds the clusters that `status` is asked about, with no source, and examines them."""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from raysync.engine.informers import Informers
from raysync.engine.listing import want
from raysync.health.assess import owner_of
from raysync.health.evidence import moment
from raysync.health.model import Holder, Status
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.kube.lease import holder_of, lease_name
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state.kinds import LEASE, NODE, POD, RAYCLUSTER, RECORD, SERVICE, Kind
from raysync.state.labels import Owner
from raysync.state.record import Record
from raysync.status.collector import HealthCollector
from raysync.status.names import resolve_name
from raysync.text import one_line

EVERYWHERE = ""


class StatusQuery:
    def __init__(self, client: Client, namespace: str, state_namespace: str, app: str | None, name: str | None) -> None:
        """`namespace` may be EVERYWHERE."""
        self._client, self._app, self._name = client, app, name
        self._namespace, self._state_namespace = namespace, state_namespace
        self.informers = Informers(client)
        self._collector = HealthCollector(client, self.informers)
        self._operated = client.discover(RAYCLUSTER.api_version, RAYCLUSTER.name) is not None
        self._unseen: dict[str, None] = {}

    def close(self) -> None:
        self.informers.close()
        self._client.close()

    def status(self, timeline: bool) -> Status:
        keys = self.find()
        self.list_nodes_for(keys)
        with ThreadPoolExecutor(self._client.concurrency) as pool:
            clusters = tuple(pool.map(lambda key: self._collector.examine(key, ask_ray=True, timeline=timeline), keys))
        owners = sorted({each.owner for each in clusters if each.owner})
        leases = tuple(filter(None, map(self._holder, owners)))
        notes = tuple(f"no permission to read {what}" for what in self._unseen)
        return Status(datetime.now(UTC), clusters, leases, notes, self._client.target)

    def find(self) -> list[Key]:
        here = (self._name or "").rpartition("/")[0] or self._namespace
        self._try(RECORD, [self._state_namespace if self._namespace else EVERYWHERE])
        recorded = {
            record.key for record in self.informers.records() if self._name in (None, record.key.name, str(record.key))
        }
        self._list({here, *(key.namespace for key in recorded)} if here else {EVERYWHERE})
        owners = {key: owner_of(self.informers.observe(key)) for key in self.informers.clusters()}
        owners = {key: owner for key, owner in owners.items() if key in recorded or here in (EVERYWHERE, key.namespace)}
        # The labels say where a cluster's record is, so nobody has to.
        self._try(RECORD, {owner.state_namespace for owner in owners.values() if owner and owner.state_namespace})
        keys = sorted(key for key, owner in owners.items() if not self._app or (owner and owner.app == self._app))
        if not self._name:
            return [key for key in keys if (owner := owners[key]) and self._is_left(key, owner)]
        if key := resolve_name(self._name, keys, here):
            return [key]
        place = f"namespace {here}" if here else "any namespace"
        raise Failure(f"there is no cluster named {self._name} in {place}", "Check the name, -n and --app.")

    def _is_left(self, key: Key, owner: Owner) -> bool:
        """A deleted cluster's pods are worth showing only if they are stuck."""
        if self.informers.is_owned(key, owner):
            return True
        return any(pod.overdue(datetime.now(UTC)) for pod in self.informers.observe(key).pods)

    def list_nodes_for(self, keys: Collection[Key]) -> None:
        """Only a protected cluster's pods leave a cordoned node, so no other needs the list."""
        records = (record for record in self.informers.records() if isinstance(record, Record) and record.key in keys)
        if any(record.cluster.policy.protects_work for record in records):
            self._try(NODE, [EVERYWHERE], "Nodes, so what a node drain waits for is not shown")

    def _list(self, namespaces: Collection[str]) -> None:
        self.informers.ensure([want(POD, namespaces)])
        self._try(SERVICE, namespaces)
        if self._operated:
            self._try(RAYCLUSTER, namespaces)

    def _try(self, kind: Kind, namespaces: Iterable[str], title: str | None = None) -> None:
        """Someone who may read only pods still learns why they are stuck."""
        for namespace in namespaces:
            what = title or f"{kind.name}s in {f'namespace {namespace}' if namespace else 'all namespaces'}"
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
