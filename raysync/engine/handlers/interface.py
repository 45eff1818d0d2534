"""What the controller asks of a kind's handler: desired, observed and lookups in; steps and when to look again out."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from raysync.engine.desired import Reading, WorkKey
from raysync.engine.informers import Informers
from raysync.engine.listing import Lister
from raysync.plan.drift import Drift
from raysync.plan.lookups import Lookups
from raysync.plan.model import ItemPlan
from raysync.plan.options import Options
from raysync.plan.steps import Step
from raysync.spec.model import Key
from raysync.state.pod import Pod

D = TypeVar("D")
O = TypeVar("O")  # noqa: E741


class Inputs(Struct, Generic[D, O], frozen=True):
    """All that one round plans from. Only the lookups do I/O, and nothing here changes during the round."""

    desired: D
    observed: O
    options: Options
    lookups: Lookups
    # By kind and key, whether each companion is as the source says, or in a preview will be.
    companions: Mapping[tuple[str, Key], bool]


class Recheck(Struct, frozen=True):
    """Why a plan may come out differently later, though no watch reports a change."""

    # It waits for something that can only be asked about, and is planned again with growing pauses.
    poll: bool = False
    # What it waits for may be a CRD.
    discover: bool = False
    seconds: float | None = None


class Handler(Protocol):
    # Workloads hold back their changes until everything of such a kind has had its turn.
    is_companion: bool

    def load(self, reading: Reading, lister: Lister) -> Mapping[WorkKey, Any]:
        """What is desired of each object of this kind. The lister has listed all that the source concerns."""

    def in_source(self, desired: Any) -> bool:
        """False for what is tended only because it is this app's."""

    def belongs_to_app(self, key: WorkKey, informers: Informers, options: Options) -> bool:
        """Whether it is to be tended even if it is not in the source."""

    def observe(self, desired: Any, informers: Informers) -> Any:
        """A copy of what exists."""

    def pods(self, observed: Any) -> Sequence[Pod]: ...

    def plan(self, inputs: Inputs[Any, Any]) -> ItemPlan: ...

    def drift(self, inputs: Inputs[Any, Any], plan: Any, *, was_in_sync: bool) -> Sequence[Drift]:
        """What the plan puts back that somebody else has changed."""

    def recheck(self, plan: Any) -> Recheck: ...

    def repair(self, inputs: Inputs[Any, Any]) -> Sequence[Step]:
        """The steps that restore what was lost, for when the plan cannot be made or cannot go on."""

    def reread(self, desired: Any, informers: Informers) -> None:
        """Called when a conflict has shown that the informers are behind."""
