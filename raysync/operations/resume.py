"""Lets sync tend a paused cluster, RayService or RayJob again."""

from dataclasses import dataclass

from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import find_record, named_by
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.state import labels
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
    record = find_record(client, request.name, request.app)
    if record.paused:
        annotate_record(client, record, labels.PAUSED, None)
    approved = record.approved_request
    return ResumeResult(named_by(record), bool(record.paused), approved.summary if approved else None)
