"""What a Ray with some given work would answer, from its dashboard and from its raylets. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from raysync.document import Json
from raysync.sandbox.exec_stream import Output

IF_IDLE, CORDON = "DRAIN_NODE_REASON_IDLE_TERMINATION", "DRAIN_NODE_REASON_PREEMPTION"
DRAIN_ACCEPTED = Output("raysync: exit 0\n")
DRAIN_REFUSED = Output("raysync: exit 1\n", "Error: The drain request is not accepted: The node is no longer idle.\n")
OTHER_NODE = Output("raysync: other-node\n")

# In clock ticks: every container has run for an hour.
_RUN = "raysync: run 100 360100\n"
_STORE_BYTES = 2**28


@dataclass(frozen=True, slots=True)
class SimulatedNode:
    """A Ray node with one CPU. Each kind of work is given by its name, and is empty if there is none."""

    id: str
    ip: str | None
    actor: str = ""
    task: str = ""
    placement_group: str = ""
    object_bytes: int = 0

    @property
    def has_work(self) -> bool:
        return bool(self.actor or self.task or self.placement_group or self.object_bytes)


def raylet_look(node_id: str | None) -> Output:
    """What the script that looks for a raylet prints. None stands for a raylet that has left."""
    return Output(f"raysync: raylet {node_id}\n{_RUN}" if node_id else _RUN)


def dashboard_reply(
    path: str, query: Mapping[str, str], nodes: Sequence[SimulatedNode], jobs: Mapping[str, str]
) -> Any:
    """`jobs` has the command of each running job, by its submission id."""
    if path == "/api/jobs/":
        return [{"submission_id": job, "status": "RUNNING", "entrypoint": command} for job, command in jobs.items()]
    if path == "/api/cluster_status":
        report = {"usageByNode": {node.id: _usage(node) for node in nodes}}
        return {"result": True, "msg": "", "data": {"clusterStatus": {"loadMetricsReport": report}}}
    rows = _rows(path.removeprefix("/api/v0/"), query.get("filter_values"), nodes)
    return {"result": True, "msg": "", "data": {"result": {"result": rows}}}


def _rows(resource: str, state: str | None, nodes: Sequence[SimulatedNode]) -> list[Json]:
    if resource == "nodes":
        return [{"node_id": node.id, "node_ip": node.ip} for node in nodes]
    if resource == "actors" and state == "ALIVE":
        return [{"node_id": node.id, "class_name": node.actor} for node in nodes if node.actor]
    if resource == "tasks":
        return [{"node_id": node.id, "type": "NORMAL_TASK", "name": node.task} for node in nodes if node.task]
    if resource == "placement_groups":
        return [_placement_group(node) for node in nodes if node.placement_group]
    return []


def _placement_group(node: SimulatedNode) -> Json:
    bundles = [{"node_id": node.id, "unit_resources": {"CPU": 1}}]
    return {"placement_group_id": "01", "name": node.placement_group, "state": "CREATED", "bundles": bundles}


def _usage(node: SimulatedNode) -> Json:
    cpus = 1.0 if node.task or node.placement_group else 0.0
    return {"CPU": [cpus, 1.0], "objectStoreMemory": [node.object_bytes, _STORE_BYTES]}
