"""What a group's whole change amounts to, as a plan shows it: which pods go, and what each is waiting for."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from raysync.plan.model import GroupEffect
from raysync.plan.rollout.draining import Draining
from raysync.plan.rollout.goal import Goal
from raysync.plan.rollout.members import Members
from raysync.plan.rollout.replicas import Replica, pods_of
from raysync.plan.rollout.turns import Turns
from raysync.plan.work import Load, Work
from raysync.spec.annotations import MAX_SURGE, REPLACE_WORKERS
from raysync.state.drain import RayletState
from raysync.state.pod import Pod
from raysync.text import count, some

WorkByPod = dict[str, tuple[str, ...]]


@dataclass(slots=True)
class Waiting:
    """The work on the pods that have to go, by what becomes of it."""

    held: WorkByPod = field(default_factory=dict)
    held_pods: list[Pod] = field(default_factory=list)
    draining: WorkByPod = field(default_factory=dict)
    interrupted: WorkByPod = field(default_factory=dict)
    # Some would be cordoned if another worker could take their work.
    lacks_taker: bool = False
    # Why the raylets cannot be asked to drain, if they cannot.
    weaker_check: str | None = None


def waiting_among(
    goal: Goal, members: Members, turns: Turns, gone: Collection[Replica], coming: int, work: Work, draining: Draining
) -> Waiting:
    replicas = [*members.surplus, *members.outdated]
    sample = draining.reach(pods_of(replicas))
    drainable = sample is not None and sample.state is not RayletState.UNREACHABLE
    waiting = Waiting(weaker_check=sample.reason if sample and not drainable else None)
    # Those that cannot take work yet will, or their successors will.
    others = {
        each for each in (*members.current, *members.old) if each in turns.takers or not each.ready or each.cordoned
    }
    for replica in replicas:
        will_have_taker = not goal.at_once and bool(goal.surge or coming or len(others) > (replica in others))
        may_cordon = drainable and draining.needs_cordon(replica) and replica not in turns.held_by_jobs
        for pod in replica.pods:
            # Ray judges each host alone, so its word does not do for a replica of several.
            described = draining.work_on(pod, drainable=drainable and len(replica.pods) == 1)
            if replica in turns.held_by_jobs:
                why = goal.shrinking_risk or f"{REPLACE_WORKERS} says"
                described = (f"{work.summary()}, as {why}",)
            if not described:
                continue
            if draining.has_consent(pod) and (replica in gone or not may_cordon or not will_have_taker):
                waiting.interrupted[pod.name] = described
            elif (pod.cordoned and work.of(pod).load is not Load.RESIDENTS) or (may_cordon and will_have_taker):
                waiting.draining[pod.name] = described
            else:
                waiting.held[pod.name] = described
                waiting.held_pods.append(pod)
                waiting.lacks_taker = waiting.lacks_taker or may_cordon
    return waiting


def effect_of(goal: Goal, members: Members, waiting: Waiting, heal: int, work: Work) -> GroupEffect:
    hosts = goal.target.hosts if goal.target else 0
    wanted, kept, outdated = goal.replicas * hosts, pods_of(members.kept), pods_of(members.outdated)
    going = [pod.name for pod in (*outdated, *pods_of(members.dismissed), *members.finished)]
    room = max(0, wanted - len(kept)) if goal.may_shrink else max(wanted - len(kept), len(outdated))
    named = [pod for pod in pods_of(members.dismissed) if pod.uid not in goal.replaced_with_head]
    interrupted = waiting.interrupted | {pod.name: described for pod in named if (described := work.on(pod))}
    any_runs = any(pod.ray_running for pod in (*outdated, *pods_of(members.surplus)))
    serving, at_a_time = sum(not replica.down for replica in members.outdated), goal.batch + goal.surge
    return GroupEffect(
        goal.name,
        wanted=wanted,
        ready=sum(pod.ready for pod in kept),
        kept=len(kept),
        create=max(0, room - len(going)),
        replace=tuple(sorted(going[:room])),
        delete=tuple(sorted([*going[room:], *(pod.name for pod in pods_of(members.surplus))])),
        batch=at_a_time * hosts if serving > at_a_time else 0,
        surge=min(goal.surge, serving) * hosts,
        notes=tuple(_notes(goal, members, waiting, named, heal)),
        held=waiting.held,
        draining=waiting.draining,
        interrupted=interrupted,
        idle=any_runs and not (waiting.held or waiting.draining or interrupted) and work.confirmed,
        trouble=trouble_of(kept),
    )


def trouble_of(pods: Sequence[Pod]) -> str:
    return next((f"{pod.name} is {pod.trouble}" for pod in pods if pod.trouble), "")


def fresh_start_notes(pods: Sequence[Pod]) -> list[str]:
    changed = sorted({config for pod in pods for config in pod.old_config})
    notes = [f"it reads the {config}, which changed" for config in changed]
    if any(pod.restart_asked for pod in pods):
        notes.append("a restart was asked for")
    return notes


def why_pending(effect: GroupEffect, left: int, starting: int, leaving: Sequence[Pod]) -> str:
    """Empty if the group is finished after this round. `left` replicas are still to be replaced."""
    reasons = []
    if starting:
        trouble = f" ({effect.trouble})" if effect.trouble else ""
        reasons.append(f"{count(starting, 'new replica')} to become ready{trouble}")
    if draining := sum(pod.name not in effect.held for pod in leaving):
        reasons.append(f"{count(draining, 'pod')} to drain")
    if effect.held:
        reasons.append(f"{count(len(effect.held), 'held pod')} to become idle")
    if (left or effect.draining) and not reasons:
        reasons.append("the group's other pods to become ready")
    rest = f"; {left} more to replace" if left else ""
    return f"group {effect.name} waits for {' and '.join(reasons)}{rest}" if reasons else ""


def _notes(goal: Goal, members: Members, waiting: Waiting, named: list[Pod], heal: int) -> list[str]:
    outdated = pods_of(members.outdated)
    notes = [f"{number} {why}" for why, number in Counter(pod.why_finished for pod in members.finished).items()]
    if outdated and goal.began_with is not None:
        notes.append("a roll is under way")
    if heal:
        notes.append(f"{count(heal, 'replica')} first healed from the last good spec")
    if named:
        notes.append(f"{len(named)} named in workersToDelete")
    if cordoned := sum(pod.cordoned for pod in (*outdated, *pods_of(members.surplus))):
        notes.append(f"{cordoned} cordoned in Ray, which cannot be undone")
    if evacuated := sum(pod.uid in goal.evacuated for pod in outdated):
        notes.append(f"{evacuated} on a cordoned node")
    notes += fresh_start_notes([*outdated, *pods_of(members.dismissed)])
    if waiting.lacks_taker and outdated:
        notes.append(f"no other worker can take over their tasks: {MAX_SURGE} starts one first")
    if target := goal.target:
        edits = [pod.name for pod in outdated if pod.hash == target.hash and pod.image_drift(target)]
        notes += [f"the image was edited on {some(edits)}"] if edits else []
    return notes
