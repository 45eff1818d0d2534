"""What planning and health ask of a driver. The drivers themselves are in raysync/drivers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from raysync.document import Json
from raysync.plan.model import Block, Bounds, ClusterPlan, GroupEffect, ObjectEffect, Suspension
from raysync.plan.steps import Stage, Step
from raysync.problems import Problem
from raysync.render.gang.definitions import Gang
from raysync.spec.model import Cluster, Group
from raysync.state.pod import Pod
from raysync.state.raycluster import LiveRayCluster
from raysync.state.record import Driver
from raysync.state.snapshot import Object

if TYPE_CHECKING:
    from raysync.plan.context import ClusterContext
    from raysync.plan.rollout.decision import Decision


class Renewal(NamedTuple):
    """A Service that can only be changed by deleting it and creating its successor."""

    old: Object
    successor: Json
    delete_stage: Stage
    create_stage: Stage


@dataclass(slots=True)
class DriverPlan:
    """A driver's answer to a Decision."""

    steps: list[Step] = field(default_factory=list)
    objects: list[ObjectEffect] = field(default_factory=list)
    pending: dict[str, Problem] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    # Pods that the decision counts as deleted already, and that the steps delete.
    leftovers: list[Pod] = field(default_factory=list)
    # Pods that may be deleted beyond those that the decision names.
    bounds: Bounds = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    # plan/renewal.py checks these, and adds their steps.
    renewals: list[Renewal] = field(default_factory=list)
    # A Service that the operator will try to make, since it is missing or goes with its RayCluster.
    awaited_service: Json | None = None
    # With any, no step is taken.
    blocks: list[Block] = field(default_factory=list)


class GroupSize(NamedTuple):
    replicas: int
    # False when Ray's autoscaler chooses which surplus workers go.
    may_shrink: bool = True
    # False when another controller has a say in the number of pods.
    may_surge: bool = True


class ClusterDriver(ABC):
    """One way of making a cluster's pods. A driver keeps no state and writes nothing: it returns steps."""

    name: Driver

    # What there is.

    @abstractmethod
    def observe(self, context: ClusterContext) -> ClusterContext:
        """Fills in the cluster's pods, with what the driver concludes about each."""

    @abstractmethod
    def exists(self, context: ClusterContext) -> bool:
        """Whether the cluster is there, with or without a record."""

    @abstractmethod
    def foreign_part(self, context: ClusterContext, wanted: Cluster) -> Block | None:
        """The first thing in the cluster's way that is somebody else's."""

    @abstractmethod
    def conflict(self, context: ClusterContext, wanted: Cluster) -> Block | None:
        """What not even --adopt can settle."""

    @abstractmethod
    def refusals(self, context: ClusterContext, wanted: Cluster) -> list[Problem]:
        """The fields of a valid cluster that this driver cannot honour here."""

    @abstractmethod
    def remarks(self, context: ClusterContext) -> list[Problem]:
        """Warnings about the cluster as it is."""

    @abstractmethod
    def suspension(self, context: ClusterContext) -> Suspension | None:
        """Set while another controller, such as Kueue, keeps the cluster from running."""

    @abstractmethod
    def baseline_in_use(self, context: ClusterContext) -> dict[str, str]:
        """The part of `context.baseline` that the record must keep."""

    # What a rollout can do.

    @abstractmethod
    def size_of(self, context: ClusterContext, cluster: Cluster, group: Group) -> GroupSize:
        """The replicas that a group should have now."""

    @abstractmethod
    def replaces_at_once(self, context: ClusterContext, group: Group) -> bool:
        """Whether the group's change cannot be made in batches."""

    @abstractmethod
    def why_shrinking_risks_others(self, context: ClusterContext, cluster: Cluster) -> str | None:
        """Why a lower count could cost a worker that is meant to stay. Asking may cost a request."""

    @abstractmethod
    def tends_groups_separately(self, context: ClusterContext) -> bool:
        """Whether one group can be tended while the rest of the cluster must stay as it is."""

    @abstractmethod
    def heals_from_last_ready(self, context: ClusterContext) -> bool:
        """Whether a lost pod can be made from an earlier template than the group's present one."""

    @abstractmethod
    def full_restart_reason(self, context: ClusterContext, wanted: Cluster) -> str | None:
        """Why this change ends every pod, if the driver has a reason of its own."""

    @abstractmethod
    def requeue_reason(self, context: ClusterContext, wanted: Cluster) -> str | None:
        """Why this change sends the cluster to the back of a queue, which needs consent even if no pod runs."""

    @abstractmethod
    def has_to_act_on(self, context: ClusterContext, effect: GroupEffect) -> bool:
        """Whether what happens to a group's pods needs anything from raysync."""

    # Steps.

    @abstractmethod
    def plan_steps(self, context: ClusterContext, decision: Decision) -> DriverPlan:
        """The requests that carry a decision out."""

    @abstractmethod
    def removal(self, context: ClusterContext) -> list[Step]:
        """The requests that delete the cluster, but not its record."""

    @abstractmethod
    def recheck_seconds(self, plan: ClusterPlan) -> float | None:
        """When to plan again although no watch has reported a change."""

    # Gangs.

    @abstractmethod
    def gang(self, context: ClusterContext, cluster: Cluster) -> Gang | None:
        """The gang that this driver's pods would form. `ClusterContext.gang_of` remembers the answer."""

    @abstractmethod
    def replaces_failed_pods_unseen(self, context: ClusterContext) -> bool:
        """Whether a failed or lost pod is replaced before raysync can look at it."""

    @abstractmethod
    def application_for_new_pods(self, context: ClusterContext) -> str | None:
        """The YuniKorn application that new pods will join, if that is fixed before raysync plans."""

    # Health.

    @abstractmethod
    def namesake(self, context: ClusterContext) -> Problem | None:
        """Another cluster of this name that puts this one's pods at risk."""

    @abstractmethod
    def wrong_scheduler(self, context: ClusterContext) -> Problem | None:
        """The pods were given to another scheduler than the recorded spec asks for."""

    @abstractmethod
    def source_of_pods(self, context: ClusterContext) -> LiveRayCluster | None:
        """The object whose status and Events tell why a pod was not made. None if raysync makes the pods."""
