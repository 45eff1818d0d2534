"""What Ray's dashboard lists as running on a cluster. The lists lag and have gaps, so they never prove a node idle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from msgspec import Struct

from raysync.lazy import lazy
from raysync.state.pod import Pod


class Answer(Enum):
    KNOWN = auto()
    # Ray should have answered and did not, so anything may be running.
    FAILED = auto()
    # There is no way to ask: no permission, or no usable address.
    UNREACHABLE = auto()


class RayNode(Struct, frozen=True):
    # Its address and host names, any of which may identify its pod.
    names: frozenset[str]
    # What cannot move to another node: actors, drivers and placement groups' bundles, such as "actor Trainer".
    residents: tuple[str, ...] = ()
    # Its running tasks that belong to no actor, such as "2 tasks train".
    tasks: tuple[str, ...] = ()
    id: str = ""
    # It has actors that Ray's own libraries keep for the cluster's life. They are no work, but block Ray's drain.
    has_housekeeping: bool = False
    # Some of its CPUs, GPUs or custom resources are taken, which shows tasks that report no events too.
    uses_resources: bool = False
    # All of its CPUs, or all of its GPUs, are taken.
    is_full: bool = False
    object_bytes: int = 0
    # For how long every look, with no gap between looks, has shown it quiet.
    quiet_seconds: float = 0.0

    @property
    def is_quiet(self) -> bool:
        return not (self.residents or self.tasks or self.uses_resources or self.object_bytes)


@dataclass(frozen=True)
class Activity:
    answer: Answer = Answer.KNOWN
    reason: str = ""
    nodes: tuple[RayNode, ...] = ()
    # A description of each running job, by its id.
    jobs: Mapping[str, str] = field(default_factory=dict)

    def nodes_of(self, pod: Pod) -> list[RayNode]:
        """Those that go by the pod's name or address, in Ray's order."""
        positions = {position for name in (pod.name, pod.ip) if name for position in self._positions.get(name, ())}
        return [self.nodes[position] for position in sorted(positions)]

    @lazy
    def by_id(self) -> dict[str, RayNode]:
        return {node.id: node for node in self.nodes}

    @lazy
    def _positions(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for position, node in enumerate(self.nodes):
            for name in node.names:
                by_name.setdefault(name, []).append(position)
        return by_name
