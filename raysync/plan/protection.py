"""Keeps evictions off a cluster that has `raysync.dev/protect-work`, and lets its head go when that ends no work.

A PodDisruptionBudget refuses to evict any of its pods that lacks the label `evictable`, and marks on the pods keep
node autoscalers away. Workers are never evicted: the rollout drains and replaces those on a cordoned node.
Nothing here stops a plain delete, a preemption or the loss of a node.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.diff import field_changes
from raysync.plan.lookups import Forbidden
from raysync.plan.matching import shaped_like
from raysync.plan.model import Action, FieldChange, ObjectEffect
from raysync.plan.rollout.decision import Decision
from raysync.plan.steps import Stage, Step, Verb, create, delete
from raysync.plan.work import Work
from raysync.problems import Problem, warning
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.kinds import DISRUPTION_BUDGET, NODE, POD
from raysync.state.labels import Owner
from raysync.state.pod import Pod
from raysync.state.snapshot import Object, ObservedCluster
from raysync.text import count, some
from raysync.values import replace

# A mark that is refused must hold up no group. No group can have this name.
_MARKS_LANE = "protection marks"
# More than any cluster has, so no eviction is ever allowed. `maxUnavailable: 0` would raise warnings for bare pods.
_MIN_AVAILABLE = 1_000_000
# No watch tells that a job has started or ended. A start is the more urgent news.
_WHILE_EVICTABLE_SECONDS = 2.0
_WHILE_HELD_SECONDS = 5.0
_GRANT = "Grant what docs/reference/security.md lists. Sync tries again at the next commit."


@dataclass(slots=True)
class Protection:
    """What protecting a cluster, or ceasing to, adds to its plan."""

    is_on: bool
    steps: list[Step] = field(default_factory=list)
    objects: list[ObjectEffect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    recheck_seconds: float | None = None

    def write_budget(self, action: Action, step: Step, changes: Iterable[FieldChange] = ()) -> None:
        self.steps.append(replace(step, optional=True))
        self.objects.append(ObjectEffect(action, step.kind.name, step.key, tuple(changes)))


def plan_protection(context: ClusterContext, decision: Decision, driver_steps: Iterable[Step]) -> Protection:
    in_force = (context.record and context.recorded) if decision.frozen else decision.cluster
    if not in_force:
        return Protection(is_on=False)
    # Once a record says that protection is off, no run lists budgets. So the budget goes before that is written.
    protection = _keep_budget(context) if in_force.policy.protects_work else drop_budget(context, Stage.DISOWN)
    if not protection.is_on and not any(pod.own_marks or pod.evictable for pod in context.pods):
        return protection
    ending = {pod.uid for step in driver_steps for pod in step.ends}
    staying = [pod for pod in context.pods if pod.alive and pod.uid not in ending]
    if protection.is_on:
        _protect_pods(context, staying, protection)
    elif steps := unmark(staying, Stage.PROTECT, _MARKS_LANE):
        protection.steps += steps
        protection.notes.append(f"the marks against node autoscalers are removed from {count(len(steps), 'pod')}")
    return protection


def why_head_stays(head: Pod, pods: Collection[Pod], cordoned_nodes: Mapping[str, str], work: Work) -> str | None:
    """What the head's eviction waits for, as the object of "waits for". None if it may be evicted now."""
    if head.node not in cordoned_nodes:
        return "its node to be cordoned"
    workers = (pod for pod in pods if not pod.is_head and pod.alive and pod.ray_running)
    # Workers need their head to drain.
    if leaving := [pod.name for pod in workers if pod.predates_cordon(cordoned_nodes)]:
        return f"{count(len(leaving), 'worker')} to drain ({some(leaving)})"
    if not work.confirmed:
        return f"Ray to confirm that no job runs ({work.activity.reason})"
    # Detached actors, such as Serve's, outlive their job and end with the head.
    if running := work.summary():
        return f"the end of {running}"
    return None


def repair_protection(context: ClusterContext, steps: Iterable[Step]) -> list[Step]:
    """A repair's steps for a protected cluster: a lost budget is made again, and new pods are marked."""
    creating = [step for step in _keep_budget(context).steps if step.verb is Verb.CREATE]
    return [*creating, *map(marked_at_creation, steps)]


# The budget.


