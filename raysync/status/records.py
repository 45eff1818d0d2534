"""Requests that people leave on a record for the Lease holder. They need no Lease, as they touch no pod."""

from collections.abc import Collection

from raysync.kube.client import MERGE_PATCH, Client
from raysync.kube.errors import ApiError
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.kinds import RECORD
from raysync.state.record import Record, UnreadableRecord, record_from, record_name
from raysync.text import some


def resolve(name: str, keys: Collection[Key], namespace: str) -> Key | None:
    """`name` is NAME or NAMESPACE/NAME. A bare name means the one in the working namespace, or else the only one."""
    matches = sorted(key for key in keys if name in (key.name, str(key)))
    if len(matches) > 1 and Key(namespace, name) not in matches:
        raise Failure(f"several clusters are named {name}: {some(list(map(str, matches)))}", "Write NAMESPACE/NAME.")
    return Key(namespace, name) if Key(namespace, name) in matches else next(iter(matches), None)


def find_record(client: Client, name: str, namespace: str, state_namespace: str, app: str | None) -> Record:
    selector = labels.RECORD + (f",{labels.APP}={app}" if app else "")
    listed = map(record_from, client.list_of(RECORD, state_namespace, labelSelector=selector))
    records = {record.key: record for record in listed}
    key = resolve(name, records, namespace)
    if not key:
        cause = f"namespace {state_namespace} holds no record of a cluster named {name}" + f" for app {app}" * bool(app)
        raise Failure(cause, "Check the name, --app and --state-namespace.")
    record = records[key]
    if isinstance(record, UnreadableRecord):
        raise Failure([record.problem])
    return record


def annotate(client: Client, record: Record, key: str, value: str | None) -> None:
    path = RECORD.path(record.owner.state_namespace, record_name(record.key))
    patch = {"metadata": {"uid": record.uid, "annotations": {key: value}}}
    try:
        client.request("PATCH", path, patch, headers={"Content-Type": MERGE_PATCH})
    except ApiError as error:
        if error.status not in (404, 409, 422):
            raise
        raise Failure(f"the record of {record.key} was replaced meanwhile", "Run the command again.") from None
