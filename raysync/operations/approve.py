"""Lets a blocked change through once, or takes that approval back."""

from collections.abc import Callable
from dataclasses import dataclass

from raysync.engine.lookups import ApiLookups
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.operations.annotate_record import annotate_record
from raysync.operations.find_record import find_record
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.plan.model import APPROVABLE, Reason
from raysync.plan.work import Work
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.kinds import POD
from raysync.state.pod import pod_from
from raysync.state.record import Record


@dataclass(frozen=True, slots=True)
class ApproveRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str


@dataclass(frozen=True, slots=True)
class BlockedChange:
    """What a person is asked to approve."""

    key: Key
    summary: str
    changes: tuple[str, ...]
    replaces_head: bool
    running_work: str


@dataclass(frozen=True, slots=True)
class ApproveResult:
    key: Key
    is_paused: bool


def approve(request: ApproveRequest, confirm: Callable[[BlockedChange], bool]) -> ApproveResult:
    client = request.connection.connect()
    record = find_record(client, request.name, request.app)
    blocked = record.blocked
    if not blocked:
        raise Failure(f"{record.key} has no blocked change", "If you have just pushed one, wait for sync to see it.")
    if blocked.code not in APPROVABLE:
        raise Failure(f"{record.key} is blocked by something that no approval lifts: {blocked.summary}")
    change = BlockedChange(
        record.key,
        blocked.summary,
        tuple(blocked.changes),
        replaces_head=blocked.code == Reason.HEAD,
        running_work=_running_work(client, record),
    )
    if not confirm(change):
        raise Failure("not confirmed, so nothing was approved")
    # The id is that of the change shown. If Git has moved since, the approval matches nothing.
    annotate_record(client, record, labels.APPROVED, blocked.id)
    return ApproveResult(record.key, is_paused=bool(record.paused))


def withdraw_approval(request: ApproveRequest) -> Key:
    client = request.connection.connect()
    record = find_record(client, request.name, request.app)
    if not record.approved:
        raise Failure(f"{record.key} has no approval to withdraw", "If it has been acted on, revert the change in Git.")
    annotate_record(client, record, labels.APPROVED, None)
    return record.key


def _running_work(client: Client, record: Record) -> str:
    try:
        listed = client.list_of(POD, record.key.namespace, labelSelector=f"{labels.RAY_CLUSTER}={record.key.name}")
    except ApiError as error:
        return f"what is running is not known: {error.message}"
    pods = list(map(pod_from, listed))
    work = Work(
        ApiLookups(client), record.cluster, next((pod for pod in pods if pod.is_head and pod.alive), None), pods, False
    )
    if running := work.summary():
        return f"at stake: {running}"
    return "nothing is running" if work.confirmed else f"what is running is not known: {work.activity.reason}"
