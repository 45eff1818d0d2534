"""Leaves a request on a record for the Lease holder. It needs no Lease, as it touches no pod."""

from raysync.kube.client import MERGE_PATCH, Client
from raysync.kube.errors import ApiError
from raysync.operations.find_record import named_by
from raysync.problems import Failure
from raysync.state.asker import asker_annotation
from raysync.state.kinds import RECORD
from raysync.state.record import Record, record_name
from raysync.state.workload_record import WorkloadRecord, workload_record_name


def annotate_record(
    client: Client, record: Record | WorkloadRecord, key: str, value: str | None, by: str | None = None
) -> int:
    """Returns the record's new version. A `value` of None removes the annotation. `by` is who asks for it."""
    name = record_name(record.key) if isinstance(record, Record) else workload_record_name(record.kind, record.key)
    path = RECORD.path(record.owner.state_namespace, name)
    annotations = {key: value}
    if value and by:
        annotations |= asker_annotation(key, value, by)
    patch = {"metadata": {"uid": record.uid, "annotations": annotations}}
    try:
        written = client.json("PATCH", path, patch, headers={"Content-Type": MERGE_PATCH})
    except ApiError as error:
        if error.status not in (404, 409, 422):
            raise
        raise Failure(f"the record of {named_by(record)} was replaced meanwhile", "Run the command again.") from None
    return int(written["metadata"]["resourceVersion"])
