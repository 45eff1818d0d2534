"""Sorts a group's pods by what has to become of them."""

from collections.abc import Sequence

from msgspec import Struct

from raysync.plan.rollout.draining import Draining
from raysync.plan.rollout.goal import Goal
from raysync.plan.rollout.replicas import Replica, replicas_of
from raysync.plan.work import Work
from raysync.state.pod import Pod


class Members(Struct, frozen=True):
    finished: list[Pod]
    # They go at once, with consent: Git names them, or they go with the head.
    dismissed: list[Replica]
    # They go, and nothing takes their place.
    surplus: list[Replica]
    # They follow the target, and stay.
    current: list[Replica]
    # Each has another template, has been cordoned, or stands on a cordoned Kubernetes node.
    old: list[Replica]
    # The old replicas that are to be replaced now. While a roll may not go on, only the cordoned ones are.
    outdated: list[Replica]

    @property
    def size(self) -> int:
        return len(self.finished) + len(self.surplus) + len(self.current) + len(self.old)

    @property
    def kept(self) -> list[Replica]:
        going = set(self.outdated)
        return self.current + [replica for replica in self.old if replica not in going]


def members_of(goal: Goal, pods: Sequence[Pod], work: Work, draining: Draining) -> Members:
    dismissed: list[Replica] = []
    current: list[Replica] = []
    old: list[Replica] = []
    # The highest ordinals go first, so that a group that shrinks stays densely numbered.
    everyone = replicas_of((pod for pod in pods if not pod.finished), goal.templates)
    for replica in sorted(everyone, key=lambda each: -each.index):
        if any(pod.uid in goal.replaced_with_head or pod.name in goal.named for pod in replica.pods):
            dismissed.append(replica)
        elif replica.cordoned or any(pod.uid in goal.evacuated for pod in replica.pods):
            old.append(replica)
        else:
            (current if replica.follows(goal.target) else old).append(replica)

    surplus: list[Replica] = []
    # Only as many replicas as are still old can count as a surge, so taking old ones may leave more too many.
    while (goal.may_shrink or not goal.target) and (chosen := _surplus(goal, current, old, work, draining)):
        surplus += chosen
        taken = set(chosen)
        current, old = ([each for each in some if each not in taken] for some in (current, old))
    outdated = old if goal.may_roll else [each for each in old if each.cordoned and not goal.repair_only]
    return Members([pod for pod in pods if pod.finished], dismissed, surplus, current, old, outdated)


def _surplus(goal: Goal, current: list[Replica], old: list[Replica], work: Work, draining: Draining) -> list[Replica]:
    """Old replicas have to go anyway. Only new ones that are of no use go before them."""
    number = len(old) + len(current) - goal.replicas - min(goal.surge, len(old))
    if number <= 0:
        return []
    ranked = [replica for replica in (*old, *current) if not any(pod.ray_running for pod in replica.pods)]
    if len(ranked) < number:
        ranked += [each for each in old if each.cordoned]
        ranked += [each for each in current if not each.ready and not any(map(work.on, each.pods))]
        ranked += [*draining.in_order(old), *draining.in_order(current)]
    return list(dict.fromkeys(ranked))[:number]
