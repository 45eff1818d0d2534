"""Reaches a worker's raylet through pods/exec."""

from raysync.kube.client import Client, Guard
from raysync.state.drain import DrainAnswer, DrainKind, DrainReply, Raylet, RayletState
from raysync.state.pod import Pod


def look_at_raylet(client: Client, pod: Pod) -> Raylet:
    return Raylet(RayletState.UNREACHABLE, reason="no exec")


def drain_raylet(client: Client, pod: Pod, node_id: str, kind: DrainKind, guard: Guard) -> DrainReply:
    return DrainReply(DrainAnswer.UNREACHABLE, "no exec")
