"""The listed objects, indexed by the cluster or the workload that they belong to."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from raysync.document import Json
from raysync.spec.model import Key, WorkloadKind
from raysync.state import labels
from raysync.state.data_write import DataWrite, last_data_write
from raysync.state.kinds import (
    NODE,
    POD,
    RAYCLUSTER,
    RAYJOB,
    RECORD,
    REQUESTS,
    SERVICE,
    WORKLOAD_KINDS,
    WORKLOAD_RECORD,
    Kind,
)
from raysync.state.labels import Owner
from raysync.state.node import Node, node_from
from raysync.state.pod import Pod, pod_from
from raysync.state.record import Record, UnreadableRecord, record_from
from raysync.state.requests import NO_REQUESTS, Requests, Subject, requests_from
from raysync.state.workload_record import UnreadableWorkloadRecord, WorkloadRecord, workload_record_from
from raysync.state.writers import Writer, writers_in


class Editor(NamedTuple):
    """A field manager that owns part of an object's spec."""

    manager: str
    time: str
    # It is raysync's own server-side apply.
    applied: bool
    beyond_workers: bool


class Object(Struct, frozen=True):
    """Any live object but a pod, a node or a record."""

    body: Json
    uid: str
    version: int
    editors: tuple[Editor, ...] = ()
    writers: tuple[Writer, ...] = ()
    # Of a companion, what raysync's last apply set, in the notation of managedFields.
    applied_fields: Json | None = None
    # Of a ConfigMap or Secret.
    data_write: DataWrite | None = None

    @property
    def other_editors(self) -> list[Editor]:
        return [each for each in self.editors if each.manager != labels.FIELD_MANAGER]

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def labels(self) -> dict[str, str]:
        return self.body["metadata"].get("labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.body["metadata"].get("annotations") or {}

    @property
    def owner(self) -> Owner | None:
        return Owner.of(self.labels)

    @property
    def is_companion(self) -> bool:
        return labels.COMPANION in self.annotations

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]


AnyWorkloadRecord = WorkloadRecord | UnreadableWorkloadRecord
Item = Pod | Node | Record | UnreadableRecord | AnyWorkloadRecord | Requests | Object
# Workloads of different kinds may share a name.
WorkloadId = tuple[WorkloadKind, Key]


def item_from(kind: Kind, raw: Json) -> Item:
    if kind == POD:
        return pod_from(raw)
    if kind == NODE:
        return node_from(raw)
    if kind == REQUESTS:
        return requests_from(raw)
    if kind == WORKLOAD_RECORD:
        return workload_record_from(raw)
    return record_from(raw) if kind == RECORD else object_from(raw)


def object_from(raw: Json) -> Object:
    meta = raw["metadata"]
    editors, managed_fields = [], meta.pop("managedFields", None) or ()
    applied_fields = None
    is_companion = labels.COMPANION in (meta.get("annotations") or ())
    for entry in managed_fields:
        manager, fields = entry.get("manager", ""), entry.get("fieldsV1") or {}
        applied = manager == labels.FIELD_MANAGER and entry.get("operation") == "Apply"
        if applied and is_companion:
            applied_fields = fields
        if owned := fields.get("f:spec"):
            editors.append(Editor(manager, entry.get("time", ""), applied, bool(owned.keys() - {"f:workerGroupSpecs"})))
    version = int(meta["resourceVersion"])
    data_write = last_data_write(meta, managed_fields)
    return Object(raw, meta["uid"], version, tuple(editors), writers_in(managed_fields), applied_fields, data_write)


def cluster_of(kind: Kind, key: Key, item: Item) -> Key | None:
    if kind == RAYCLUSTER:
        return key
    if isinstance(item, Pod):
        return item.cluster
    if kind == WORKLOAD_RECORD or kind.name in WORKLOAD_KINDS:
        return None
    if isinstance(item, Object):
        name = item.labels.get(labels.RAY_CLUSTER) or item.labels.get(labels.HEADLESS_OF)
        return Key(key.namespace, name) if name else None
    return None if isinstance(item, Node | Requests) else item.key


