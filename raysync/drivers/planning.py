"""Chooses a cluster's driver, and plans the cluster with it."""

from functools import partial

from raysync.drivers.direct.driver import DirectDriver
from raysync.drivers.kuberay.driver import KubeRayDriver
from raysync.plan.cluster import plan_in_context, stopped
from raysync.plan.config.noticing import with_config
from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.lookups import Lookups
from raysync.plan.model import Block, ClusterPlan, Reason
from raysync.plan.options import Options
from raysync.plan.repair import repair_steps
from raysync.plan.requests.adopting import Adopter, foreign_to_cluster, is_only_proposed
from raysync.plan.requests.finishing import with_requests
from raysync.plan.requests.pinning import Pinning, pinning_of
from raysync.plan.requests.restarting import marked_for_restart
from raysync.plan.requests.steps import forget_requests
from raysync.plan.steps import Step
from raysync.spec import cluster_from
from raysync.state.kinds import RAYCLUSTER
from raysync.state.record import Driver, Record, UnreadableRecord
from raysync.state.requests import SlotChanges, Subject
from raysync.state.snapshot import ObservedCluster
from raysync.values import replace

DRIVERS = {driver.name: driver for driver in (DirectDriver(), KubeRayDriver())}


def plan_cluster(desired: DesiredCluster, observed: ObservedCluster, options: Options, lookups: Lookups) -> ClusterPlan:
    plan_with = partial(_plan, desired, observed, lookups)
    spent: SlotChanges = {}
    if spec := desired.cluster:
        foreign = partial(foreign_to_cluster, observed, spec, options.owner)
        subject = Subject(RAYCLUSTER.name, desired.key)
        plan, spent = Adopter(subject, spec.manifest, observed.requests, options, foreign, plan_with).plan()
    elif is_only_proposed(observed, options.owner):
        forgetting = forget_requests(observed.requests) if desired.departed else []
        return replace(stopped(desired, Driver.DIRECT, ()), steps=tuple(forgetting))
    else:
        plan = plan_with(options)
        spec = observed.record.cluster if isinstance(observed.record, Record) and observed.requests.scales else None
    return with_requests(plan, observed, spec, options, lookups.now(), spent)


def _plan(desired: DesiredCluster, observed: ObservedCluster, lookups: Lookups, options: Options) -> ClusterPlan:
    if isinstance(observed.record, UnreadableRecord):
        return stopped(desired, Driver.DIRECT, [Block(Reason.CONFLICT, observed.record.problem)])
    desired, pinning = _with_pin(desired, observed, options, lookups)
    options = pinning.options if pinning else options
    context = with_config(context_of(desired, observed, options, lookups), desired)
    # The driver has taken out of Git's spec what is another controller's.
    plan = plan_in_context(context, replace(desired, cluster=context.wanted))
    return pinning.shown_in(plan) if pinning else plan


def plan_repair(desired: DesiredCluster, observed: ObservedCluster, options: Options, lookups: Lookups) -> list[Step]:
    if not isinstance(observed.record, Record):
        return []
    desired, _ = _with_pin(desired, observed, options, lookups)
    return repair_steps(context_of(desired, observed, options, lookups), desired)


def _with_pin(
    desired: DesiredCluster, observed: ObservedCluster, options: Options, lookups: Lookups
) -> tuple[DesiredCluster, Pinning | None]:
    in_git = desired.cluster.manifest if desired.cluster else None
    recorded = observed.record.manifest if isinstance(observed.record, Record) else None
    pinning = pinning_of(observed.requests, in_git, recorded, options, lookups.now(), departed=desired.departed)
    if not pinning or not pinning.manifest:
        return desired, pinning
    pinned = replace(desired, cluster=cluster_from(pinning.manifest), revision=pinning.pin.revision)
    return replace(pinned, source_has_errors=desired.source_has_errors or not in_git), pinning


def context_of(
    desired: DesiredCluster, observed: ObservedCluster, options: Options, lookups: Lookups
) -> ClusterContext:
    record = observed.record if isinstance(observed.record, Record) else None
    wanted, recorded = desired.cluster, None
    if record:
        # Where Git and the record agree, one object serves for both, and nothing is hashed twice.
        recorded = wanted if wanted and wanted.manifest == record.manifest else record.cluster
    driver = DRIVERS[_existing_driver(observed) or _driver_for_new(observed, options, lookups)]
    context = driver.observe(ClusterContext(desired.key, options, lookups, observed, driver, record, wanted, recorded))
    if observed.requests.restarts:
        return replace(context, pods=marked_for_restart(context.pods, observed.requests))
    return context


def _existing_driver(observed: ObservedCluster) -> Driver | None:
    if isinstance(observed.record, Record):
        return observed.record.driver
    if any(pod.direct and not pod.terminating for pod in observed.pods):
        return Driver.DIRECT
    return Driver.KUBERAY if observed.raycluster else None


def _driver_for_new(observed: ObservedCluster, options: Options, lookups: Lookups) -> Driver:
    if options.driver != "auto":
        return Driver(options.driver)
    # What is left of a direct cluster whose record was lost while it was suspended.
    if any(service.owner and not service.is_companion for service in observed.services):
        return Driver.DIRECT
    return Driver.KUBERAY if lookups.serves(RAYCLUSTER) else Driver.DIRECT
