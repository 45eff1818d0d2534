"""Keeps a command from asking for what a pause would hold back."""

from datetime import UTC, datetime

from raysync.kube.client import Client
from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import named_by
from raysync.operations.requesting import leave_requests, read_requests
from raysync.plan.requests.pausing import PauseState
from raysync.problems import Failure
from raysync.state import labels
from raysync.state.record import Record
from raysync.state.requests import PAUSE
from raysync.state.workload_record import WorkloadRecord


def refuse_if_paused(client: Client, record: Record | WorkloadRecord) -> None:
    """A pause that has run out is removed, since there may be no sync to do that."""
    named = named_by(record)
    state = PauseState(read_requests(client, record.owner, named), record, datetime.now(UTC))
    if state.annotation:
        raise Failure(f"{named} is paused", f"Run: raysync resume {named.full_name}")
    if record.paused:
        annotate_record(client, record, labels.PAUSED, None)
    if state.requests.pause:
        leave_requests(client, record.owner, named, {PAUSE: None})
