"""One worker group: which pods go now, how many come, and what the whole change amounts to. No driver is known here."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from raysync.plan.model import Bounds, GroupEffect
from raysync.plan.rollout.replicas import Replica, pods_of, replicas_of
from raysync.plan.work import Work
from raysync.spec.model import Template
from raysync.state.pod import Pod
from raysync.text import count, some


@dataclass(frozen=True, slots=True)
class Goal:
    """What one worker group should become, and what may be done to get there."""

    name: str
    # None for a group that was removed.
    target: Template | None
    replicas: int
    batch: int = 1
    # The last template whose pods became ready, if that is not the target.
    last_ready: Template | None = None
    # How many replicas the group had when the roll under way began; None if there is no such roll.
    began_with: int | None = None
    named: Collection[str] = ()
    # UIDs of the pods that go with the head.
    replaced_with_head: Collection[str] = ()
    may_roll: bool = True
    may_interrupt: bool = False
    # False when the autoscaler chooses which workers go.
    may_shrink: bool = True

    @property
    def templates(self) -> Mapping[str, Template]:
        return {template.hash: template for template in (self.target, self.last_ready) if template}


@dataclass(frozen=True, slots=True)
class Roll:
    """This round's part of reaching a Goal. `effect` is the whole change, as a plan shows it."""

    goal: Goal
    effect: GroupEffect
    remove: tuple[Pod, ...] = ()
    # Replicas to create now, from the target and from the last ready template.
    add: int = 0
    heal: int = 0
    incomplete: tuple[Replica, ...] = ()
    # Replicas beyond the wanted number that stay for now, because they are busy.
    excess: int = 0
    bounds: Bounds = field(default_factory=Counter)
    began_with: int | None = None
    # Why the group is not finished after this round; "" if it is.
    pending: str = ""


def roll_group(goal: Goal, pods: Sequence[Pod], work: Work) -> Roll:
    present = [pod for pod in pods if not pod.terminating]
    return _settled(goal, present) or _Round(goal, present, work).decide()


def _settled(goal: Goal, pods: Sequence[Pod]) -> Roll | None:
    """Nearly every group of a fleet takes this way."""
    target = goal.target
    if not target or target.hosts > 1 or len(pods) != goal.replicas or goal.began_with is not None:
        return None
    if goal.named or goal.replaced_with_head or not all(pod.follows(target) and not pod.finished for pod in pods):
        return None
    ready = sum(pod.ready for pod in pods)
    return Roll(goal, GroupEffect(goal.name, len(pods), ready, kept=len(pods), trouble=_trouble(pods)))


def _trouble(pods: Sequence[Pod]) -> str:
    return next((f"{pod.name} is {pod.trouble}" for pod in pods if pod.trouble), "")


