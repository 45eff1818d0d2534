"""One worker group: which replicas leave now, and how many come. No driver is known here."""

from collections import Counter
from collections.abc import Sequence

from raysync.plan.model import GroupEffect
from raysync.plan.rollout.draining import Draining
from raysync.plan.rollout.effect import effect_of, trouble_of, waiting_among, why_pending
from raysync.plan.rollout.goal import Goal, Roll
from raysync.plan.rollout.members import Members, members_of
from raysync.plan.rollout.replicas import Replica, pods_of
from raysync.plan.rollout.turns import take_turns
from raysync.plan.steps import mark_drain
from raysync.plan.work import Work
from raysync.state.pod import Pod


def roll_group(goal: Goal, pods: Sequence[Pod], work: Work, draining: Draining) -> Roll:
    present = [pod for pod in pods if not pod.terminating]
    return _settled(goal, present) or _roll(goal, members_of(goal, present, work, draining), work, draining)


def _settled(goal: Goal, pods: Sequence[Pod]) -> Roll | None:
    """Nearly every group of a fleet takes this way."""
    target = goal.target
    if not target or target.hosts > 1 or len(pods) != goal.replicas or goal.began_with is not None:
        return None
    if goal.named or goal.replaced_with_head:
        return None
    if not all(pod.follows(target) and not (pod.finished or pod.drain or pod.uid in goal.evacuated) for pod in pods):
        return None
    ready = sum(pod.ready for pod in pods)
    return Roll(goal, GroupEffect(goal.name, len(pods), ready, kept=len(pods), trouble=trouble_of(pods)))


def _roll(goal: Goal, members: Members, work: Work, draining: Draining) -> Roll:
    turns = take_turns(goal, members, work, draining)
    departures = draining.advance(turns.leaving, has_taker=turns.has_taker)
    gone = set(departures.gone)
    began_with = members.size if goal.began_with is None else goal.began_with
    left = sum(replica not in gone for replica in members.outdated)
    # While jobs hold the whole roll, a surge would only stand idle.
    surge = goal.surge if left and not turns.held_by_jobs.issuperset(members.outdated) else 0
    old_staying = [replica for replica in members.old if replica not in gone]
    add, heal = _to_create(goal, members, began_with, turns.starting, len(old_staying), surge)

    waiting = waiting_among(goal, members, turns, gone, add + heal, work, draining)
    effect = effect_of(goal, members, waiting, heal, work)
    leaving = [pod for pod in pods_of(each for each in turns.leaving if each not in gone) if pod.alive]
    slow = sum(map(draining.is_slow, leaving))
    unfinished = bool(turns.starting or add or heal or members.old)
    rolling = bool(members.outdated) or (goal.began_with is not None and unfinished)
    surged = max(0, len(members.current) + len(old_staying) + add + heal - goal.replicas) if goal.surge else 0
    # A scale-down tries each worker in turn, and their timeouts run on meanwhile.
    clocks_stop = not goal.repair_only and not members.surplus
    no_longer_held = [pod for pod in pods_of(members.kept) if pod.drain and clocks_stop]
    watched = [pod for pod in leaving if draining.awaits_quiet(pod) or not draining.is_slow(pod)]
    pending = why_pending(effect, left, turns.starting + add if rolling and goal.may_roll else 0, leaving)
    if goal.surge and members.outdated and not left and not pending:
        # A surge ends with a deletion, and it takes one more round to note that the roll is over.
        pending = f"group {goal.name} waits for its last old replica to go"
    return Roll(
        goal,
        effect,
        remove=(*members.finished, *pods_of([*members.dismissed, *departures.gone])),
        drain_steps=(
            *departures.steps,
            *draining.start_timeouts(waiting.held_pods),
            *(mark_drain(pod, None) for pod in no_longer_held),
        ),
        add=add,
        heal=heal,
        incomplete=tuple(each for each in (*members.current, *old_staying) if _can_be_completed(goal, each)),
        excess=sum(replica not in gone for replica in members.surplus) + surged,
        bounds=Counter(
            (goal.name, pod.hash) for pod in pods_of([*members.dismissed, *members.surplus, *members.outdated])
        ),
        began_with=began_with if rolling else None,
        pending=pending,
        is_moving=turns.awaits_joining or any(pod.name not in effect.held for pod in watched),
        slow=slow,
        weaker_check=waiting.weaker_check,
    )


def _to_create(
    goal: Goal, members: Members, began_with: int, starting: int, old_staying: int, surge: int
) -> tuple[int, int]:
    """How many replicas to make from the target, and how many from the last ready template.

    The target gets one batch of places to prove itself in, whether its pods fail to start or to be created.
    """
    current, old, trials = len(members.current), len(members.old), goal.batch + goal.surge
    places = max(0, goal.replicas - current - max(0, old_staying - surge))
    if not goal.last_ready or (goal.began_with is None and starting < trials):
        return places, 0
    # Neither a scale-up's places nor those that this round frees had a replica that was lost.
    added, freed = max(0, goal.replicas - began_with), old - old_staying
    if goal.surge:
        lost = places - added - freed
    else:
        lost = min(began_with - old - max(0, current - added), goal.replicas - old - current)
    heal = max(0, lost - max(0, trials - starting))
    return places - heal, heal


def _can_be_completed(goal: Goal, replica: Replica) -> bool:
    return bool(replica.missing_hosts) and replica.hash in goal.templates and not replica.cordoned
