"""The kuberay driver's answers to planning: what stands in its way, and what the operator does by itself."""

from raysync.drivers.kuberay import steps
from raysync.drivers.kuberay.gang import wrong_scheduler
from raysync.drivers.kuberay.miscounting import may_miscount
from raysync.drivers.kuberay.observing import observe
from raysync.drivers.kuberay.others import scaled_by_others, suspension, unapplied_edits
from raysync.drivers.kuberay.queueing import has_fixed_size, kueue_warnings, upheaval
from raysync.drivers.kuberay.recreate import why_operator_recreates
from raysync.drivers.kuberay.release import operators_refusals
from raysync.drivers.kuberay.tracking import trackers
from raysync.drivers.kuberay.unseen_head import refuse_if_head_is_unseen
from raysync.plan.consent import not_ours
from raysync.plan.context import ClusterContext
from raysync.plan.driver import ClusterDriver, DriverPlan, GroupSize
from raysync.plan.gang.restart import why_gang_starts_over
from raysync.plan.model import Block, ClusterPlan, GroupEffect, Reason, Suspension
from raysync.plan.rollout.decision import Decision
from raysync.plan.steps import Step
from raysync.problems import Problem, warning
from raysync.render.gang.definitions import Gang, gang_of, operators_spec
from raysync.spec.annotations import YUNIKORN_APP
from raysync.spec.model import Cluster, Group
from raysync.state import labels
from raysync.state.kinds import RAYCLUSTER, SERVICE
from raysync.state.raycluster import LiveRayCluster, neglect
from raysync.state.record import Driver

# Only an Event tells that a gang has failed, and it can come after the last change to a pod.
_GANG_RECHECK_SECONDS = 30.0


