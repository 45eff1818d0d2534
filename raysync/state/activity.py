"""What Ray says is running on a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from raysync.lazy import lazy
from raysync.state.pod import Pod


class Answer(Enum):
    KNOWN = auto()
    # Ray should have answered and did not, so anything may be running.
    FAILED = auto()
    # There is no way to ask: no permission, or no usable address.
    UNREACHABLE = auto()


@dataclass(frozen=True, slots=True)
class RayNode:
    # Its address and host names, any of which may identify its pod.
    names: frozenset[str]
    # Its running tasks and live actors, such as "actor Trainer".
    work: tuple[str, ...] = ()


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
    def _positions(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for position, node in enumerate(self.nodes):
            for name in node.names:
                by_name.setdefault(name, []).append(position)
        return by_name
