"""What a worker group should become, and one round's part of getting there."""

from collections import Counter
from collections.abc import Collection, Mapping

from msgspec import Struct, field

from raysync.plan.model import Bounds, GroupEffect
from raysync.plan.rollout.replicas import Replica
from raysync.plan.steps import Step
from raysync.spec.model import Template
from raysync.state.pod import Pod


class Goal(Struct, frozen=True):
    """What one worker group should become, and what may be done to get there."""

    name: str
    # None for a group that was removed.
    target: Template | None
    replicas: int
    # How many replicas may be unavailable during a roll, and how many may exist beyond `replicas`.
    batch: int = 1
    surge: int = 0
    # The group's replicas must all go in one write.
    at_once: bool = False
    # The last template whose pods became ready, if that is not the target.
    last_ready: Template | None = None
    # How many replicas the group had when the roll under way began; None if there is no such roll.
    began_with: int | None = None
    named: Collection[str] = ()
    # UIDs of the pods that go with the head, and of those that must leave their Kubernetes node.
    replaced_with_head: Collection[str] = ()
    evacuated: Collection[str] = ()
    may_roll: bool = True
    # No worker that runs is replaced while any job does.
    waits_for_jobs: bool = False
    # Why a lower count could cost any of the group's workers. It then falls only while nothing runs.
    shrinking_risk: str | None = None
    # False when the autoscaler chooses which workers go.
    may_shrink: bool = True
    # Only what is missing is made, and Ray is not asked anything.
    repair_only: bool = False

    @property
    def templates(self) -> Mapping[str, Template]:
        return {template.hash: template for template in (self.target, self.last_ready) if template}


class Roll(Struct, frozen=True):
    """This round's part of reaching a Goal. `effect` is the whole change, as a plan shows it."""

    goal: Goal
    effect: GroupEffect
    remove: tuple[Pod, ...] = ()
    # Requests to Ray and notes on pods, which are the same under either driver.
    drain_steps: tuple[Step, ...] = ()
    # Replicas to create now, from the target and from the last ready template.
    add: int = 0
    heal: int = 0
    incomplete: tuple[Replica, ...] = ()
    # Replicas beyond the wanted number that there are for now: busy ones, and a surge.
    excess: int = 0
    bounds: Bounds = field(default_factory=Counter)
    began_with: int | None = None
    # Why the group is not finished after this round; "" if it is.
    pending: str = ""
    # A worker is about to leave or to join Ray, of which no watch tells.
    is_moving: bool = False
    # Cordoned workers whose work has gone on for long.
    slow: int = 0
    # Why its workers cannot be drained, so that only Ray's lists are checked.
    weaker_check: str | None = None
