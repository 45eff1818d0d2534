"""Finds the record of the cluster that a user names."""

from contextlib import suppress

from raysync.health.assess import owner_of
from raysync.kube.client import Client
from raysync.kube.errors import Unreachable
from raysync.operations.inputs import AppOptions
from raysync.problems import Failure
from raysync.state import labels
from raysync.state.kinds import RECORD
from raysync.state.record import Record, UnreadableRecord, record_from
from raysync.status.names import resolve_name
from raysync.status.query import StatusQuery


def find_record(client: Client, name: str, app: AppOptions) -> Record:
    namespace = app.working_namespace(client.namespace)
    state_namespace = app.owner(client.namespace).state_namespace
    try:
        return _find_in(client, name, namespace, state_namespace, app.name)
    except Failure as failure:
        if not app.state_namespace and not isinstance(failure, Unreachable):
            # The cluster's labels say where its record is, so a name that `status` takes works here too.
            with suppress(Failure):
                query = StatusQuery(client, namespace, state_namespace, app.name, name)
                (key,) = query.find()
                if owner := owner_of(query.informers.observe(key)):
                    return _find_in(client, str(key), "", owner.state_namespace, app.name)
        raise


def _find_in(client: Client, name: str, namespace: str, state_namespace: str, app: str | None) -> Record:
    selector = labels.RECORD + (f",{labels.APP}={app}" if app else "")
    listed = map(record_from, client.list_of(RECORD, state_namespace, labelSelector=selector))
    records = {record.key: record for record in listed}
    key = resolve_name(name, records, namespace)
    if not key:
        cause = f"namespace {state_namespace} holds no record of a cluster named {name}"
        if app:
            cause += f" for app {app}"
        raise Failure(cause, "Check the name, --app and --state-namespace.")
    record = records[key]
    if isinstance(record, UnreadableRecord):
        raise Failure([record.problem])
    return record
