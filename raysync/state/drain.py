"""Draining a worker: what its raylet shows, what Ray can be asked, and what raysync notes on the pod about that."""

import json
from datetime import datetime
from enum import Enum, StrEnum, auto

from msgspec import Struct


class RayletState(Enum):
    RUNNING = auto()
    # The Ray container runs, and has no raylet: it has left, or has yet to start.
    ABSENT = auto()
    # It cannot be drained: exec is forbidden or cannot reach the pod, or this Ray has no command for it.
    UNREACHABLE = auto()
    # Exec should have worked and did not. It may the next time.
    FAILED = auto()


class Raylet(Struct, frozen=True):
    """What a look inside a pod's Ray container found."""

    state: RayletState
    node_id: str = ""
    # Names one run of the container, so that a raylet that has left is not confused with one that is about to start.
    run_id: str = ""
    run_seconds: float = 0.0
    reason: str = ""


class DrainKind(Enum):
    # Ray lets the node go at once, or refuses if it has anything.
    IF_IDLE = auto()
    # The node takes no new work, and leaves when it has none left. It cannot be undone.
    CORDON = auto()


class DrainAnswer(Enum):
    ACCEPTED = auto()
    REFUSED = auto()
    # As RayletState.UNREACHABLE.
    UNREACHABLE = auto()
    # No answer came, or the pod no longer runs that node.
    FAILED = auto()


class DrainReply(Struct, frozen=True):
    answer: DrainAnswer
    reason: str = ""


class Refusal(Struct, frozen=True):
    """A recent request to drain a pod that Ray refused, or did not answer."""

    kind: DrainKind
    reply: DrainReply
    # It is too soon to ask again.
    resting: bool


class Phase(StrEnum):
    # It is held for its work, and `drain-timeout` is counting.
    WAITING = "waiting"
    # A cordon may or may not have reached Ray.
    CORDONING = "cordoning"
    CORDONED = "cordoned"
    # Ray has accepted that it leaves, being idle.
    RELEASED = "released"


class DrainMark(Struct, frozen=True):
    """The annotation raysync.dev/drain of a pod. This is a stored format."""

    phase: Phase
    since: datetime
    node_id: str = ""
    run_id: str = ""

    def text(self, pod_uid: str) -> str:
        content = {"phase": self.phase, "since": self.since.isoformat(), "node": self.node_id, "run": self.run_id}
        return json.dumps({**content, "pod": pod_uid}, separators=(",", ":"))

    @classmethod
    def parse(cls, text: str, pod_uid: str) -> "DrainMark | None":
        """None for a mark that is damaged, or was copied from another pod."""
        try:
            content = json.loads(text)
            since = datetime.fromisoformat(content["since"])
            if content["pod"] != pod_uid or not since.tzinfo:
                return None
            return cls(Phase(content["phase"]), since, str(content["node"]), str(content["run"]))
        except (ValueError, KeyError, TypeError):
            return None
