"""Which driver a cluster has, and what the planning that they share asks of one."""

from typing import Protocol

from raysync.drivers import direct, kuberay
from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Lookups
from raysync.plan.model import Block, Reason
from raysync.plan.options import Options
from raysync.plan.rollout.decision import Decision, DriverPlan
from raysync.plan.steps import Step
from raysync.problems import Problem
from raysync.spec.model import Cluster
from raysync.state.kinds import RAYCLUSTER
from raysync.state.record import Driver, Record
from raysync.state.snapshot import ObservedCluster


class Planning(Protocol):
    def observe(self, context: ClusterContext, /) -> ClusterContext:
        """Fills in the cluster's pods."""

    def foreign_part(self, context: ClusterContext, wanted: Cluster, /) -> Block | None:
        """The first thing in the cluster's way that is somebody else's."""

    def conflict(self, context: ClusterContext, wanted: Cluster, /) -> Block | None:
        """What not even --adopt can settle."""

    def remarks(self, context: ClusterContext, /) -> list[Problem]: ...

    def full_restart_reason(self, context: ClusterContext, wanted: Cluster, /) -> str:
        """Why this change ends every pod, if the driver has a reason of its own."""

    def moves_for(self, context: ClusterContext, decision: Decision, /) -> DriverPlan: ...

    def removal(self, context: ClusterContext, /) -> list[Step]: ...


def planning(driver: Driver) -> Planning:
    if driver is Driver.DIRECT:
        return direct
    return kuberay


def existing_driver(live: ObservedCluster) -> Driver | None:
    if isinstance(live.record, Record):
        return live.record.driver
    if any(pod.direct and not pod.terminating for pod in live.pods):
        return Driver.DIRECT
    return Driver.KUBERAY if live.raycluster else None


def driver_of(live: ObservedCluster, options: Options, lookups: Lookups) -> Driver:
    if existing := existing_driver(live):
        return existing
    if options.driver != "auto":
        return Driver(options.driver)
    # What is left of a direct cluster whose record was lost while it was suspended.
    if any(service.owner and not service.is_companion for service in live.services):
        return Driver.DIRECT
    return Driver.KUBERAY if lookups.serves(RAYCLUSTER) else Driver.DIRECT


def refused_change(context: ClusterContext) -> Block | None:
    asked, driver = context.options.driver, context.driver
    if asked in ("auto", driver):
        return None
    what = "a RayCluster of this name exists" if not context.record and context.observed.raycluster else "it exists"
    cause = f"{what}, so its driver is {driver}, and a cluster keeps its driver"
    return Block(Reason.CONFLICT, Problem(cause, f"Leave out --driver {asked}, or give the new cluster another name."))