def budget_key(cluster: Key) -> Key:
    return Key(cluster.namespace, f"{cluster.name}-raysync")


def own_budget(observed: ObservedCluster, owner: Owner) -> Object | None:
    budgets = (each for kind, each in observed.objects if kind == DISRUPTION_BUDGET and not each.is_companion)
    return next((each for each in budgets if each.owner == owner and not each.terminating), None)


def budget_left_behind(cluster: Key) -> Problem:
    key = budget_key(cluster)
    return warning(
        f"no permission to delete the PodDisruptionBudget {key.name}, which blocks node drains if it exists",
        f"Run: kubectl delete poddisruptionbudget -n {key.namespace} {key.name} --ignore-not-found",
    )


def drop_budget(context: ClusterContext, stage: Stage) -> Protection:
    protection, live = Protection(is_on=False), own_budget(context.observed, context.options.owner)
    if DISRUPTION_BUDGET in context.observed.forbidden:
        if live or (context.recorded and context.recorded.policy.protects_work):
            protection.warnings.append(budget_left_behind(context.key))
    elif live:
        protection.write_budget(Action.DELETE, delete(DISRUPTION_BUDGET, live, stage))
    return protection


def _keep_budget(context: ClusterContext) -> Protection:
    protection, key, wanted = Protection(is_on=True), budget_key(context.key), _budget(context)
    live = context.observed.find(DISRUPTION_BUDGET, key.name)
    if live and _is_as_wanted(live, wanted):
        return protection
    try:
        if DISRUPTION_BUDGET in context.observed.forbidden:
            raise Forbidden
        # Only budgets with an app's label are watched.
        found = live or context.lookups.get(DISRUPTION_BUDGET, key)
    except Forbidden:
        cause = "no permission to keep a PodDisruptionBudget, so a node drain can evict busy pods"
        protection.warnings.append(warning(cause, _GRANT))
        return protection
    if found and not _may_write(context, found):
        cause = f"the PodDisruptionBudget {key.name} is somebody else's, so a node drain may evict busy pods"
        protection.warnings.append(warning(cause, "Delete it, or give it another name."))
        protection.recheck_seconds = _WHILE_HELD_SECONDS
    elif live:
        ours = wanted["metadata"]["labels"]
        before = {"labels": shaped_like(live.labels, ours), "spec": live.body["spec"]}
        changes = field_changes(before, {"labels": ours, "spec": wanted["spec"]})
        patch = Step(Verb.PATCH, DISRUPTION_BUDGET, key, Stage.PREPARE, _put_back(live, wanted))
        protection.write_budget(Action.UPDATE, patch, changes)
    else:
        protection.write_budget(Action.CREATE, create(DISRUPTION_BUDGET, wanted, Stage.PREPARE))
    return protection


def _budget(context: ClusterContext) -> Json:
    key, of_cluster = budget_key(context.key), {labels.RAY_CLUSTER: context.key.name}
    conditions = [
        # A gang's placeholders and the operator's cleanup Job can have the cluster's label too.
        {"key": labels.RAY_NODE_TYPE, "operator": "In", "values": ["head", "worker"]},
        {"key": labels.EVICTABLE, "operator": "DoesNotExist"},
    ]
    return {
        "apiVersion": DISRUPTION_BUDGET.api_version,
        "kind": DISRUPTION_BUDGET.name,
        "metadata": {"name": key.name, "namespace": key.namespace, "labels": context.options.owner.labels | of_cluster},
        "spec": {
            "minAvailable": _MIN_AVAILABLE,
            "selector": {"matchLabels": of_cluster, "matchExpressions": conditions},
        },
    }


def _is_as_wanted(live: Object, wanted: Json) -> bool:
    spec = live.body["spec"]
    has_labels = wanted["metadata"]["labels"].items() <= live.labels.items()
    lets_unready_go = spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    return has_labels and wanted["spec"].items() <= spec.items() and not lets_unready_go


def _may_write(context: ClusterContext, budget: Object) -> bool:
    """Adopting a cluster takes over the budget that another app made for it, and no other."""
    if budget.is_companion or not budget.owner:
        return False
    is_adopted = context.options.adopt and budget.labels.get(labels.RAY_CLUSTER) == context.key.name
    return budget.owner == context.options.owner or is_adopted