def workload_of(kind: Kind, key: Key, item: Item) -> WorkloadId | None:
    """For a workload's record, the RayService or RayJob itself, and a RayCluster that the operator made for it."""
    if isinstance(item, AnyWorkloadRecord):
        return (item.kind, item.key) if item.kind else None
    if WORKLOAD_KINDS.get(kind.name) == kind:
        return WorkloadKind(kind.name), key
    return parent_of(item) if kind == RAYCLUSTER and isinstance(item, Object) else None


def parent_of(raycluster: Object) -> WorkloadId | None:
    metadata = raycluster.body["metadata"]
    claims = [(each["kind"], each["name"]) for each in metadata.get("ownerReferences") or ()]
    claims.append((raycluster.labels.get(labels.ORIGIN_KIND), raycluster.labels.get(labels.ORIGIN_NAME)))
    for kind, name in claims:
        if kind in WORKLOAD_KINDS and name:
            return WorkloadKind(kind), Key(metadata["namespace"], name)
    return None


class ObservedCluster(Struct, frozen=True):
    """One cluster at one moment. It is a copy: what a plan has checked in it cannot change before the plan is done."""

    record: Record | UnreadableRecord | None = None
    pods: tuple[Pod, ...] = ()
    # Everything else that is labelled with its name.
    objects: tuple[tuple[Kind, Object], ...] = ()
    # Every listed object in its namespace but pods and records, by kind and name.
    neighbours: Mapping[tuple[Kind, str], Object] = {}
    # When each of its pods' nodes that is being emptied was cordoned. Nodes are watched only for protected clusters.
    cordoned_nodes: Mapping[str, str] = {}
    # The names of its pods that this process has seen leave a node that is still cordoned.
    vacated_names: frozenset[str] = frozenset()
    # The kinds that raysync can do without, and that it was refused here.
    forbidden: frozenset[Kind] = frozenset()
    requests: Requests = NO_REQUESTS

    def find(self, kind: Kind, name: str) -> Object | None:
        return self.neighbours.get((kind, name))

    def operator_known(self) -> bool:
        """Whether an operator has ever written to any RayCluster in the namespace."""
        return any(kind == RAYCLUSTER and "status" in each.body for (kind, _), each in self.neighbours.items())

    @property
    def raycluster(self) -> Object | None:
        return next((each for kind, each in self.objects if kind == RAYCLUSTER), None)

    @property
    def services(self) -> list[Object]:
        return [each for kind, each in self.objects if kind == SERVICE]


class ObservedWorkload(Struct, frozen=True):
    """One RayService or RayJob at one moment. Like an ObservedCluster, it is a copy."""

    record: AnyWorkloadRecord | None = None
    live: Object | None = None
    # The clusters that the operator has made for it, by name.
    children: Mapping[str, ObservedCluster] = {}
    # A recorded job's last RayJob as it was when it was deleted. It may hold an outcome that no round has seen.
    departed: Object | None = None
    requests: Requests = NO_REQUESTS

    @property
    def manager(self) -> Owner | None:
        """The app that manages it. One that only applies it with --include-kind does not count."""
        if self.record:
            return self.record.owner
        # The operator copies a workload's marks to its clusters.
        marked = [self.live] if self.live else [each.raycluster for each in self.children.values()]
        managed = (each for each in marked if each and each.annotations.get(labels.COMPANION) == labels.AS_WORKLOAD)
        return next((each.owner for each in managed), None)