class KubeRayDriver(ClusterDriver):
    name = Driver.KUBERAY

    def observe(self, context: ClusterContext) -> ClusterContext:
        return observe(context)

    def exists(self, context: ClusterContext) -> bool:
        return context.raycluster is not None

    def foreign_part(self, context: ClusterContext, wanted: Cluster) -> Block | None:
        owner, record, raycluster = context.options.owner, context.record, context.raycluster
        if record and record.owner != owner:
            return not_ours("this cluster", record.owner)
        if raycluster:
            return None if raycluster.resource.owner == owner else not_ours("the RayCluster", raycluster.resource.owner)
        # The operator would take them for its own, and delete what it finds surplus.
        strays = (
            pod for pod in context.observed.pods if pod.group and not pod.terminating and not pod.made_by_operator
        )
        return next((not_ours(f"the pod {pod.name}", None) for pod in strays), None)

    def conflict(self, context: ClusterContext, wanted: Cluster) -> Block | None:
        raycluster, service = context.raycluster, context.observed.find(SERVICE, wanted.service_name)
        if raycluster and raycluster.parent:
            problem = Problem(
                f"the RayCluster belongs to {raycluster.parent}, and is never touched", "Choose another name."
            )
        elif not raycluster and not context.lookups.serves(RAYCLUSTER):
            problem = Problem("this Kubernetes has no RayCluster CRD", "Install KubeRay, or use --driver direct.")
        elif any(pod.direct for pod in context.observed.pods if not pod.terminating):
            problem = Problem(
                "a direct cluster has this name, and the operator would take its pods", "Choose another name."
            )
        elif service and service.labels.get(labels.RAY_CLUSTER) != wanted.key.name:
            cause = f"the Service {service.name} is in the way, and the operator would make no pods"
            problem = Problem(cause, "Delete it, or give headService another name.")
        else:
            return None
        return Block(Reason.CONFLICT, problem)

    def refusals(self, context: ClusterContext, wanted: Cluster) -> list[Problem]:
        return operators_refusals(context, wanted)

    def remarks(self, context: ClusterContext) -> list[Problem]:
        raycluster = context.raycluster
        if not raycluster:
            return list(kueue_warnings(context))
        found = (
            trackers(raycluster.resource)
            if raycluster.resource.owner != context.options.owner and not raycluster.parent
            else []
        )
        if problem := neglect(context.observed, context.lookups.now()):
            found.append(warning(problem.cause, problem.remedy))
        if problem := self.wrong_scheduler(context):
            found.append(problem)
        return [*found, *kueue_warnings(context), *unapplied_edits(context)]

    def suspension(self, context: ClusterContext) -> Suspension | None:
        return suspension(context)

    def baseline_in_use(self, context: ClusterContext) -> dict[str, str]:
        raycluster = context.raycluster
        unmarked = {pod.group for pod in context.observed.pods if not pod.marked_hash} if context.baseline else set()
        if raycluster:
            unmarked |= {group for group in raycluster.groups if not raycluster.mark(group)}
        return {group: each for group, each in context.baseline.items() if group in unmarked}

    def size_of(self, context: ClusterContext, cluster: Cluster, group: Group) -> GroupSize:
        live = context.raycluster.groups.get(group.name) if context.raycluster else None
        if not live or not scaled_by_others(context, cluster, group.name) or cluster.suspended:
            return GroupSize(group.replicas, may_surge=not has_fixed_size(context))
        # The autoscaler, or another controller, owns the count, within Git's bounds.
        replicas = live.get("replicas", 0)
        within_bounds = max(group.min_replicas, min(replicas, group.max_replicas))
        return GroupSize(within_bounds, may_shrink=replicas > group.max_replicas, may_surge=False)

    def replaces_at_once(self, context: ClusterContext, group: Group) -> bool:
        return steps.regroups(context, group.name, group.template)

    def why_shrinking_risks_others(self, context: ClusterContext, cluster: Cluster) -> str | None:
        return "KubeRay 1.3 can delete any worker of a group that shrinks" if may_miscount(context, cluster) else None

    def tends_groups_separately(self, context: ClusterContext) -> bool:
        # Tending any group means writing the whole RayCluster.
        return context.raycluster is None

    def heals_from_last_ready(self, context: ClusterContext) -> bool:
        # The operator makes pods from the present template only.
        return context.raycluster is None

    def full_restart_reason(self, context: ClusterContext, wanted: Cluster) -> str | None:
        requeue_reason = self.requeue_reason(context, wanted)
        return requeue_reason or why_operator_recreates(context, wanted) or why_gang_starts_over(context, wanted)

    def requeue_reason(self, context: ClusterContext, wanted: Cluster) -> str | None:
        found = upheaval(context, wanted)
        return found.reason if found else None

    def has_to_act_on(self, context: ClusterContext, effect: GroupEffect) -> bool:
        if not context.raycluster:
            return effect.changed
        # The operator makes missing pods by itself.
        return bool(effect.replace or effect.delete)

    def plan_steps(self, context: ClusterContext, decision: Decision) -> DriverPlan:
        driver_plan = steps.plan_steps(context, decision)
        if driver_plan.steps:
            refuse_if_head_is_unseen(context)
        return driver_plan

    def removal(self, context: ClusterContext) -> list[Step]:
        refuse_if_head_is_unseen(context)
        return steps.removal(context)

    def recheck_seconds(self, plan: ClusterPlan) -> float | None:
        if plan.gang and not plan.ready and not plan.suspension and not any(group.ready for group in plan.groups):
            return _GANG_RECHECK_SECONDS
        return None

    def gang(self, context: ClusterContext, cluster: Cluster) -> Gang | None:
        return gang_of(cluster, operators_spec)

    def replaces_failed_pods_unseen(self, context: ClusterContext) -> bool:
        return context.raycluster is not None

    def application_for_new_pods(self, context: ClusterContext) -> str | None:
        return context.raycluster.resource.labels.get(YUNIKORN_APP) if context.raycluster else None

    def namesake(self, context: ClusterContext) -> Problem | None:
        return None

    def wrong_scheduler(self, context: ClusterContext) -> Problem | None:
        return wrong_scheduler(context, context.recorded)

    def source_of_pods(self, context: ClusterContext) -> LiveRayCluster | None:
        return context.raycluster
