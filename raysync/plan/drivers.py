"""Which driver a cluster has, and what the planning that they share asks of one."""

from typing import Protocol

from raysync.plan import direct, kuberay
from raysync.plan.decision import Decision, Moves
from raysync.plan.model import Block, Reason
from raysync.plan.options import Options
from raysync.plan.situation import Situation
from raysync.plan.steps import Step
from raysync.plan.world import World
from raysync.problems import Problem
from raysync.spec.model import Cluster
from raysync.state.kinds import RAYCLUSTER
from raysync.state.record import Driver, Record
from raysync.state.snapshot import Live


class Planning(Protocol):
    def observe(self, situation: Situation, /) -> Situation:
        """Fills in the cluster's pods."""

    def foreign_part(self, situation: Situation, wanted: Cluster, /) -> Block | None:
        """The first thing in the cluster's way that is somebody else's."""

    def conflict(self, situation: Situation, wanted: Cluster, /) -> Block | None:
        """What not even --adopt can settle."""

    def remarks(self, situation: Situation, /) -> list[Problem]: ...

    def everything_goes(self, situation: Situation, wanted: Cluster, /) -> str:
        """Why this change ends every pod, if the driver has a reason of its own."""

    def moves_for(self, situation: Situation, decision: Decision, /) -> Moves: ...

    def removal(self, situation: Situation, /) -> list[Step]: ...


def planning(driver: Driver) -> Planning:
    if driver is Driver.DIRECT:
        return direct
    return kuberay


def existing_driver(live: Live) -> Driver | None:
    if isinstance(live.record, Record):
        return live.record.driver
    if any(pod.direct and not pod.terminating for pod in live.pods):
        return Driver.DIRECT
    return Driver.KUBERAY if live.raycluster else None


def driver_of(live: Live, options: Options, world: World) -> Driver:
    if existing := existing_driver(live):
        return existing
    if options.driver != "auto":
        return Driver(options.driver)
    # What is left of a direct cluster whose record was lost while it was suspended.
    if any(service.owner and not service.is_companion for service in live.services):
        return Driver.DIRECT
    return Driver.KUBERAY if world.serves(RAYCLUSTER) else Driver.DIRECT


def refused_change(situation: Situation) -> Block | None:
    asked, driver = situation.options.driver, situation.driver
    if asked in ("auto", driver):
        return None
    what = "a RayCluster of this name exists" if not situation.record and situation.live.raycluster else "it exists"
    cause = f"{what}, so its driver is {driver}, and a cluster keeps its driver"
    return Block(Reason.CONFLICT, Problem(cause, f"Leave out --driver {asked}, or give the new cluster another name."))
