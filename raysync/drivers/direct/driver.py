"""The direct driver's answers to planning: which pods and Services are its own, and what stands in its way."""

from raysync import render
from raysync.drivers.direct import steps
from raysync.plan.consent import not_ours
from raysync.plan.context import ClusterContext
from raysync.plan.driver import ClusterDriver, DriverPlan, GroupSize
from raysync.plan.gang.restart import why_gang_starts_over
from raysync.plan.gang.stranded import with_failed_gangs
from raysync.plan.model import Block, ClusterPlan, GroupEffect, Reason, Suspension
from raysync.plan.rollout.decision import Decision
from raysync.plan.shared_head_service import made_for_workload
from raysync.plan.steps import Step
from raysync.problems import Problem, Severity
from raysync.render.gang.definitions import Gang
from raysync.spec import refusals
from raysync.spec.checks.drivers import unqueued_pods
from raysync.spec.model import Cluster, Group
from raysync.state import labels
from raysync.state.kinds import SERVICE
from raysync.state.raycluster import NAMESAKE, LiveRayCluster
from raysync.state.record import Driver
from raysync.values import replace


class DirectDriver(ClusterDriver):
    name = Driver.DIRECT

    def observe(self, context: ClusterContext) -> ClusterContext:
        owner, adopting = context.options.owner, context.options.adopt and context.wanted
        pods = tuple(
            pod
            for pod in context.observed.pods
            if pod.owner == owner or (adopting and pod.group and not pod.made_by_operator)
        )
        return replace(context, pods=with_failed_gangs(pods))

    def exists(self, context: ClusterContext) -> bool:
        return any(not pod.terminating for pod in context.pods)

    def foreign_part(self, context: ClusterContext, wanted: Cluster) -> Block | None:
        observed, owner, record = context.observed, context.options.owner, context.record
        if record and record.owner != owner:
            return not_ours("this cluster", record.owner)
        ours = record is not None or any(pod.owner == owner for pod in observed.pods)
        for pod in observed.pods:
            # A stray worker beside a cluster of ours must not stop it from healing. A stray head must.
            if pod.owner != owner and (pod.is_head or (pod.group and not pod.terminating and (pod.owner or not ours))):
                return not_ours("this cluster" if pod.owner else f"the pod {pod.name}", pod.owner)
        for name in (wanted.service_name, *(each.name for each in observed.services if not each.is_companion)):
            service = observed.find(SERVICE, name)
            if service and service.owner != owner and (service.owner or name == wanted.service_name):
                return not_ours(f"the Service {name}", service.owner)
        return None

    def conflict(self, context: ClusterContext, wanted: Cluster) -> Block | None:
        observed = context.observed
        if observed.raycluster or any(pod.made_by_operator for pod in observed.pods):
            return Block(Reason.CONFLICT, NAMESAKE)
        if self._is_new(context) and (problem := unqueued_pods(wanted, Severity.ERROR)):
            return Block(Reason.INVALID, problem)
        service = observed.find(SERVICE, wanted.service_name)
        if service and (problem := made_for_workload(service)):
            return Block(Reason.CONFLICT, problem)
        user = service.labels.get(labels.RAY_CLUSTER, wanted.key.name) if service else wanted.key.name
        if user != wanted.key.name:
            cause = f"the Service {wanted.service_name} serves the cluster {user}"
            return Block(
                Reason.CONFLICT, Problem(cause, "Give headService another name, or remove that cluster first.")
            )
        return None

    def refusals(self, context: ClusterContext, wanted: Cluster) -> list[Problem]:
        return refusals(wanted, self.name)

    def remarks(self, context: ClusterContext) -> list[Problem]:
        problem = context.wanted and unqueued_pods(context.wanted, Severity.WARNING)
        return [problem] if problem and not self._is_new(context) else []

    def _is_new(self, context: ClusterContext) -> bool:
        return not context.record and not self.exists(context)

    def suspension(self, context: ClusterContext) -> Suspension | None:
        return None

    def baseline_in_use(self, context: ClusterContext) -> dict[str, str]:
        return {}

    def size_of(self, context: ClusterContext, cluster: Cluster, group: Group) -> GroupSize:
        return GroupSize(group.replicas)

    def replaces_at_once(self, context: ClusterContext, group: Group) -> bool:
        return False

    def why_shrinking_risks_others(self, context: ClusterContext, cluster: Cluster) -> str | None:
        return None

    def tends_groups_separately(self, context: ClusterContext) -> bool:
        return True

    def heals_from_last_ready(self, context: ClusterContext) -> bool:
        return True

    def full_restart_reason(self, context: ClusterContext, wanted: Cluster) -> str | None:
        return why_gang_starts_over(context, wanted)

    def requeue_reason(self, context: ClusterContext, wanted: Cluster) -> str | None:
        return None

    def has_to_act_on(self, context: ClusterContext, effect: GroupEffect) -> bool:
        return effect.changed

    def plan_steps(self, context: ClusterContext, decision: Decision) -> DriverPlan:
        return steps.plan_steps(context, decision)

    def removal(self, context: ClusterContext) -> list[Step]:
        return steps.removal(context)

    def recheck_seconds(self, plan: ClusterPlan) -> float | None:
        return None

    def gang(self, context: ClusterContext, cluster: Cluster) -> Gang | None:
        return render.direct_gang(context.identity, cluster)

    def replaces_failed_pods_unseen(self, context: ClusterContext) -> bool:
        return False

    def application_for_new_pods(self, context: ClusterContext) -> str | None:
        return None

    def namesake(self, context: ClusterContext) -> Problem | None:
        return NAMESAKE if context.observed.raycluster else None

    def wrong_scheduler(self, context: ClusterContext) -> Problem | None:
        return None

    def source_of_pods(self, context: ClusterContext) -> LiveRayCluster | None:
        return None
