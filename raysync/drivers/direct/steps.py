"""Turns a Decision into creates and deletes of pods and Services."""

from collections.abc import Iterator
from itertools import count, islice

from raysync import render
from raysync.plan.consent import not_ours
from raysync.plan.context import ClusterContext
from raysync.plan.driver import DriverPlan
from raysync.plan.gang.application import gang_to_join, head_comes_first
from raysync.plan.gang.pod_group import plan_pod_group
from raysync.plan.lookups import Forbidden
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.protection import names_under_eviction
from raysync.plan.rollout.decision import Decision, await_old_head
from raysync.plan.rollout.goal import Roll
from raysync.plan.services import plan_service
from raysync.plan.shared_head_service import held_by_workload
from raysync.plan.start_params import pods_started_unsubstituted
from raysync.plan.steps import Stage, Step, create, delete, delete_pod, key_of, relabel
from raysync.problems import Problem, warning
from raysync.render.gang.definitions import Gang, enlisted
from raysync.spec.model import Cluster, Key, Template
from raysync.state import labels
from raysync.state.kinds import POD, POD_GROUP, SECRET, SERVICE, Kind
from raysync.state.snapshot import Object
from raysync.text import some


def plan_steps(context: ClusterContext, decision: Decision) -> DriverPlan:
    driver_plan = DriverPlan()
    for pod in context.pods:
        if pod.owner != context.options.owner and not pod.terminating:
            key = Key(context.key.namespace, pod.name)
            driver_plan.steps.append(relabel(POD, key, pod.uid, context.options.owner.labels, Stage.PREPARE))
    # The adoption of a whole cluster is shown as that.
    if driver_plan.steps and context.record and context.record.owner == context.options.owner:
        driver_plan.notes.append(f"adopting {some([step.key.name for step in driver_plan.steps])}")
    driver_plan.warnings += pods_started_unsubstituted(context, decision.cluster)
    gang = gang_to_join(context, decision)
    if not decision.frozen:
        plan_pod_group(context, decision, gang, driver_plan)
        _token(context, decision.cluster, driver_plan)
        _services(context, decision, driver_plan)
    _head(context, decision, gang, driver_plan)
    # New workers would join the old head for as long as that runs.
    may_create = not any(pod.uid in decision.head_decision.replaced_with_head for pod in context.heads)
    may_create = may_create and not head_comes_first(context, decision)
    for roll in decision.rolls:
        driver_plan.steps += [delete_pod(pod, Stage.REMOVE, roll.goal.name) for pod in roll.remove]
        if may_create and (roll.add or roll.heal or roll.incomplete):
            _workers(context, roll, gang, driver_plan)
    return driver_plan


def removal(context: ClusterContext) -> list[Step]:
    """Workers go before the head, so that a run that dies in between can still ask Ray."""
    steps = [
        delete_pod(pod, Stage.TEARDOWN if pod.is_head else Stage.REMOVE) for pod in context.pods if not pod.terminating
    ]
    return steps + [delete(kind, each, Stage.TIDY) for kind, each in belongings(context)]


def belongings(context: ClusterContext) -> Iterator[tuple[Kind, Object]]:
    """The Services, token and PodGroup that were made for this cluster. Companions are not among them."""
    for kind, each in context.observed.objects:
        if kind in (SERVICE, SECRET, POD_GROUP) and each.owner == context.options.owner and not each.is_companion:
            yield kind, each


def _head(context: ClusterContext, decision: Decision, gang: Gang | None, driver_plan: DriverPlan) -> None:
    wanted = decision.cluster.head
    if decision.remove_head:
        driver_plan.steps.append(delete_pod(decision.remove_head, Stage.HEAD if wanted.replicas else Stage.TEARDOWN))
    if not wanted.replicas or (context.head and not decision.remove_head):
        return
    if not context.heads:
        [pod] = enlisted([render.head_pod(context.identity, wanted.template)], gang)
        driver_plan.steps.append(create(POD, pod, Stage.HEAD))
        return
    await_old_head(context, driver_plan)


