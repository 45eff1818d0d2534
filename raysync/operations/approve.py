"""Lets a blocked change through once, or takes that approval back."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from raysync.engine.lookups import ApiLookups
from raysync.health.assess import recorded_context
from raysync.health.leaving import leaving_workers
from raysync.health.model import safe_line
from raysync.history.requests import note_request
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.kube.user import who_am_i
from raysync.operations.adoption import PendingAdoption, approve_adoption, find_adoption, withdraw_adoption
from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import find_record, named_by
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.plan.context import ClusterContext
from raysync.plan.model import APPROVABLE, Reason
from raysync.problems import Failure
from raysync.spec.model import WorkloadKind
from raysync.state import labels
from raysync.state.history import EntryKind
from raysync.state.kinds import WORKLOAD_KINDS
from raysync.state.rayjob import job_status
from raysync.state.rayservice import LiveRayService
from raysync.state.record import Record, Request
from raysync.state.snapshot import object_from
from raysync.state.target import Target
from raysync.state.workload_record import WorkloadRecord
from raysync.status.names import Named
from raysync.status.query import StatusQuery
from raysync.text import some
from raysync.values import replace


@dataclass(frozen=True, slots=True)
class ApproveRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str


@dataclass(frozen=True, slots=True)
class BlockedChange:
    """What a person is asked to approve."""

    named: Named
    summary: str
    changes: tuple[str, ...]
    replaces_head: bool
    # What the approval would end, in lines for people.
    running_work: tuple[str, ...]
    target: Target


@dataclass(frozen=True, slots=True)
class ApproveResult:
    named: Named
    is_paused: bool


def approve(request: ApproveRequest, confirm: Callable[[BlockedChange], bool]) -> ApproveResult:
    client = request.connection.connect()
    record = _find(client, request, lambda record: record.blocked)
    if isinstance(record, PendingAdoption):
        return _approve_adoption(client, record, confirm)
    blocked = record.blocked
    if not blocked:
        raise Failure(
            f"{named_by(record)} has no blocked change", "If you have just pushed one, wait for sync to see it."
        )
    if blocked.code not in APPROVABLE:
        raise Failure(f"{named_by(record)} is blocked by something that no approval lifts: {blocked.summary}")
    if isinstance(record, WorkloadRecord):
        running_work: tuple[str, ...] = (_running_workload(client, record),)
    else:
        running_work = _running_work(client, record, blocked)
    change = BlockedChange(
        named_by(record),
        blocked.summary,
        tuple(blocked.changes),
        replaces_head=blocked.code == Reason.HEAD,
        running_work=running_work,
        target=client.target,
    )
    if not confirm(change):
        raise Failure("not confirmed, so nothing was approved")
    # The id is that of the change shown. If Git has moved since, the approval matches nothing.
    user = who_am_i(client)
    annotate_record(client, record, labels.APPROVED, blocked.id, by=user)
    summary, details = f"approved: {blocked.summary}", (*running_work, *blocked.changes)
    note_request(client, record.owner, EntryKind.APPROVAL, named_by(record), summary, details=details, by=user)
    return ApproveResult(named_by(record), is_paused=bool(record.paused))


def withdraw_approval(request: ApproveRequest) -> Named:
    client = request.connection.connect()
    record = _find(client, request, lambda record: record.approved)
    if isinstance(record, PendingAdoption):
        return withdraw_adoption(client, record)
    if not record.approved:
        raise Failure(
            f"{named_by(record)} has no approval to withdraw", "If it has been acted on, revert the change in Git."
        )
    annotate_record(client, record, labels.APPROVED, None)
    note_request(client, record.owner, EntryKind.WITHDRAWAL, named_by(record), "withdrew the approval")
    return named_by(record)


def _find(
    client: Client, request: ApproveRequest, is_meant: Callable[[Record | WorkloadRecord], object]
) -> Record | WorkloadRecord | PendingAdoption:
    """What waits to be adopted has no record, or another app's."""
    try:
        record = find_record(client, request.name, request.app)
    except Failure:
        if pending := find_adoption(client, request.name, request.app):
            return pending
        raise
    pending = find_adoption(client, named_by(record).full_name, request.app)
    return pending if pending and (pending.owner == record.owner or not is_meant(record)) else record


def _approve_adoption(
    client: Client, pending: PendingAdoption, confirm: Callable[[BlockedChange], bool]
) -> ApproveResult:
    proposal = pending.proposal
    summary = f"be adopted by {pending.owner}: {proposal.obstacle}"
    replaces_head = proposal.takeover.replace_head
    if not confirm(
        BlockedChange(pending.named, summary, proposal.changes, replaces_head, proposal.effects, client.target)
    ):
        raise Failure("not confirmed, so nothing was approved")
    approve_adoption(client, pending)
    return ApproveResult(pending.named, is_paused=False)


def _running_workload(client: Client, record: WorkloadRecord) -> str:
    try:
        live = client.get(WORKLOAD_KINDS[record.kind], *record.key)
    except ApiError as error:
        return f"what is running is not known: {error.message}"
    if live and record.kind is WorkloadKind.JOB and (job := job_status(live)).active:
        return safe_line(f"at stake: the job, running since {job.started}" if job.started else "at stake: the job")
    if live and record.kind is WorkloadKind.SERVICE and (service := LiveRayService(object_from(live))).is_serving:
        applications = list(service.active.applications) if service.active else []
        return safe_line(f"at stake: requests to {some(applications, 10) or 'its applications'}")
    return "nothing is running"


def _running_work(client: Client, record: Record, blocked: Request) -> tuple[str, ...]:
    query = StatusQuery(client, record.key.namespace, record.owner.state_namespace, None, str(record.key))
    with closing(query.informers):
        try:
            query.list_nodes_for(query.find())
        except ApiError as error:
            return (f"what is running is not known: {error.message}",)
        observed = query.informers.observe(record.key)
    # The record that was shown, even if sync has written another since.
    context = recorded_context(record.key, replace(observed, record=record), ApiLookups(client))
    # Suspending ends the head too, and with it every job.
    ends_only_workers = blocked.code == Reason.BUSY and not record.cluster.suspended
    if ends_only_workers:
        at_stake, none_at_stake = _work_by_pod(context), "Ray lists no work on the pods that have to go"
    else:
        running = context.work.summary()
        at_stake, none_at_stake = (f"at stake: {running}",) if running else (), "nothing is running"
    if at_stake:
        return at_stake
    if not context.work.confirmed:
        return (f"what is running is not known: {context.work.activity.reason}",)
    return (none_at_stake,)


def _work_by_pod(context: ClusterContext) -> tuple[str, ...]:
    # A worker may be held for a job that runs elsewhere, which this approval would not end.
    busy = {worker.pod for worker in leaving_workers(context) if worker.work}
    work_by_pod = {pod.name: context.work.on(pod) for pod in context.pods if pod.name in busy}
    return tuple(safe_line(f"at stake on {name}: {some(list(work), 10)}") for name, work in work_by_pod.items() if work)
