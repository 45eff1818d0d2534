"""What differs between `apply` and `sync`, which run the same controller."""

from collections.abc import Collection
from typing import Protocol

from raysync.engine.desired import WorkKey
from raysync.engine.events import Event
from raysync.plan.model import ItemPlan


class Policy(Protocol):
    """Its methods are called from several threads, but for any one key from one at a time."""

    # After this long a round stops sending and plans again, so that it notices lost pods and a pause. None for never.
    # A round that has waited long for Ray gets longer: see Round._is_overdue.
    round_seconds: float | None

    def tends(self, key: WorkKey) -> bool: ...

    def forbidden_lanes(self, key: WorkKey, plan: ItemPlan) -> Collection[str]:
        """The lanes of the plan whose steps must not be taken. With the main lane among them, no step is."""

    def hear(self, event: Event) -> None: ...
