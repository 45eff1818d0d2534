"""What `restart` and `scale` share: find the cluster, leave the request, and see that somebody carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass

from raysync.history.requests import note_request
from raysync.kube.client import Client
from raysync.operations.annotate_record import annotate_record
from raysync.operations.apply import ApplyCallbacks
from raysync.operations.carrying_out import LeftTo, Waiting, carry_out_or_leave
from raysync.operations.find_record import find_record, named_by
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.operations.pause_check import refuse_if_paused
from raysync.operations.requesting import leave_requests, read_requests
from raysync.plan.model import Reason, Result
from raysync.problems import Failure
from raysync.spec.model import WorkloadKind
from raysync.state import labels
from raysync.state.history import EntryKind
from raysync.state.record import Record
from raysync.state.requests import Restart, Scale
from raysync.status.names import Named


@dataclass(frozen=True, slots=True)
class ClusterChoice:
    connection: ConnectionOptions
    app: AppOptions
    name: str


@dataclass(frozen=True, slots=True)
class RequestResult:
    named: Named
    outcome: Result | LeftTo


def find_cluster(client: Client, choice: ClusterChoice, remedies: dict[WorkloadKind, str]) -> Record:
    """`remedies` say what to do instead for a RayService or RayJob."""
    record = find_record(client, choice.name, choice.app)
    if not isinstance(record, Record):
        cause = f"{named_by(record)} is no RayCluster, and the operator decides on its pods"
        raise Failure(cause, remedies[record.kind].format(name=named_by(record).full_name))
    refuse_if_paused(client, record)
    return record


def ask_and_carry_out(
    client: Client,
    record: Record,
    requests: Sequence[Restart | Scale],
    summary: str,
    waiting: Waiting,
    callbacks: ApplyCallbacks,
    by: str,
) -> RequestResult:
    named = named_by(record)
    role, kind = ("scale", EntryKind.OVERRIDE) if isinstance(requests[0], Scale) else ("restart", EntryKind.RESTART)
    if _has_approval_to_end_work(record) and _adds_to_what_stands(client, record, requests):
        # An approval names the spec, which no request changes, so it would pass for this one too.
        annotate_record(client, record, labels.APPROVED, None)
        note_request(client, record.owner, EntryKind.WITHDRAWAL, named, f"withdrew the approval by a {role}", by=by)
        callbacks.say(f"An earlier approval is withdrawn, since it did not cover this {role}.")
    leave_requests(client, record.owner, named, {each.slot: each for each in requests})
    note_request(client, record.owner, kind, named, summary, by=by)
    callbacks.say(f"Recorded for {named}: {summary}.")
    return RequestResult(named, carry_out_or_leave(client, record.owner, named, role, waiting, callbacks))


def _has_approval_to_end_work(record: Record) -> bool:
    """Once a roll has begun, the record keeps the approval and no longer the question."""
    return bool(record.approved) and (not record.blocked or record.blocked.code == Reason.BUSY)


def _adds_to_what_stands(client: Client, record: Record, requests: Sequence[Restart | Scale]) -> bool:
    standing = read_requests(client, record.owner, named_by(record)).slots
    return any(each != standing.get(each.slot) for each in requests if isinstance(each, Scale) or each.pods)
