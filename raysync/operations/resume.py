"""Lets sync tend a paused cluster again."""

from dataclasses import dataclass

from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import find_record
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.spec.model import Key
from raysync.state import labels


@dataclass(frozen=True, slots=True)
class ResumeRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str


@dataclass(frozen=True, slots=True)
class ResumeResult:
    key: Key
    was_paused: bool
    # The summary of a change that sync has approval to make.
    approved_change: str | None


def resume(request: ResumeRequest) -> ResumeResult:
    client = request.connection.connect()
    record = find_record(client, request.name, request.app)
    if record.paused:
        annotate_record(client, record, labels.PAUSED, None)
    approved = record.approved_request
    return ResumeResult(record.key, bool(record.paused), approved.summary if approved else None)
