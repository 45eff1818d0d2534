"""What Ray says is running on a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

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

    def is_pod(self, pod: Pod) -> bool:
        return pod.name in self.names or (bool(pod.ip) and pod.ip in self.names)


@dataclass(frozen=True, slots=True)
class Activity:
    answer: Answer = Answer.KNOWN
    reason: str = ""
    nodes: tuple[RayNode, ...] = ()
    # A description of each running job, by its id.
    jobs: Mapping[str, str] = field(default_factory=dict)
