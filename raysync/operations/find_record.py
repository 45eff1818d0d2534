"""Finds the record of the cluster, RayService or RayJob that a user names."""

from collections.abc import Collection

from raysync.document import Json
from raysync.health.assess import owner_of
from raysync.kube.client import Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.operations.inputs import AppOptions
from raysync.problems import Failure
from raysync.spec.model import Key, WorkloadKind
from raysync.state import labels
from raysync.state.kinds import SECRET, WORKLOAD_KINDS
from raysync.state.record import Record, UnreadableRecord, record_from
from raysync.state.snapshot import Object, object_from
from raysync.state.workload_record import UnreadableWorkloadRecord, WorkloadRecord, workload_record_from
from raysync.status.names import CLUSTER, Named, could_mean_cluster, noun_for, patterns_of, resolve, resolve_name
from raysync.status.query import StatusQuery


def find_record(client: Client, name: str, app: AppOptions) -> Record | WorkloadRecord:
    """A name that a cluster has means that cluster, even if it has no record."""
    search = _Search(client, app)
    if could_mean_cluster(name) and (record := search.cluster_record(name)):
        return record
    return search.workload_record(name, list(WorkloadKind), noun_for(name))


def find_workload_record(client: Client, kind: WorkloadKind, name: str, app: AppOptions) -> WorkloadRecord:
    """For a command that is about one kind alone, so that its name needs no kind."""
    return _Search(client, app).workload_record(name, [kind], f"{kind} named {name}")


def named_by(record: Record | WorkloadRecord) -> Named:
    return Named(record.kind if isinstance(record, WorkloadRecord) else CLUSTER, record.key)


def live_workloads(client: Client, name: str, namespace: str) -> dict[Named, Object]:
    """Those that `name` could mean, as far as the user may read them. `namespace` is the working one."""
    found = {}
    for pattern in patterns_of(name):
        key = Key(pattern.namespace or namespace, pattern.name)
        for kind in (each for each in WorkloadKind if pattern.kind in (None, each)):
            try:
                if raw := client.get(WORKLOAD_KINDS[kind], *key):
                    found[Named(kind, key)] = object_from(raw)
            except ApiError as error:
                if not error.denied:
                    raise
    return found


class _Search:
    """Without --state-namespace, an object's labels say where its record is, so a name that `status` takes works."""

    def __init__(self, client: Client, app: AppOptions) -> None:
        self._client, self._app = client, app.name
        self._namespace = app.working_namespace(client.namespace)
        self._state_namespace = app.owner(client.namespace).state_namespace
        self._follows_labels = not app.state_namespace
        # Why Secrets could not be listed. It matters only if the record is found nowhere else.
        self._denial: ApiError | None = None

    def cluster_record(self, name: str) -> Record | None:
        """None if no cluster has the name."""
        try:
            if record := self._cluster_record_in(self._state_namespace, name):
                return record
        except Failure as failure:
            # The name may be ambiguous among these records, and still be that of a cluster in the working namespace.
            if not isinstance(failure, Unreachable) and (record := self._record_of_live_cluster(name)):
                return record
            raise
        return self._record_of_live_cluster(name)

    def workload_record(self, name: str, kinds: Collection[WorkloadKind], noun: str) -> WorkloadRecord:
        state_namespaces = {self._state_namespace}
        if self._follows_labels:
            owners = (each.owner for each in live_workloads(self._client, name, self._namespace).values())
            state_namespaces |= {owner.state_namespace for owner in owners if owner and owner.state_namespace}
        listed = (raw for each in sorted(state_namespaces) for raw in self._list(labels.WORKLOAD_RECORD, each))
        records = {Named(each.kind, each.key): each for each in map(workload_record_from, listed) if each.kind}
        named = resolve(name, [each for each in records if each.kind in kinds], self._namespace)
        if not named:
            raise self._missing(noun)
        record = records[named]
        if isinstance(record, UnreadableWorkloadRecord):
            raise Failure([record.problem])
        return record

    def _cluster_record_in(self, state_namespace: str, name: str) -> Record | None:
        records = {each.key: each for each in map(record_from, self._list(labels.RECORD, state_namespace))}
        key = resolve_name(name, records, self._namespace)
        record = records[key] if key else None
        if isinstance(record, UnreadableRecord):
            raise Failure([record.problem])
        return record

    def _record_of_live_cluster(self, name: str) -> Record | None:
        if not self._follows_labels:
            return None
        try:
            query = StatusQuery(self._client, self._namespace, self._state_namespace, self._app, name)
            (key,) = query.find()
        except Failure:
            return None
        owner = owner_of(query.informers.observe(key))
        if owner and (record := self._cluster_record_in(owner.state_namespace, str(key))):
            return record
        raise self._missing(noun_for(name))

    def _list(self, label: str, state_namespace: str) -> list[Json]:
        selector = f"{label},{labels.APP}={self._app}" if self._app else label
        try:
            return self._client.list_of(SECRET, state_namespace, labelSelector=selector)
        except ApiError as error:
            if not error.denied:
                raise
            self._denial = self._denial or error
            return []

    def _missing(self, noun: str) -> Failure:
        cause = f"namespace {self._state_namespace} holds no record of a {noun}"
        if self._app:
            cause += f" for app {self._app}"
        return self._denial or Failure(cause, "Check the name, --app and --state-namespace.")
