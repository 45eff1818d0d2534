"""A group's pods as replicas: the hosts of a multi-host replica come and go together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from raysync.spec.model import Template
from raysync.state.pod import Pod


@dataclass(frozen=True, slots=True)
class Replica:
    pods: tuple[Pod, ...]
    missing_hosts: tuple[int, ...] = ()

    @property
    def hash(self) -> str:
        return self.pods[0].hash

    @property
    def index(self) -> int:
        return self.pods[0].index

    @property
    def ready(self) -> bool:
        return not self.missing_hosts and all(pod.ready for pod in self.pods)

    @property
    def down(self) -> bool:
        return bool(self.missing_hosts) or not all(pod.ray_running for pod in self.pods)

    @property
    def cordoned(self) -> bool:
        return any(pod.cordoned for pod in self.pods)

    def __hash__(self) -> int:
        return hash(self.pods[0].uid)

    def follows(self, template: Template | None) -> bool:
        return template is not None and all(pod.follows(template) for pod in self.pods)


def replicas_of(pods: Iterable[Pod], templates: Mapping[str, Template]) -> list[Replica]:
    """`templates`, by hash, say how many hosts a replica should have."""
    members: dict[str, list[Pod]] = {}
    for pod in pods:
        members.setdefault(pod.replica_name or pod.name, []).append(pod)
    replicas = []
    for together in members.values():
        template = templates.get(together[0].hash)
        hosts = range(template.hosts if template and together[0].replica_name else 0)
        present = {pod.host for pod in together}
        replicas.append(Replica(tuple(together), tuple(host for host in hosts if host not in present)))
    return replicas


def pods_of(replicas: Iterable[Replica]) -> list[Pod]:
    return [pod for replica in replicas for pod in replica.pods]
