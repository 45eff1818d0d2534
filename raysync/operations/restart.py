"""Asks for a cluster's present pods to be replaced, and rolls them unless the Lease holder does."""

from collections.abc import Sequence
from dataclasses import dataclass

from raysync.kube.client import Client
from raysync.kube.user import who_am_i
from raysync.operations.apply import ApplyCallbacks
from raysync.operations.carrying_out import Waiting
from raysync.operations.cluster_request import ClusterChoice, RequestResult, ask_and_carry_out, find_cluster
from raysync.operations.find_record import named_by
from raysync.operations.requesting import asked_now, read_requests
from raysync.plan.model import Reason
from raysync.plan.requests.restarting import is_under_way
from raysync.plan.requests.scaling import no_such_group
from raysync.problems import Failure
from raysync.spec import manifest_digest
from raysync.spec.model import HEAD, WorkloadKind
from raysync.state import labels
from raysync.state.kinds import POD
from raysync.state.pod import Pod, pod_from
from raysync.state.record import Record
from raysync.state.requests import Restart
from raysync.text import count, group_title, some
from raysync.values import replace

_REMEDIES = {
    WorkloadKind.SERVICE: "Change its rayClusterConfig in Git, such as an annotation of a pod, for a new cluster.",
    WorkloadKind.JOB: "Run: raysync rerun {name}",
}


@dataclass(frozen=True, slots=True)
class RestartRequest:
    cluster: ClusterChoice
    # None of them means every worker group.
    groups: tuple[str, ...]
    replace_head: bool
    clear: bool
    waiting: Waiting


def restart(request: RestartRequest, callbacks: ApplyCallbacks) -> RequestResult:
    client = request.cluster.connection.connect()
    record = find_cluster(client, request.cluster, _REMEDIES)
    groups = [_group_named(record, each) for each in dict.fromkeys(request.groups)]
    pods, by = _pods_of(client, record), who_am_i(client)
    standing = read_requests(client, record.owner, named_by(record)).restarts
    under_way = {each.group: each for each in standing if is_under_way(each, pods)}
    if request.clear:
        restarts = [replace(each, pods=frozenset()) for name, each in under_way.items() if name in groups or not groups]
        if not restarts:
            raise Failure(f"{record.key} has no such restart under way")
        summary = f"the restart of {_titles(restarts)} is called off"
    else:
        restarts = _restarts(groups or [each.name for each in record.cluster.workers], pods, by)
        if not restarts:
            remedy = "" if groups else "For the head, pass --group head."
            raise Failure(f"{record.key} has no such pods to restart", remedy)
        # Running the command again after a failure must not restart the successors.
        restarts = [under_way.get(each.group, each) for each in restarts]
        restarts = [_with_consent(each, record, request.replace_head) for each in restarts]
        summary = f"a restart of {_titles(restarts)}, {count(sum(len(each.pods) for each in restarts), 'pod')}"
    return ask_and_carry_out(client, record, restarts, summary, request.waiting, callbacks, by)


def _group_named(record: Record, name: str) -> str:
    if any(group.name == name for group in record.cluster.groups):
        return name
    if name == "head":
        return HEAD
    raise Failure([no_such_group(record.cluster, name)])


def _pods_of(client: Client, record: Record) -> list[Pod]:
    listed = client.list_of(POD, record.key.namespace, labelSelector=f"{labels.RAY_CLUSTER}={record.key.name}")
    return [pod for pod in map(pod_from, listed) if pod.alive and (pod.owner == record.owner or pod.made_by_operator)]


def _restarts(groups: Sequence[str], pods: Sequence[Pod], by: str) -> list[Restart]:
    uids = {group: frozenset(pod.uid for pod in pods if pod.group == group) for group in groups}
    return [Restart(asked_now(by), group, uids[group]) for group in groups if uids[group]]


def _with_consent(restart: Restart, record: Record, replace_head: bool) -> Restart:
    if restart.group != HEAD:
        return restart
    # One that changes no field is an earlier restart.
    if record.blocked and record.blocked.code != Reason.BUSY and record.blocked.changes:
        cause = f"{record.key} has a blocked change, and a new head would wait behind it: {record.blocked.summary}"
        raise Failure(cause, f"Settle that first. See: raysync status {record.key}")
    if replace_head:
        return replace(restart, consented_spec=manifest_digest(record.manifest))
    if record.cluster.policy.replace_head == "never" and not restart.consented_spec:
        raise Failure(f"a new head ends the jobs that run on {record.key}", "Pass --replace-head.")
    return restart


def _titles(restarts: Sequence[Restart]) -> str:
    return some([group_title(each.group) for each in restarts], 10)
