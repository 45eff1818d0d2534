"""Keeps sync off a cluster, RayService or RayJob."""

from dataclasses import dataclass
from datetime import timedelta

from raysync.history.requests import note_request
from raysync.kube.errors import ApiError
from raysync.kube.user import who_am_i
from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import find_record, named_by
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.operations.requesting import asked_now, leave_requests, read_requests
from raysync.plan.requests.describing import what_is_asked
from raysync.plan.requests.pausing import PauseState
from raysync.problems import Failure, Problem, warning
from raysync.state import labels
from raysync.state.history import EntryKind
from raysync.state.requests import PAUSE, Pause, stamp
from raysync.status.names import Named
from raysync.text import one_line
from raysync.values import replace

_REASON_LENGTH = 200


@dataclass(frozen=True, slots=True)
class PauseRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str
    # None until it is resumed.
    seconds: float | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class PauseResult:
    named: Named
    pause: Pause
    warnings: tuple[Problem, ...] = ()


def pause(request: PauseRequest) -> PauseResult:
    """It takes the place of any earlier pause. If it dies half-way, what is left is a pause without an end."""
    client = request.connection.connect()
    record = find_record(client, request.name, request.app)
    named, asked = named_by(record), asked_now(who_am_i(client))
    until = asked.at + timedelta(seconds=request.seconds) if request.seconds else None
    new = Pause(asked, until, one_line(request.reason, _REASON_LENGTH), record.uid)
    standing = PauseState(read_requests(client, record.owner, named), record, asked.at).in_force
    if standing and record.paused and not (standing.until or new.until or new.reason):
        return PauseResult(named, standing)

    new = replace(new, record_version=annotate_record(client, record, labels.PAUSED, stamp(asked.at)))
    warnings: tuple[Problem, ...] = ()
    try:
        leave_requests(client, record.owner, named, {PAUSE: new})
    except ApiError as error:
        if not error.denied:
            raise
        cause = f"{named} is paused on its record alone, so until it is resumed or that is lost: {error.message}"
        remedy = f"Grant create and patch on Secrets in namespace {record.owner.state_namespace}."
        if new.until:
            raise Failure(cause, remedy) from None
        warnings = (warning(cause, remedy),)
    note_request(client, record.owner, EntryKind.PAUSE, named, what_is_asked(new), by=asked.by)
    return PauseResult(named, new, warnings)