class Snapshot:
    def __init__(self) -> None:
        self._items: dict[Kind, dict[Key, Item]] = defaultdict(dict)
        self._members: dict[Key, dict[tuple[Kind, Key], Item]] = {}
        self._workload_parts: dict[WorkloadId, dict[tuple[Kind, Key], Item]] = {}
        # Apart from the members, since a request does not make anything exist.
        self._requests: dict[Subject, dict[Key, Requests]] = {}
        self._departed_jobs: dict[Key, Object] = {}
        self._objects: dict[str, dict[tuple[Kind, str], Object]] = defaultdict(dict)
        # The clusters of a namespace share one copy of its objects, until one of those changes.
        self._copies: dict[str, Mapping[tuple[Kind, str], Object]] = {}
        self._cordons: dict[str, str] = {}
        # By cordoned node and cluster.
        self._vacated: dict[str, dict[Key, set[str]]] = {}
        self._forbidden: dict[str, frozenset[Kind]] = {}

    def get(self, kind: Kind, key: Key) -> Item | None:
        return self._items[kind].get(key)

    def find(self, kind: Kind, key: Key) -> Object | None:
        item = self.get(kind, key)
        return item if isinstance(item, Object) else None

    def items(self, kind: Kind) -> list[tuple[Key, Item]]:
        return list(self._items[kind].items())

    def put(self, kind: Kind, key: Key, item: Item) -> None:
        self._unindex(kind, key)
        self._items[kind][key] = item
        if isinstance(item, Node):
            self._set_cordon(key.name, item.cordoned_at)
        if isinstance(item, Requests) and item.subject:
            self._requests.setdefault(item.subject, {})[key] = item
        if isinstance(item, Object):
            self._objects[key.namespace][kind, key.name] = item
            self._copies.pop(key.namespace, None)
        if cluster := cluster_of(kind, key, item):
            self._members.setdefault(cluster, {})[kind, key] = item
        if workload := workload_of(kind, key, item):
            self._workload_parts.setdefault(workload, {})[kind, key] = item

    def remove(self, kind: Kind, key: Key) -> None:
        item = self.get(kind, key)
        self._unindex(kind, key)
        if kind == RAYJOB and isinstance(item, Object) and self.observe_workload(WorkloadKind.JOB, key).record:
            self._departed_jobs[key] = item
        elif isinstance(item, AnyWorkloadRecord) and item.kind is WorkloadKind.JOB:
            self._departed_jobs.pop(item.key, None)
        elif isinstance(item, Node):
            self._set_cordon(key.name, None)
        elif isinstance(item, Pod) and item.node in self._cordons:
            self._vacated.setdefault(item.node, {}).setdefault(item.cluster, set()).add(item.name)

    def _set_cordon(self, node: str, since: str | None) -> None:
        if since:
            self._cordons[node] = since
        else:
            self._cordons.pop(node, None)
            self._vacated.pop(node, None)

    def _unindex(self, kind: Kind, key: Key) -> None:
        item = self._items[kind].pop(key, None)
        if isinstance(item, Requests) and item.subject:
            del self._requests[item.subject][key]
        if isinstance(item, Object):
            del self._objects[key.namespace][kind, key.name]
            self._copies.pop(key.namespace, None)
        if item and (cluster := cluster_of(kind, key, item)):
            del self._members[cluster][kind, key]
            if not self._members[cluster]:
                del self._members[cluster]
        if item and (workload := workload_of(kind, key, item)):
            del self._workload_parts[workload][kind, key]
            if not self._workload_parts[workload]:
                del self._workload_parts[workload]

    def set_forbidden(self, kind: Kind, namespace: str, is_forbidden: bool) -> bool:
        """Returns whether that is news. The namespace of a kind that has none is ""."""
        before = self._forbidden.get(namespace, frozenset())
        self._forbidden[namespace] = before | {kind} if is_forbidden else before - {kind}
        return self._forbidden[namespace] != before

    def observe(self, cluster: Key) -> ObservedCluster:
        members = self._members.get(cluster, {})
        records = (item for item in members.values() if isinstance(item, Record | UnreadableRecord))
        pods = tuple(sorted((item for item in members.values() if isinstance(item, Pod)), key=lambda pod: pod.name))
        record = next(records, None)
        return ObservedCluster(
            record=record,
            requests=self._requests_of(Subject(RAYCLUSTER.name, cluster), record.owner if record else None),
            pods=pods,
            objects=tuple((kind, item) for (kind, _), item in members.items() if isinstance(item, Object)),
            neighbours=self._neighbours(cluster.namespace),
            cordoned_nodes={pod.node: self._cordons[pod.node] for pod in pods if pod.node in self._cordons},
            vacated_names=frozenset(name for each in self._vacated.values() for name in each.get(cluster, ())),
            forbidden=self._forbidden.get("", frozenset()) | self._forbidden.get(cluster.namespace, frozenset()),
        )

    def records(self) -> list[Record | UnreadableRecord]:
        return [item for item in self._items[RECORD].values() if isinstance(item, Record | UnreadableRecord)]

    def observe_workload(self, kind: WorkloadKind, key: Key) -> ObservedWorkload:
        parts = self._workload_parts.get((kind, key), {})
        record = next((item for item in parts.values() if isinstance(item, AnyWorkloadRecord)), None)
        return ObservedWorkload(
            record=record,
            requests=self._requests_of(Subject(kind, key), record.owner if record else None),
            live=self.find(WORKLOAD_KINDS[kind], key),
            children={place.name: self.observe(place) for part, place in sorted(parts) if part == RAYCLUSTER},
            departed=self._departed_jobs.get(key) if kind is WorkloadKind.JOB else None,
        )

    def workload_records(self) -> list[AnyWorkloadRecord]:
        return [item for item in self._items[WORKLOAD_RECORD].values() if isinstance(item, AnyWorkloadRecord)]

    def workloads(self) -> list[WorkloadId]:
        return list(self._workload_parts)

    def owns_workload(self, workload: WorkloadId, owner: Owner) -> bool:
        """By its record or its marks. Where its kind is not listed, the marks on its clusters stand in for those."""
        parts = self._workload_parts.get(workload, {})
        has_own_parts = any(kind != RAYCLUSTER for kind, _ in parts)
        telling = (item for (kind, _), item in parts.items() if kind != RAYCLUSTER or not has_own_parts)
        return any(_marks_as_workload(item, owner) for item in telling)

    def workload_above(self, cluster: Key) -> WorkloadId | None:
        raycluster = self.find(RAYCLUSTER, cluster)
        return parent_of(raycluster) if raycluster else None

    def clusters(self) -> list[Key]:
        return list(self._members)

    def clusters_on(self, node: str) -> set[Key]:
        return {pod.cluster for pod in self._items[POD].values() if isinstance(pod, Pod) and pod.node == node}

    def clusters_of(self, owner: Owner) -> set[Key]:
        """Every cluster that has a record, a pod or a Service of this owner."""
        return {cluster for cluster in self._members if self.is_owned(cluster, owner)}

    def is_owned(self, cluster: Key, owner: Owner) -> bool:
        members = self._members.get(cluster, {})
        # The operator copies a workload's labels to the cluster that it makes.
        is_child = self.workload_above(cluster) is not None
        return any(
            _keeps_alive(item, owner) for (kind, _), item in members.items() if not (is_child and kind == RAYCLUSTER)
        )

    def proposed(self, kind: str) -> set[Key]:
        """What sync has proposed to adopt, among the things of one kind."""
        of_kind = ((subject.key, found) for subject, found in self._requests.items() if subject.kind == kind)
        return {key for key, found in of_kind if any(each.proposal for each in found.values())}

    def _requests_of(self, subject: Subject, owner: Owner | None) -> Requests:
        """A run lists only its own app's. Where every app's are listed, those of the record's owner come first."""
        found = self._requests.get(subject, {}).values()
        return min(found, key=lambda each: each.owner != owner, default=NO_REQUESTS)

    def _neighbours(self, namespace: str) -> Mapping[tuple[Kind, str], Object]:
        if namespace not in self._copies:
            self._copies[namespace] = dict(self._objects[namespace])
        return self._copies[namespace]


def _keeps_alive(item: Item, owner: Owner) -> bool:
    """A cluster of which only terminating pods are left has been deleted. Other objects may be held for long."""
    if isinstance(item, Node):
        return False
    if isinstance(item, Object):
        return item.owner == owner and not item.is_companion
    return item.owner == owner and not (isinstance(item, Pod) and item.terminating)


def _marks_as_workload(item: Item, owner: Owner) -> bool:
    """An object that was applied as a companion has the same labels, and is never pruned."""
    if isinstance(item, Object):
        return item.owner == owner and item.annotations.get(labels.COMPANION) == labels.AS_WORKLOAD
    return isinstance(item, AnyWorkloadRecord) and item.owner == owner