def _workers(context: ClusterContext, roll: Roll, gang: Gang | None, driver_plan: DriverPlan) -> None:
    goal, identity = roll.goal, context.identity
    going = {pod.uid for pod in roll.remove}
    # A pod of another hash has another name, so its successor can take its ordinal at once.
    used = {pod.index for pod in context.workers.get(goal.name, ()) if not pod.terminating and pod.uid not in going}
    taken = {pod.name for pod in context.observed.pods} | set(goal.named)
    avoided = taken | names_under_eviction(context)

    def free_ordinals(template: Template) -> Iterator[int]:
        for ordinal in count():
            names = (render.worker_name(template, ordinal, host) for host in range(template.hosts))
            if ordinal not in used and avoided.isdisjoint(names):
                used.add(ordinal)
                yield ordinal

    pods = []
    # A refusal stops the lane, and it is the target's pods that may be refused.
    for template, number in ((goal.last_ready, roll.heal), (goal.target, roll.add)):
        if template and number:
            pods += render.worker_pods(identity, template, islice(free_ordinals(template), number))
    for replica in roll.incomplete:
        hosts = render.worker_pods(identity, goal.templates[replica.hash], [replica.index])
        for pod in (hosts[host] for host in replica.missing_hosts):
            if (name := pod["metadata"]["name"]) in taken:
                driver_plan.pending[goal.name] = Problem(f"group {goal.name} waits for {name} to terminate")
            else:
                pods.append(pod)
    driver_plan.steps += [create(POD, pod, Stage.WORKERS, goal.name) for pod in enlisted(pods, gang)]


def _services(context: ClusterContext, decision: Decision, driver_plan: DriverPlan) -> None:
    cluster = decision.cluster
    chosen = "clusterIP" in cluster.manifest["spec"]["headGroupSpec"].get("headService", {}).get("spec", {})
    wanted = {service["metadata"]["name"]: service for service in render.services(context.identity, cluster)}
    for name, service in wanted.items():
        live = context.observed.find(SERVICE, name)
        if live and live.owner != context.options.owner and not context.options.adopt:
            driver_plan.blocks.append(not_ours(f"the Service {name}", live.owner))
        if live and (held := held_by_workload(context, live)):
            driver_plan.warnings.append(held)
        else:
            plan_service(service, live, driver_plan, fixed_address=chosen)
    for kind, each in belongings(context):
        if kind == SERVICE and each.name not in wanted and not each.terminating:
            driver_plan.objects.append(ObjectEffect(Action.DELETE, kind.name, key_of(each.body)))
            # Outdated workers still reach the head by the old name.
            if not any(roll.pending for roll in decision.rolls):
                driver_plan.steps.append(delete(kind, each, Stage.TIDY))


def _token(context: ClusterContext, cluster: Cluster, driver_plan: DriverPlan) -> None:
    if not render.token_secret(context.identity, cluster, ""):
        return
    key = Key(cluster.key.namespace, cluster.token_secret)
    try:
        found = context.observed.find(SECRET, key.name) or context.lookups.get(SECRET, key)
    except Forbidden:
        return
    owner = context.options.owner
    if found:
        if context.options.adopt and found.owner != owner and found.labels.get(labels.RAY_CLUSTER) == cluster.key.name:
            driver_plan.steps.append(relabel(SECRET, key, found.uid, owner.labels, Stage.PREPARE))
            driver_plan.objects.append(ObjectEffect(Action.ADOPT, SECRET.name, key))
        return
    secret = render.token_secret(context.identity, cluster, context.lookups.new_token())
    assert secret
    driver_plan.steps.append(create(SECRET, secret, Stage.PREPARE))
    driver_plan.objects.append(ObjectEffect(Action.CREATE, SECRET.name, key))
    if context.head and context.head.hash == cluster.head.template.hash:
        cause = f"the token in Secret {key.name} was lost, and new workers cannot join the running head with a new one"
        driver_plan.warnings.append(warning(cause, "Copy RAY_AUTH_TOKEN from the head into the Secret."))
