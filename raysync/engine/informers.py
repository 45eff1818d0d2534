"""Keeps a Snapshot true: one paged list per kind, then optionally a watch, and this process's own writes at once.

A watch lags behind writes. Without the write-through, a replan would not see the pod it had just created.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from raysync.backoff import Backoff
from raysync.document import Json
from raysync.kube.client import Client, Query
from raysync.kube.errors import ApiError
from raysync.kube.pod_pages import parse_pod_page
from raysync.masking import remember_secrets_in
from raysync.problems import Failure
from raysync.spec.model import Key, WorkloadKind
from raysync.state.kinds import NODE, POD, RAYCLUSTER, RAYJOB, RAYSERVICE, SECRET, WORKLOAD_KINDS, Kind
from raysync.state.labels import RAY_CLUSTER, Owner
from raysync.state.node import Node
from raysync.state.pod import Pod
from raysync.state.record import Record, UnreadableRecord
from raysync.state.requests import Requests
from raysync.state.snapshot import (
    AnyWorkloadRecord,
    Item,
    Object,
    ObservedCluster,
    ObservedWorkload,
    Snapshot,
    WorkloadId,
    cluster_of,
    item_from,
    workload_of,
)
from raysync.state.workload_record import WorkloadRecord

log = logging.getLogger(__name__)

# With more namespaces than this, one list of all namespaces is tried first.
_FEW_NAMESPACES = 3
_RECONNECTING = Backoff(first=0.1, longest=5.0)
# An optional kind that may be listed but not watched is listed again and again.
_POLLING = Backoff(first=1.0, longest=30.0)
# In place of a refused watch, a list is followed by a rest this many times as long as it took.
_REST_AFTER_LIST = 10
_LISTS_PER_REFUSED_WATCH = 60


class Change(NamedTuple):
    kind: Kind
    key: Key
    # The cluster that the object is part of, if any.
    cluster: Key | None
    # A pod has ended that raysync did not delete.
    is_loss: bool = False
    # The RayService or RayJob that the object, or its cluster, is part of.
    workload: WorkloadId | None = None


Listener = Callable[[Change], None]


class Want(NamedTuple):
    kind: Kind
    selector: str
    namespaces: frozenset[str]
    # Planning can do without it: a refusal shows in ObservedCluster.forbidden, and a dead watch stops nothing.
    optional: bool = False


class Outage(NamedTuple):
    kind: Kind
    namespace: str
    # On the monotonic clock.
    since: float
    error: Failure


@dataclass
class _Feed:
    kind: Kind
    selector: str
    namespace: str
    optional: bool = False
    # Everything up to this resourceVersion is in the snapshot.
    version: int = 0
    watched: bool = False
    down_since: float | None = None
    error: Failure | None = None

    @property
    def query(self) -> dict[str, str]:
        return {"labelSelector": self.selector}


class Informers:
    def __init__(self, client: Client, poll_seconds: float | None = None) -> None:
        """With `poll_seconds`, a kind that may not be watched is listed that often, and counts as current."""
        self._client, self._poll_seconds = client, poll_seconds
        self._snapshot = Snapshot()
        self._feeds: dict[tuple[Kind, str], _Feed] = {}
        # Nodes are in no namespace, so a refusal to list them all is final.
        self._narrow: set[Kind] = {NODE}
        self._lock = threading.RLock()
        self._listener: Listener | None = None
        self._closed = threading.Event()

    def ensure(self, wants: Iterable[Want]) -> None:
        """Lists what is not listed yet. Any failure is raised, so nothing is planned on a partial view."""
        wants = list(wants)
        for want in wants:
            for namespace in want.namespaces:
                if feed := self._feed(want.kind, namespace):
                    feed.optional = feed.optional and want.optional
                    self._set_forbidden(want.kind, namespace, False)
        feeds = [feed for want in wants for feed in self._missing(want)]
        if not feeds:
            return
        try:
            with ThreadPoolExecutor(min(len(feeds), 8)) as pool:
                listed = list(pool.map(self._first_list, feeds))
        finally:
            # Also for those that were listed before another failed, which no later call would find missing.
            self._start_watches()
        if not all(listed):
            self.ensure(wants)

    def watch(self, listener: Listener) -> None:
        """`listener` takes the place of any earlier one."""
        self._listener = listener
        self._start_watches()

    def _start_watches(self) -> None:
        with self._lock:
            for feed in self._feeds.values():
                if self._listener and not feed.watched:
                    feed.watched = True
                    threading.Thread(target=self._follow, args=(feed,), daemon=True, name="watch").start()

    def close(self) -> None:
        """A thread that is reading a watch ends when that read returns, which closing the client brings about."""
        self._closed.set()

    def relist(self) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self._list, list(self._feeds.values())))

    def refresh(self, cluster: Key) -> None:
        """Lists one cluster's pods again, when a conflict has shown that the snapshot is behind."""
        query = {"labelSelector": f"{RAY_CLUSTER}={cluster.name}"}
        pairs, version = self._collect(POD, cluster.namespace, query)
        listed = dict(pairs)
        with self._lock:
            feed = self._feed(POD, cluster.namespace)
            if not feed or feed.version >= int(version):
                return
            for pod in self._snapshot.observe(cluster).pods:
                key = Key(cluster.namespace, pod.name)
                if key not in listed and pod.version <= int(version):
                    self._remove(POD, key, pod)
            for key, item in pairs:
                self._put(POD, key, item)

    def reread(self, kind: Kind, key: Key) -> Json | None:
        with self._lock:
            known = self._snapshot.get(kind, key)
        raw = self._client.get(kind, *key)
        if raw:
            self.saw(kind, raw)
        elif known:
            with self._lock:
                if self._snapshot.get(kind, key) is known:
                    self._remove(kind, key, known)
        return raw

    def is_current(self, *namespaces: str) -> bool:
        """False while a watch that covers one of the namespaces is down, and the snapshot may be old."""
        return not any(feed.down_since for feed in self._needed_feeds() if feed.namespace in ("", *namespaces))

    def seconds_behind(self) -> float:
        """For how long the watch that failed first has been down."""
        now = time.monotonic()
        return max((now - (feed.down_since or now) for feed in self._needed_feeds()), default=0.0)

    def outages(self) -> list[Outage]:
        feeds = ((feed, feed.down_since, feed.error) for feed in self._needed_feeds())
        return [Outage(feed.kind, feed.namespace, since, error) for feed, since, error in feeds if since and error]

    def observe(self, cluster: Key) -> ObservedCluster:
        with self._lock:
            return self._snapshot.observe(cluster)

    def observe_workload(self, kind: WorkloadKind, key: Key) -> ObservedWorkload:
        with self._lock:
            return self._snapshot.observe_workload(kind, key)

    def workload_records(self) -> list[AnyWorkloadRecord]:
        with self._lock:
            return self._snapshot.workload_records()

    def workloads(self) -> list[WorkloadId]:
        with self._lock:
            return self._snapshot.workloads()

    def workloads_of(self, owner: Owner) -> set[WorkloadId]:
        with self._lock:
            return {each for each in self._snapshot.workloads() if self.owns_workload(each, owner)}

    def owns_workload(self, workload: WorkloadId, owner: Owner) -> bool:
        kind, key = workload
        with self._lock:
            if self._feed(WORKLOAD_KINDS[kind], key.namespace):
                observed = self._snapshot.observe_workload(kind, key)
                if not observed.record and not observed.live:
                    return False  # Its clusters have yet to be collected.
            return self._snapshot.owns_workload(workload, owner)

    def find(self, kind: Kind, key: Key) -> Object | None:
        with self._lock:
            return self._snapshot.find(kind, key)

    def has_pod(self, key: Key, uid: str) -> bool:
        with self._lock:
            pod = self._snapshot.get(POD, key)
        return isinstance(pod, Pod) and pod.uid == uid

    def lists(self, kind: Kind, namespace: str) -> bool:
        return self._feed(kind, namespace) is not None

    def objects(self, kind: Kind) -> list[Object]:
        with self._lock:
            return [item for _, item in self._snapshot.items(kind) if isinstance(item, Object)]

    def records(self) -> list[Record | UnreadableRecord]:
        with self._lock:
            return self._snapshot.records()

    def clusters(self) -> list[Key]:
        with self._lock:
            return self._snapshot.clusters()

    def clusters_of(self, owner: Owner) -> set[Key]:
        with self._lock:
            return self._snapshot.clusters_of(owner)

    def is_owned(self, cluster: Key, owner: Owner) -> bool:
        with self._lock:
            return self._snapshot.is_owned(cluster, owner)

    def proposed(self, kind: str) -> set[Key]:
        with self._lock:
            return self._snapshot.proposed(kind)

    def saw(self, kind: Kind, raw: Json) -> None:
        """Takes in the reply to a write or a read."""
        key, item = _convert(kind, raw)
        with self._lock:
            feed = self._feed(kind, key.namespace)
            # If the watch is already past it, the object may have been deleted since.
            if feed and item.version > feed.version:
                self._put(kind, key, item)

    def deleted(self, kind: Kind, key: Key, uid: str) -> None:
        with self._lock:
            item = self._snapshot.get(kind, key)
            if isinstance(item, Pod) and item.uid == uid:
                # Its name stays taken until the watch says that it is gone.
                self._snapshot.put(kind, key, item.as_deleted())
            elif item and item.uid == uid:
                self._snapshot.remove(kind, key)

    def write_denied(self, kind: Kind, namespace: str, error: ApiError) -> None:
        """For an optional kind. Plans do without it there until it is next ensured."""
        log.warning("going on without a %s: %s", kind.name, error)
        self._set_forbidden(kind, namespace, True)

    def _set_forbidden(self, kind: Kind, namespace: str, is_forbidden: bool) -> None:
        with self._lock:
            if self._snapshot.set_forbidden(kind, namespace, is_forbidden) and self._listener:
                for cluster in self._snapshot.clusters():
                    if namespace in ("", cluster.namespace):
                        self._listener(Change(kind, Key(namespace, ""), cluster))

    def _needed_feeds(self) -> list[_Feed]:
        return [feed for feed in list(self._feeds.values()) if not feed.optional]

    def _feed(self, kind: Kind, namespace: str) -> _Feed | None:
        return self._feeds.get((kind, namespace)) or self._feeds.get((kind, ""))

    def _missing(self, want: Want) -> list[_Feed]:
        namespaces = sorted(each for each in want.namespaces if not self._feed(want.kind, each))
        unwatched = not any(feed.kind == want.kind and feed.watched for feed in list(self._feeds.values()))
        if len(namespaces) > _FEW_NAMESPACES and unwatched and want.kind not in self._narrow:
            namespaces = [""]
        return [_Feed(want.kind, want.selector, namespace, want.optional) for namespace in namespaces]

    def _first_list(self, feed: _Feed) -> bool:
        try:
            self._list(feed)
        except ApiError as error:
            if not feed.namespace and error.status == 403 and feed.kind not in self._narrow:
                self._narrow.add(feed.kind)
                return False
            if not (feed.optional and error.denied):
                raise
            self._set_forbidden(feed.kind, feed.namespace, True)
            return True
        with self._lock:
            if not feed.namespace:
                self._feeds = {key: each for key, each in self._feeds.items() if each.kind != feed.kind or each.watched}
            self._feeds[feed.kind, feed.namespace] = feed
        if feed.optional:
            self._set_forbidden(feed.kind, feed.namespace, False)
        return True

    def _collect(self, kind: Kind, namespace: str, query: Query) -> tuple[list[tuple[Key, Item]], str]:
        skim = parse_pod_page if kind == POD else None
        return self._client.collect(kind, namespace, query, lambda raw: _convert(kind, raw), skim)

    def _list(self, feed: _Feed) -> None:
        kind = feed.kind
        try:
            pairs, version = self._collect(kind, feed.namespace, feed.query)
        except ApiError as error:
            if error.status != 404 or not feed.watched or kind.api_version == "v1":
                raise
            # Its CRD was removed, and all its objects with it. That must not stop the other kinds.
            pairs, version = [], ""
        listed = dict(pairs)
        with self._lock:
            behind = bool(version) and int(version) < feed.version
            if behind and not feed.down_since:  # The watch has overtaken it.
                return
            # Otherwise versions run backwards only when etcd was restored, and then nothing known is true.
            for key, item in self._snapshot.items(kind):
                if feed.namespace in ("", key.namespace) and (
                    behind or not version or (key not in listed and item.version <= int(version))
                ):
                    self._remove(kind, key, item)
            for key, item in pairs:
                self._put(kind, key, item)
            feed.version = int(version or feed.version)

    def _follow(self, feed: _Feed) -> None:
        failures, expired, polls = 0, False, False
        while not self._closed.is_set():
            try:
                if polls:
                    polls = False
                    self._poll(feed)
                if expired:
                    self._list(feed)
                    feed.down_since, expired = None, False
                for change, raw in self._client.watch(feed.kind, feed.namespace, feed.query, str(feed.version)):
                    if self._closed.is_set():
                        return
                    self._take(feed, change, raw)
                    failures = 0
                self._closed.wait(0.05)
            except Failure as error:
                denied = isinstance(error, ApiError) and error.denied
                if denied and not expired and self._poll_seconds:
                    polls = expired = True
                    continue
                feed.error = error
                log.log(logging.WARNING if denied and not failures else logging.DEBUG, "%s", error)
                # A list is the cure for an expired version, and the proof that the server is back.
                expired = True
                if not (isinstance(error, ApiError) and error.status == 404):
                    feed.down_since = feed.down_since or time.monotonic()
                failures += 1
                self._closed.wait((_POLLING if denied and feed.optional else _RECONNECTING).pause(failures))

    def _poll(self, feed: _Feed) -> None:
        for _ in range(_LISTS_PER_REFUSED_WATCH):
            started = time.monotonic()
            self._list(feed)
            if self._closed.wait(max(self._poll_seconds or 0.0, _REST_AFTER_LIST * (time.monotonic() - started))):
                return

    def _take(self, feed: _Feed, change: str, raw: Json) -> None:
        version = int(raw["metadata"]["resourceVersion"])
        converted = None if change == "BOOKMARK" else _convert(feed.kind, raw)
        with self._lock:
            if converted and version > feed.version:
                key, item = converted
                known = self._snapshot.get(feed.kind, key)
                if change != "DELETED":
                    self._put(feed.kind, key, item)
                elif known and known.version <= version:
                    self._remove(feed.kind, key, known)
            feed.version = max(feed.version, version)

    def _put(self, kind: Kind, key: Key, item: Item) -> None:
        known = self._snapshot.get(kind, key)
        if known and known.version >= item.version:
            return
        if isinstance(known, Pod) and isinstance(item, Pod) and known.uid == item.uid and not item.terminating:
            item = item.as_deleted() if known.terminating else item
        if isinstance(item, Node):
            self._put_node(key, item, known if isinstance(known, Node) else None)
            return
        self._snapshot.put(kind, key, item)
        self._notify(kind, key, item, is_loss=_is_alive(known) and not _is_alive(item))
        if known and cluster_of(kind, key, known) != cluster_of(kind, key, item):
            self._notify(kind, key, known)

    def _put_node(self, key: Key, node: Node, known: Node | None) -> None:
        node = node.following(known) if known else node
        self._snapshot.put(NODE, key, node)
        if node.cordoned_at != (known.cordoned_at if known else None):
            self._notify_of_cordon(key)

    def _remove(self, kind: Kind, key: Key, item: Item) -> None:
        self._snapshot.remove(kind, key)
        if not isinstance(item, Node):
            self._notify(kind, key, item, is_loss=_is_alive(item))
        elif item.cordoned_at:
            self._notify_of_cordon(key)

    def _notify_of_cordon(self, node: Key) -> None:
        if self._listener:
            for cluster in self._snapshot.clusters_on(node.name):
                self._listener(Change(NODE, node, cluster))

    def _notify(self, kind: Kind, key: Key, item: Item, is_loss: bool = False) -> None:
        if self._listener and isinstance(item, Requests):
            self._listener(change_of_requests(kind, key, item))
        elif self._listener:
            cluster, workload = cluster_of(kind, key, item), workload_of(kind, key, item)
            if cluster and not workload:
                workload = self._snapshot.workload_above(cluster)
            self._listener(Change(kind, key, cluster, is_loss, workload))


def change_of_requests(kind: Kind, key: Key, requests: Requests) -> Change:
    subject = requests.subject
    if subject and subject.kind in WORKLOAD_KINDS:
        return Change(kind, key, None, workload=(WorkloadKind(subject.kind), subject.key))
    return Change(kind, key, subject.key if subject else None)


def _is_alive(item: Item | None) -> bool:
    return isinstance(item, Pod) and item.alive


def _convert(kind: Kind, raw: Json) -> tuple[Key, Item]:
    meta = raw["metadata"]
    key, item = Key(meta.get("namespace", ""), meta["name"]), item_from(kind, raw)
    if isinstance(item, Record | WorkloadRecord):
        remember_secrets_in((kind, key), item.manifest)
    elif isinstance(item, Requests) and item.pin:
        remember_secrets_in((kind, key), item.pin.manifest)
    elif kind in (SECRET, RAYCLUSTER, RAYSERVICE, RAYJOB):
        # The items of a list do not name their kind.
        remember_secrets_in((kind, key), {"kind": kind.name, "data": raw.get("data"), "spec": raw.get("spec")})
    if kind in (RAYSERVICE, RAYJOB):
        raw.setdefault("kind", kind.name)
    return key, item
