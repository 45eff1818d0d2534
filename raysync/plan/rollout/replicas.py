"""A group's pods as replicas: the hosts of a multi-host replica come and go together."""

from collections.abc import Iterable, Mapping

from raysync.spec.model import Template
from raysync.state.pod import Pod


class Replica:
    """It is equal only to itself. A round asks each one the same many times, so the answers are worked out once."""

    __slots__ = ("cordoned", "down", "hash", "index", "missing_hosts", "pods", "ready")

    def __init__(self, pods: tuple[Pod, ...], missing_hosts: tuple[int, ...] = ()) -> None:
        self.pods, self.missing_hosts = pods, missing_hosts
        self.hash, self.index = pods[0].hash, pods[0].index
        self.ready = not missing_hosts and all(pod.ready for pod in pods)
        self.down = bool(missing_hosts) or not all(pod.ray_running for pod in pods)
        self.cordoned = any(pod.cordoned for pod in pods)

    def follows(self, template: Template | None) -> bool:
        return template is not None and all(pod.follows(template) for pod in self.pods)


def replicas_of(pods: Iterable[Pod], templates: Mapping[str, Template]) -> list[Replica]:
    """`templates`, by hash, say how many hosts a replica should have."""
    members: dict[str, list[Pod]] = {}
    for pod in pods:
        members.setdefault(pod.replica_name or pod.name, []).append(pod)
    return [Replica(tuple(together), _missing_hosts(together, templates)) for together in members.values()]


def _missing_hosts(together: list[Pod], templates: Mapping[str, Template]) -> tuple[int, ...]:
    if not together[0].replica_name or not (template := templates.get(together[0].hash)):
        return ()
    present = {pod.host for pod in together}
    return tuple(host for host in range(template.hosts) if host not in present)


def pods_of(replicas: Iterable[Replica]) -> list[Pod]:
    return [pod for replica in replicas for pod in replica.pods]
