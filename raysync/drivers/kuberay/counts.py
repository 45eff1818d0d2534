"""The replica counts and victims to write. The operator deletes arbitrary pods unless one write holds both."""

from collections.abc import Collection

from raysync.document import Json
from raysync.drivers.kuberay.others import scaled_by_others
from raysync.drivers.kuberay.queueing import has_fixed_size
from raysync.plan.context import ClusterContext
from raysync.plan.rollout.decision import Decision
from raysync.plan.rollout.goal import Roll
from raysync.spec.schema.fields import MAX_INT32


def counts_of(group: Json) -> Json:
    """In one spelling, whether the group is live or canonical."""
    names = (group.get("scaleStrategy") or {}).get("workersToDelete")
    return {
        "replicas": group.get("replicas", 0),
        "minReplicas": group.get("minReplicas", 0),
        "maxReplicas": group.get("maxReplicas", MAX_INT32),
        **({"scaleStrategy": {"workersToDelete": list(names)}} if names else {}),
        **({"suspend": True} if group.get("suspend") else {}),
    }


def suspends(context: ClusterContext, decision: Decision) -> bool:
    """The operator deletes every pod of a suspended cluster, so that is written only when all may go."""
    return decision.cluster.suspended and not decision.waits_for_workers


def group_counts(
    context: ClusterContext, decision: Decision, group: Json, roll: Roll, victims: Collection[str], held_at: int | None
) -> tuple[Json, list[str]]:
    """The group's counts, and the entries of workersToDelete that raysync will have to clear.

    `held_at` is a count that may not be lowered yet.
    """
    raycluster, name = context.raycluster, roll.goal.name
    counts = counts_of({**group, "scaleStrategy": None})
    if (override := context.override_of(decision.cluster, name)) is not None:
        counts["replicas"] = override
    if not raycluster:
        return counts, []
    # A group that comes back may still have the pods that it left behind.
    known, live = name in raycluster.groups, counts_of(raycluster.groups.get(name, {}))
    if known and scaled_by_others(context, decision.cluster, name):
        counts["replicas"] = _within(live["replicas"], counts)
    keeps_more = held_at or roll.excess or (decision.cluster.suspended and not suspends(context, decision))
    if keeps_more and not has_fixed_size(context):
        staying = held_at or roll.goal.replicas + roll.excess
        counts = {
            "replicas": staying,
            "minReplicas": min(counts["minReplicas"], staying),
            "maxReplicas": max(counts["maxReplicas"], staying),
            **({"suspend": True} if live.get("suspend") and not staying else {}),
        }

    pods = context.workers.get(name, ())
    present, before = {pod.name for pod in pods}, raycluster.named(name)
    ours = [each for each in before if each in raycluster.ours_to_clear and each in present] + list(victims)
    if not known or replicas_in_effect(counts) < replicas_in_effect(live):
        # The operator counts a terminating pod as a replica, and would delete a healthy one for it.
        ours += [pod.name for pod in pods if pod.terminating]
    theirs = [each for each in before if each not in raycluster.ours_to_clear]
    # The operator deletes any pod so named, whoever it belongs to.
    prefix = f"{context.key.name}-{name}"[:50].lower() + "-worker-"
    strangers = {pod.name for pod in context.observed.pods} - present
    kept = {
        each
        for each in theirs
        if each in present or (decision.cluster.autoscaling and each.startswith(prefix) and each not in strangers)
    }
    ours = [each for each in dict.fromkeys(ours) if each not in kept]
    if names := sorted({*kept, *ours}):
        counts["scaleStrategy"] = {"workersToDelete": before if set(before) == set(names) else names}
    return counts, ours


def replicas_in_effect(counts: Json) -> int:
    return _within(counts["replicas"], counts)


def _within(replicas: int, counts: Json) -> int:
    return int(max(counts["minReplicas"], min(replicas, counts["maxReplicas"])))
