"""Whose turn it is to leave: no more replicas than the group can spare, and never the last that can take their work."""

from dataclasses import dataclass, field

from raysync.plan.rollout.draining import Draining
from raysync.plan.rollout.goal import Goal
from raysync.plan.rollout.members import Members
from raysync.plan.rollout.replicas import Replica, pods_of
from raysync.plan.work import Work


@dataclass(slots=True)
class Turns:
    leaving: list[Replica] = field(default_factory=list)
    # The replicas that can take over the work of a cordoned one, and whether any of them is not leaving.
    takers: frozenset[Replica] = frozenset()
    has_taker: bool = False
    held_by_jobs: frozenset[Replica] = frozenset()
    # How many new replicas are not up yet. The next batch waits for them.
    starting: int = 0
    # They are all ready, and a surge waits until Ray lists them.
    awaits_joining: bool = False


def take_turns(goal: Goal, members: Members, work: Work, draining: Draining) -> Turns:
    turns = Turns(starting=sum(not replica.ready for replica in members.current))
    if any(pod.ray_running for pod in pods_of([*members.surplus, *members.outdated])):
        _ask_ray(goal, members, work, draining, turns)
    if goal.shrinking_risk:
        _hold_the_count(goal, members, work, draining, turns)

    def may_begin(replica: Replica) -> bool:
        return replica not in turns.held_by_jobs and draining.may_begin(replica, has_taker=bool(turns.takers))

    # While new pods fail to start, an old one that is not up yet was just healed, and is the group's best hope.
    spared = goal.last_ready.hash if goal.last_ready and turns.starting else None
    broken = [each for each in members.outdated if each.down and each.hash != spared and not each.cordoned]
    turns.leaving = [each for each in members.surplus if each.cordoned or may_begin(each)]
    turns.leaving += [*(each for each in members.outdated if each.cordoned), *filter(may_begin, broken)]
    turns.leaving += _next_batch(goal, members, turns, draining)
    turns.has_taker = bool(turns.takers.difference(turns.leaving))
    return turns


def _ask_ray(goal: Goal, members: Members, work: Work, draining: Draining, turns: Turns) -> None:
    if not goal.at_once:
        staying = (each for each in (*members.current, *members.old) if each.ready and not each.cordoned)
        turns.takers = frozenset(each for each in staying if all(map(work.can_take_work, each.pods)))
    if goal.waits_for_jobs and work.jobs:
        serving = (each for each in members.outdated if not each.down and not each.cordoned)
        turns.held_by_jobs = frozenset(each for each in serving if not all(map(draining.has_consent, each.pods)))
    if goal.surge and members.outdated and not turns.starting:
        turns.starting = sum(not all(map(work.has_joined, each.pods)) for each in members.current)
        turns.awaits_joining = bool(turns.starting)


def _hold_the_count(goal: Goal, members: Members, work: Work, draining: Draining, turns: Turns) -> None:
    """Each of a surge's batches ends with a lower count, as a scale-down does."""
    lowering = [*members.surplus, *(members.outdated if goal.surge else ())]
    unconsented = [each for each in lowering if not each.cordoned and not all(map(draining.has_consent, each.pods))]
    if unconsented and work.summary_in_ray():
        turns.held_by_jobs = turns.held_by_jobs.union(unconsented)


def _next_batch(goal: Goal, members: Members, turns: Turns, draining: Draining) -> list[Replica]:
    serving = [each for each in members.outdated if not each.down and not each.cordoned]
    candidates = draining.in_order([each for each in serving if each not in turns.held_by_jobs])
    if turns.starting:
        # A new template must prove itself first. A replica that only changes its node has nothing to prove.
        candidates = [each for each in candidates if each.follows(goal.target) and not goal.at_once]
    if goal.at_once:
        all_may = len(candidates) == len(serving) and all(draining.may_begin(each, has_taker=False) for each in serving)
        return candidates if all_may else []

    beyond_wanted = len(members.old) + len(members.current) - goal.replicas
    missing, surged = max(0, -beyond_wanted) + turns.starting, max(0, beyond_wanted) if goal.surge else 0
    going = len(set(turns.leaving).intersection(members.outdated))
    unavailable = sum(not each.ready or each.down or each.cordoned for each in members.outdated)
    room_for_ready = goal.batch + surged - missing - unavailable
    # One that serves nobody costs no availability, but it may be a slow starter, so not all go at once.
    room_for_unready = goal.batch + goal.surge - missing - going
    room = {True: room_for_ready, False: room_for_unready}

    batch, takers = [], set(turns.takers)
    someone_drains = any(map(draining.needs_cordon, turns.leaving))
    for replica in candidates:
        has_taker = len(takers) > 1 if replica in takers else bool(takers)
        is_last_taker = replica in takers and not has_taker
        if room[replica.ready] <= 0 or (someone_drains and is_last_taker):
            continue
        if draining.may_begin(replica, has_taker=has_taker):
            batch.append(replica)
            room[replica.ready] -= 1
            takers.discard(replica)
            someone_drains = someone_drains or draining.needs_cordon(replica)
    return batch