class _Round:
    """Sorts a group's replicas into current, old and dismissed ones, and works out the Roll from those."""

    def __init__(self, goal: Goal, pods: Sequence[Pod], work: Work) -> None:
        self.goal, self.work = goal, work
        self.finished = [pod for pod in pods if pod.finished]
        self.dismissed: list[Replica] = []
        self.current: list[Replica] = []
        self.old: list[Replica] = []
        # The highest ordinals go first, so that a group that shrinks stays densely numbered.
        everyone = replicas_of((pod for pod in pods if not pod.finished), goal.templates)
        for replica in sorted(everyone, key=lambda each: -each.index):
            if any(pod.uid in goal.replaced_with_head or pod.name in goal.named for pod in replica.pods):
                self.dismissed.append(replica)
            else:
                (self.current if replica.follows(goal.target) else self.old).append(replica)

    def decide(self) -> Roll:
        goal = self.goal
        size = len(self.old) + len(self.current)
        began_with = size + len(self.finished) if goal.began_with is None else goal.began_with
        surplus = self._take_surplus(size - goal.replicas) if goal.may_shrink or not goal.target else []
        outdated = list(self.old) if goal.may_roll else []
        shrunk = [replica for replica in surplus if self._may_go(replica)]
        starting = sum(not replica.ready for replica in self.current)
        missing = max(0, goal.replicas - len(self.old) - len(self.current))
        swapped = self._next_batch(outdated, starting, missing)
        heal = self._to_heal(began_with, starting, missing)
        leaving = set(swapped)
        staying = self.current + [replica for replica in self.old if replica not in leaving]

        left = len(outdated) - len(swapped)
        coming = missing + len(swapped)
        rolling = bool(outdated) or (goal.began_with is not None and bool(starting or coming or self.old))
        effect = self._effect(surplus, outdated, heal)
        return Roll(
            goal,
            effect,
            remove=(*self.finished, *pods_of([*self.dismissed, *shrunk, *swapped])),
            add=coming - heal,
            heal=heal,
            incomplete=tuple(each for each in staying if each.missing_hosts and each.hash in goal.templates),
            excess=len(surplus) - len(shrunk),
            bounds=Counter((goal.name, pod.hash) for pod in pods_of([*self.dismissed, *surplus, *outdated])),
            began_with=began_with if rolling else None,
            pending=_pending(effect, left, starting + coming - heal if rolling and goal.may_roll else 0),
        )

    def _take_surplus(self, number: int) -> list[Replica]:
        """Outdated replicas have to go anyway. Only new ones that are of no use go before them."""
        if number <= 0:
            return []
        down = [replica for replica in (*self.old, *self.current) if not any(pod.ray_running for pod in replica.pods)]
        chosen = down[:number]
        if len(chosen) < number:
            useless = [each for each in self.current if not each.ready and not self._busy(each)]
            ranked = dict.fromkeys([*down, *useless, *self._idle_first(self.old), *self._idle_first(self.current)])
            chosen = list(ranked)[:number]
        gone = set(chosen)
        self.old = [replica for replica in self.old if replica not in gone]
        self.current = [replica for replica in self.current if replica not in gone]
        return chosen

    def _next_batch(self, outdated: list[Replica], starting: int, missing: int) -> list[Replica]:
        last_ready = self.goal.last_ready
        # While new pods fail to start, an old one that is not up yet was just healed, and is the group's best hope.
        spared = last_ready.hash if last_ready and starting else None
        batch = [each for each in outdated if each.down and each.hash != spared and self._may_go(each)]
        if starting:
            return batch
        running = self._idle_first([each for each in outdated if not each.down])
        free = [replica for replica in running if self._may_go(replica)]
        # One that serves nobody costs no availability, but it may be a slow starter, so not all go at once.
        batch += [replica for replica in free if not replica.ready][: max(0, self.goal.batch - missing - len(batch))]
        room = self.goal.batch - missing - sum(not replica.ready or replica.down for replica in outdated)
        return batch + [replica for replica in free if replica.ready][: max(0, room)]

    def _to_heal(self, began_with: int, starting: int, missing: int) -> int:
        """The target gets one batch of places to prove itself in, whether its pods fail to start or to be created."""
        goal = self.goal
        if not goal.last_ready or (goal.began_with is None and starting < goal.batch):
            return 0
        # A scale-up's places never had an old replica.
        rolled = max(0, len(self.current) - max(0, goal.replicas - began_with))
        lost = began_with - len(self.old) - rolled
        return max(0, min(lost, missing) - max(0, goal.batch - starting))

    def _busy(self, replica: Replica) -> bool:
        return any(self.work.on(pod) for pod in replica.pods)

    def _may_go(self, replica: Replica) -> bool:
        return self.goal.may_interrupt or not self._busy(replica)

    def _idle_first(self, replicas: list[Replica]) -> list[Replica]:
        return sorted(replicas, key=lambda replica: (self._busy(replica), replica.ready))

    def _effect(self, surplus: list[Replica], outdated: list[Replica], heal: int) -> GroupEffect:
        goal = self.goal
        hosts = goal.target.hosts if goal.target else 0
        wanted = goal.replicas * hosts
        kept = pods_of(self.current if goal.may_roll else self.current + self.old)
        going = [pod.name for pod in (*pods_of(outdated), *pods_of(self.dismissed), *self.finished)]
        room = max(0, wanted - len(kept)) if goal.may_shrink else max(wanted - len(kept), len(pods_of(outdated)))
        asked = pods_of([*surplus, *outdated])
        named = [pod for pod in pods_of(self.dismissed) if pod.uid not in goal.replaced_with_head]
        busy = {pod.name: work for pod in asked if (work := self.work.on(pod))}
        overruled = {pod.name: work for pod in named if (work := self.work.on(pod))}
        return GroupEffect(
            goal.name,
            wanted=wanted,
            ready=sum(pod.ready for pod in kept),
            kept=len(kept),
            create=max(0, room - len(going)),
            replace=tuple(sorted(going[:room])),
            delete=tuple(sorted([*going[room:], *(pod.name for pod in pods_of(surplus))])),
            batch=goal.batch * hosts if sum(not replica.down for replica in outdated) > goal.batch else 0,
            notes=tuple(self._notes(pods_of(outdated), named, heal)),
            held={} if goal.may_interrupt else busy,
            interrupted=(busy if goal.may_interrupt else {}) | overruled,
            idle=any(pod.ray_running for pod in asked) and not busy and not overruled and self.work.confirmed,
            trouble=_trouble(kept),
        )

    def _notes(self, outdated: list[Pod], named: list[Pod], heal: int) -> list[str]:
        notes = [f"{number} {why}" for why, number in Counter(pod.why_finished for pod in self.finished).items()]
        if outdated and self.goal.began_with is not None:
            notes.append("a roll is under way")
        if heal:
            notes.append(f"{count(heal, 'replica')} first healed from the last good spec")
        if named:
            notes.append(f"{len(named)} named in workersToDelete")
        if target := self.goal.target:
            edits = [pod.name for pod in outdated if pod.hash == target.hash and pod.image_drift(target)]
            notes += [f"the image was edited on {some(edits)}"] if edits else []
        return notes


def _pending(effect: GroupEffect, left: int, starting: int) -> str:
    reasons = []
    if starting:
        trouble = f" ({effect.trouble})" if effect.trouble else ""
        reasons.append(f"{count(starting, 'new replica')} to become ready{trouble}")
    if effect.held:
        reasons.append(f"{count(len(effect.held), 'held pod')} to become idle")
    if left and not reasons:
        reasons.append("the group's other pods to become ready")
    rest = f"; {left} more to replace" if left else ""
    return f"group {effect.name} waits for {' and '.join(reasons)}{rest}" if reasons else ""
