"""Puts a count in place of Git's for a time, and scales the group unless the Lease holder does."""

from dataclasses import dataclass
from datetime import timedelta

from raysync.kube.user import who_am_i
from raysync.operations.apply import ApplyCallbacks
from raysync.operations.carrying_out import Waiting
from raysync.operations.cluster_request import ClusterChoice, RequestResult, ask_and_carry_out, find_cluster
from raysync.operations.find_record import named_by
from raysync.operations.requesting import asked_now, read_requests
from raysync.plan.requests.describing import what_is_asked
from raysync.plan.requests.scaling import why_not_scaled
from raysync.problems import Failure
from raysync.spec.model import WorkloadKind
from raysync.state.requests import Scale
from raysync.text import group_title, some
from raysync.values import replace

_REMEDIES = dict.fromkeys(WorkloadKind, "Change its replicas in Git.")


@dataclass(frozen=True, slots=True)
class ScaleRequest:
    cluster: ClusterChoice
    group: str
    replicas: int
    seconds: float
    waiting: Waiting


def scale(request: ScaleRequest, callbacks: ApplyCallbacks) -> RequestResult:
    client = request.cluster.connection.connect()
    record = find_cluster(client, request.cluster, _REMEDIES)
    if obstacle := why_not_scaled(record.cluster, request.group, request.replicas):
        raise Failure([replace(obstacle, cause=f"{record.key} cannot be scaled: {obstacle.cause}")])
    asked = asked_now(who_am_i(client))
    override = Scale(asked, request.group, request.replicas, asked.at + timedelta(seconds=request.seconds))
    return ask_and_carry_out(client, record, [override], what_is_asked(override), request.waiting, callbacks, asked.by)


def clear_scale(choice: ClusterChoice, group: str | None, waiting: Waiting, callbacks: ApplyCallbacks) -> RequestResult:
    """The overrides are made to run out, so that they end in the same way as they do by themselves."""
    client = choice.connection.connect()
    record = find_cluster(client, choice, _REMEDIES)
    standing = read_requests(client, record.owner, named_by(record)).scales
    # Long ago, since the holder's clock may be behind this one.
    ended = [replace(each, until=each.asked.at - timedelta(days=1)) for each in standing if group in (None, each.group)]
    if not ended:
        raise Failure(f"{record.key} has no override" + (f" of group {group}" if group else ""))
    summary = f"Git's count holds again for {some([group_title(each.group) for each in ended], 10)}"
    return ask_and_carry_out(client, record, ended, summary, waiting, callbacks, who_am_i(client))
