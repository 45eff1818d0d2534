"""Keeps sync off a cluster, RayService or RayJob."""

from dataclasses import dataclass
from datetime import UTC, datetime

from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import find_record, named_by
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.state import labels
from raysync.status.names import Named


@dataclass(frozen=True, slots=True)
class PauseRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str


def pause(request: PauseRequest) -> Named:
    """Returns what is now paused."""
    client = request.connection.connect()
    record = find_record(client, request.name, request.app)
    if not record.paused:
        annotate_record(client, record, labels.PAUSED, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
    return named_by(record)
