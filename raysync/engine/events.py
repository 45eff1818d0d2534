"""What the controller tells its policy. Logs, metrics, Kubernetes Events and results are all made from these."""

from collections.abc import Mapping

from msgspec import Struct, field

from raysync.document import Revision
from raysync.engine.desired import NOTHING, DesiredState, Reading, WorkKey
from raysync.plan.drift import Drift
from raysync.plan.model import ItemPlan
from raysync.plan.steps import Step
from raysync.problems import Failure, Problem
from raysync.state.record import Record
from raysync.state.requests import NO_REQUESTS, Requests
from raysync.state.workload_record import WorkloadRecord


class SourceLoaded(Struct, frozen=True):
    """With a failure, the source could not be taken in, and clusters are healed from their records meanwhile."""

    failure: Failure | None = None
    reading: Reading = NOTHING
    # What is tended from now on.
    desired: DesiredState = field(default_factory=DesiredState)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.failure.problems if self.failure else ()


class RoundFinished(Struct, frozen=True):
    key: WorkKey
    plan: ItemPlan
    done: tuple[Step, ...]
    # By lane.
    failures: Mapping[str, Failure]
    # Some of the plan's steps are still to be taken, and another round is due.
    unfinished: bool
    seconds: float
    # The drift that this round undid, and that which keeps coming back. Only sync looks for either.
    undone: tuple[Drift, ...] = ()
    fights: tuple[Drift, ...] = ()
    # The item of the desired state that it was planned from.
    desired: object = None
    revision: Revision = NOTHING.revision
    # As they were before the round. A companion has neither.
    record: Record | WorkloadRecord | None = None
    requests: Requests = NO_REQUESTS


class Repaired(Struct, frozen=True):
    """Lost pods or Services were made again from the record, while the change itself could not go on."""

    key: WorkKey
    done: tuple[Step, ...]
    failures: Mapping[str, Failure]


class PlanningFailed(Struct, frozen=True):
    key: WorkKey
    failure: Failure
    # As in RoundFinished.
    desired: object = None


class Crashed(Struct, frozen=True):
    """A fault in raysync itself. The controller goes on, since a restart would meet the same input."""

    key: WorkKey | None
    error: Exception


class Forgotten(Struct, frozen=True):
    """It is neither in the source nor in Kubernetes any more. This may be told more than once."""

    key: WorkKey


Event = SourceLoaded | RoundFinished | Repaired | PlanningFailed | Crashed | Forgotten