def _put_back(live: Object, wanted: Json) -> Json:
    selector = wanted["spec"]["selector"]
    added = dict.fromkeys((live.body["spec"].get("selector") or {}).get("matchLabels") or ())
    spec = {"maxUnavailable": None, "unhealthyPodEvictionPolicy": None} | wanted["spec"]
    spec["selector"] = selector | {"matchLabels": added | selector["matchLabels"]}
    return {"metadata": {"uid": live.uid, "labels": wanted["metadata"]["labels"]}, "spec": spec}


# The pods.


def marked_at_creation(step: Step) -> Step:
    """The marks are added after rendering, so they are no part of any hash."""
    if step.kind != POD or step.verb is not Verb.CREATE or not step.body:
        return step
    metadata = step.body["metadata"]
    annotations = metadata.get("annotations") or {}
    if not (missing := labels.DISRUPTION_MARKS.keys() - annotations.keys()):
        return step
    return replace(step, body={**step.body, "metadata": {**metadata, "annotations": annotations | _marks(missing)}})


def names_under_eviction(context: ClusterContext) -> frozenset[str]:
    """A drain asks by name until the name is gone, so a successor that took one would be refused in its stead."""
    is_protected = any(each.policy.protects_work for each in (context.wanted, context.recorded) if each)
    return context.observed.vacated_names if is_protected else frozenset()


def unmark(pods: Iterable[Pod], stage: Stage, lane: str) -> list[Step]:
    marked = (pod for pod in pods if pod.own_marks or pod.evictable)
    return [_patch(pod, _without_marks(pod), evictable=False, stage=stage, lane=lane) for pod in marked]


def _protect_pods(context: ClusterContext, pods: Collection[Pod], protection: Protection) -> None:
    if NODE in context.observed.forbidden:
        cause = "no permission to list nodes, so no pod leaves a cordoned node by itself, and a drain waits for ever"
        protection.warnings.append(warning(cause, _GRANT))
    let_go = _head_to_let_go(context, pods, protection)
    if let_go and (let_go.own_marks or not let_go.evictable):
        protection.steps.append(_patch(let_go, _without_marks(let_go), evictable=True))
    exposed = [pod for pod in pods if pod is not let_go and (pod.evictable or _missing_marks(pod))]
    for pod in exposed:
        protection.steps.append(_patch(pod, _marks({*pod.own_marks, *_missing_marks(pod)}), evictable=False))
    if exposed:
        protection.notes.append(f"marking {count(len(exposed), 'pod')} as not to be evicted, which restarts none")


def _head_to_let_go(context: ClusterContext, pods: Collection[Pod], protection: Protection) -> Pod | None:
    head, cordoned_nodes = next((pod for pod in pods if pod.is_head), None), context.observed.cordoned_nodes
    if not head or head.node not in cordoned_nodes:
        return None
    place = f"the head's node {head.node} is cordoned"
    if awaited := why_head_stays(head, pods, cordoned_nodes, context.work):
        protection.notes.append(f"{place}, and its eviction waits for {awaited}")
        protection.recheck_seconds = _WHILE_HELD_SECONDS
        return None
    protection.notes.append(f"{place} and no job runs, so the head may be evicted")
    protection.recheck_seconds = _WHILE_EVICTABLE_SECONDS
    return head


def _missing_marks(pod: Pod) -> set[str]:
    return labels.DISRUPTION_MARKS.keys() - {*pod.own_marks, *pod.users_marks}


def _marks(keys: Collection[str]) -> Json:
    """With the list of them, by which they are told from a user's."""
    return {key: labels.DISRUPTION_MARKS[key] for key in keys} | {labels.OWN_MARKS: ",".join(sorted(keys)) or None}


def _without_marks(pod: Pod) -> Json:
    return dict.fromkeys((*pod.own_marks, labels.OWN_MARKS))


def _patch(
    pod: Pod, annotations: Json, *, evictable: bool, stage: Stage = Stage.PROTECT, lane: str = _MARKS_LANE
) -> Step:
    metadata = {"uid": pod.uid, "labels": {labels.EVICTABLE: "true" if evictable else None}, "annotations": annotations}
    return Step(Verb.PATCH, POD, Key(pod.cluster.namespace, pod.name), stage, {"metadata": metadata}, lane)
