"""Simulated nodes: Node objects that the real scheduler fills, with no machine behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from raysync.document import Json


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    cpu: str = "1024"
    memory: str = "8Ti"
    gpus: int = 0
    pods: int = 2000
    labels: Mapping[str, str] = field(default_factory=dict)


DEFAULT_NODES = (
    Node("simulated-cpu-1", labels={"pool": "cpu"}),
    Node("simulated-cpu-2", labels={"pool": "cpu"}),
    Node("simulated-gpu-1", gpus=64, labels={"pool": "gpu"}),
    Node("simulated-gpu-2", gpus=64, labels={"pool": "gpu"}),
)


def manifest(node: Node, address: str, port: int, now: str) -> Json:
    resources = {"cpu": node.cpu, "memory": node.memory, "pods": str(node.pods), "ephemeral-storage": "100Ti"}
    if node.gpus:
        resources["nvidia.com/gpu"] = str(node.gpus)
    labels = {
        "kubernetes.io/hostname": node.name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "sandbox.raysync.dev/simulated": "true",
        **node.labels,
    }
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Simulated",
        "message": "this node is simulated and runs no container",
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": labels},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [ready],
            "addresses": [{"type": "InternalIP", "address": address}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            "nodeInfo": {"kubeletVersion": "simulated", "operatingSystem": "linux", "architecture": "amd64"},
        },
    }
