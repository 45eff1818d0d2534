"""Lets sync tend a paused cluster, RayService or RayJob again."""

from dataclasses import dataclass
from datetime import UTC, datetime

from raysync.history.requests import note_request
from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import find_record, named_by
from raysync.operations.find_requests import find_requests
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.operations.requesting import leave_requests, read_requests
from raysync.plan.requests.pausing import PauseState
from raysync.problems import Failure
from raysync.state import labels
from raysync.state.history import EntryKind
from raysync.state.requests import PAUSE
from raysync.status.names import Named


@dataclass(frozen=True, slots=True)
class ResumeRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str


@dataclass(frozen=True, slots=True)
class ResumeResult:
    named: Named
    was_paused: bool
    # The summary of a change that sync has approval to make.
    approved_change: str | None


def resume(request: ResumeRequest) -> ResumeResult:
    client = request.connection.connect()
    try:
        record = find_record(client, request.name, request.app)
    except Failure:
        # While it is paused, sync does not rebuild a record that was lost.
        if not (found := find_requests(client, request.name, request.app, lambda requests: requests.pause)):
            raise
        owner, named, _ = found
        leave_requests(client, owner, named, {PAUSE: None})
        note_request(client, owner, EntryKind.RESUME, named, "resumed")
        return ResumeResult(named, was_paused=True, approved_change=None)

    named = named_by(record)
    state = PauseState(read_requests(client, record.owner, named), record, datetime.now(UTC))
    # The request goes first, or sync could put the annotation back from it.
    if state.requests.pause:
        leave_requests(client, record.owner, named, {PAUSE: None})
    if record.paused or state.requests.pause:
        annotate_record(client, record, labels.PAUSED, None)
    if state.annotation:
        note_request(client, record.owner, EntryKind.RESUME, named, "resumed")
    approved = record.approved_request
    return ResumeResult(named, bool(state.annotation), approved.summary if approved else None)
