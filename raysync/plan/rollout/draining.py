"""How a worker that has to go leaves Ray, so that no work is lost with it.

Ray's lists only choose the way. A pod is deleted once a look inside it shows that its raylet has left, or with consent.
Where the raylet cannot be reached, the lists are all there is, and the plan says that this is weaker.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from raysync.plan.lookups import Lookups
from raysync.plan.rollout.replicas import Replica, pods_of
from raysync.plan.steps import Step, drain, mark_drain
from raysync.plan.work import Load, Work
from raysync.state.drain import DrainAnswer, DrainKind, DrainMark, Phase, Raylet, RayletState
from raysync.state.pod import Pod
from raysync.values import replace

# Longer than Ray takes to report a new task, and than it takes to report its nodes' usage twice.
QUIET_SECONDS = 10.0
# A container that has run for less may be about to start its raylet, which would take work while the pod terminates.
_STARTUP_SECONDS = 60.0
# How long a raylet that Ray has released may take to exit.
_EXIT_SECONDS = 30.0
# A drain that takes longer is shown as blocked, so that a person can end it.
_SLOW_SECONDS = 60.0
_SAMPLE_SECONDS = 30.0
# How long a look that found a raylet is reused, for a pod that has to stay in any case.
_STAYING_SECONDS = 30.0


@dataclass(slots=True)
class Departures:
    """How far some replicas have come with leaving."""

    # They may be deleted now.
    gone: list[Replica] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


class Draining:
    """For one group in one round."""

    def __init__(self, work: Work, lookups: Lookups, *, may_interrupt: bool, timeout: float | None) -> None:
        """`timeout` is standing consent to end what still runs after that many seconds."""
        self._work, self._lookups, self._may_interrupt, self._timeout = work, lookups, may_interrupt, timeout
        self._raylets: dict[str, Raylet] = {}

    # Choosing.

    def in_order(self, replicas: Iterable[Replica]) -> list[Replica]:
        """Those that can go soonest come first."""

        def rank(replica: Replica) -> tuple[bool, Load, bool, bool]:
            needs_consent = not all(map(self.has_consent, replica.pods))
            rests = needs_consent and any(map(self._is_resting, replica.pods))
            return rests, self._load(replica), replica.ready, needs_consent

        return sorted(replicas, key=rank)

    def has_consent(self, pod: Pod) -> bool:
        return self._may_interrupt or (self._timeout is not None and self._seconds_in_phase(pod) >= self._timeout)

    def needs_cordon(self, replica: Replica) -> bool:
        """Whether it has tasks that another worker would have to take over."""
        return not self._may_interrupt and self._load(replica) is Load.TASKS

    def may_begin(self, replica: Replica, *, has_taker: bool) -> bool:
        """Whether there is any point in giving it a turn. `has_taker` says that another worker can take its work."""
        return not any(self._is_stuck(pod, replica, has_taker) and not self.has_consent(pod) for pod in replica.pods)

    # Leaving.

    def advance(self, replicas: Sequence[Replica], *, has_taker: bool) -> Departures:
        if self._may_interrupt:
            return Departures(list(replicas))
        self._look_inside([pod for pod in pods_of(replicas) if pod.ray_running])
        departures = Departures()
        for replica in replicas:
            staying = [pod for pod in replica.pods if not self._may_be_deleted(pod, replica, has_taker)]
            if not staying:
                departures.gone.append(replica)
            elif self.may_begin(replica, has_taker=has_taker):
                departures.steps += [step for pod in staying for step in self._requests(pod, replica, has_taker)]
        return departures

    def _look_inside(self, pods: Sequence[Pod]) -> None:
        """An earlier look may lead to waiting, or to a drain, which checks the node's id, but never to a delete."""
        earlier = self._work.raylets([pod for pod in pods if self._has_to_stay(pod)], _STAYING_SECONDS)
        running = {uid: raylet for uid, raylet in earlier.items() if raylet.state is RayletState.RUNNING}
        # Pods are matched with Ray's nodes by id now, so this also finds those whose raylet is no longer listed.
        in_doubt = [pod for pod in pods if pod.uid not in running or not self._has_to_stay(pod)]
        self._raylets |= running | dict(self._work.raylets(in_doubt))

    def _has_to_stay(self, pod: Pod) -> bool:
        """Ray lists it, and has either accepted no drain of it or still runs tasks on it."""
        if self.has_consent(pod) or not self._work.is_listed(pod):
            return False
        is_accepted = pod.drain is not None and pod.drain.phase in (Phase.CORDONED, Phase.RELEASED)
        return not is_accepted or self._work.of(pod).load is Load.TASKS

    def start_timeouts(self, held: Iterable[Pod]) -> list[Step]:
        """`drain-timeout` counts from a note on the pod, so that it survives a restart."""
        if self._timeout is None:
            return []
        return [mark_drain(pod, DrainMark(Phase.WAITING, self._lookups.now())) for pod in held if not pod.drain]

    # Telling.

    def reach(self, pods: Sequence[Pod]) -> Raylet | None:
        """One pod's raylet, which stands for all of them in what the plan says. None if none runs Ray."""
        if self._may_interrupt:
            return None
        if not self._raylets:
            self._raylets |= self._work.raylets([pod for pod in pods if pod.ray_running][:1], _SAMPLE_SECONDS)
        return min(self._raylets.values(), key=lambda each: each.state is RayletState.UNREACHABLE, default=None)

    def work_on(self, pod: Pod, *, drainable: bool) -> tuple[str, ...]:
        """What a pod that has to go is waiting for."""
        work, raylet = self._work.of(pod), self._raylets.get(pod.uid)
        if not pod.ray_running or (raylet and self._has_left(pod, raylet)):
            return ()
        if raylet and raylet.state is RayletState.FAILED:
            return work.described or (f"whatever may be running (its raylet did not answer: {raylet.reason})",)
        if self._may_interrupt:
            return work.described
        if work.described and not (drainable and work.load is Load.UNKNOWN):
            return work.described
        if (refusal := self._lookups.drain_refusal(pod)) and not pod.cordoned:
            if refusal.reply.answer is DrainAnswer.REFUSED:
                return ("work that Ray does not list, for which it refuses to let the worker go",)
            return (f"whatever may be running (Ray did not answer the drain: {refusal.reply.reason})",)
        return ()

    def is_slow(self, pod: Pod) -> bool:
        return pod.cordoned and self._seconds_in_phase(pod) >= _SLOW_SECONDS

    def awaits_quiet(self, pod: Pod) -> bool:
        """Whether it goes only after seconds on end without work, which takes looks without a gap between them."""
        load, raylet = self._work.of(pod).load, self._raylets.get(pod.uid)
        is_unreachable = raylet is not None and raylet.state is RayletState.UNREACHABLE
        return load is Load.HOUSEKEEPING or (load is Load.NOTHING and is_unreachable)

    # One pod.

    def _load(self, replica: Replica) -> Load:
        return max(self._work.of(pod).load for pod in replica.pods)

    def _is_stuck(self, pod: Pod, replica: Replica, has_taker: bool) -> bool:
        match self._work.of(pod).load:
            case Load.RESIDENTS:
                return True
            case Load.TASKS:
                return not has_taker
            case Load.OBJECTS if len(replica.pods) > 1:
                # Ray would let the other hosts go, and keep this one.
                return not replica.cordoned
            case Load.UNKNOWN if len(replica.pods) > 1 and not self._work.confirmed and self._work.on(pod):
                return not replica.cordoned
        return self._is_resting(pod)

    def _is_resting(self, pod: Pod) -> bool:
        refusal = self._lookups.drain_refusal(pod)
        return refusal is not None and refusal.resting and self._work.of(pod).load is not Load.TASKS

    def _seconds_in_phase(self, pod: Pod) -> float:
        return (self._lookups.now() - pod.drain.since).total_seconds() if pod.drain else float("-inf")

    def _may_be_deleted(self, pod: Pod, replica: Replica, has_taker: bool) -> bool:
        if not pod.ray_running:
            return True
        raylet, work = self._raylets[pod.uid], self._work.of(pod)
        # One that only waited for its turn is cordoned first, and gets the whole timeout from then.
        gets_its_turn = not pod.cordoned and self._way(pod, replica, has_taker) is DrainKind.CORDON
        if self._has_left(pod, raylet) or (self.has_consent(pod) and not gets_its_turn):
            return True
        if raylet.state is RayletState.RUNNING:
            # Housekeeping actors never end, so Ray would never let this node go.
            quiet = min(work.quiet_seconds, self._seconds_in_phase(pod))
            return work.load is Load.HOUSEKEEPING and _is_cordon_in_force(pod, raylet) and quiet >= QUIET_SECONDS
        if raylet.state is RayletState.FAILED or (raylet.state is RayletState.ABSENT and _is_starting(raylet)):
            return False
        # The weaker check. It also serves for a pod that Ray lists although no raylet was found in it.
        return not work.described and (not self._work.jobs_in_ray or work.quiet_seconds >= QUIET_SECONDS)

    def _has_left(self, pod: Pod, raylet: Raylet) -> bool:
        if raylet.state is not RayletState.ABSENT:
            return False
        if pod.cordoned and pod.drain and pod.drain.run_id == raylet.run_id:
            return True
        return not _is_starting(raylet) and not self._work.is_listed(pod)

    def _way(self, pod: Pod, replica: Replica, has_taker: bool) -> DrainKind | None:
        """What to ask of Ray now, if anything."""
        raylet, load = self._raylets[pod.uid], self._work.of(pod).load
        if raylet.state is not RayletState.RUNNING or load is Load.RESIDENTS or _is_cordon_in_force(pod, raylet):
            return None
        if _has_phase(pod, raylet, Phase.RELEASED) and self._seconds_in_phase(pod) < _EXIT_SECONDS:
            return None
        # The hosts of one replica go together, and only a cordon is sure to be accepted by all.
        as_one = len(replica.pods) > 1 and load is not Load.UNKNOWN
        if not has_taker and (load is Load.HOUSEKEEPING or as_one) and not self._has_been_quiet(replica):
            return None
        if load is Load.HOUSEKEEPING or (has_taker and (load is Load.TASKS or as_one)):
            return DrainKind.CORDON
        return None if load is Load.TASKS else DrainKind.IF_IDLE

    def _has_been_quiet(self, replica: Replica) -> bool:
        """For a step that Ray cannot refuse for all hosts, while no other worker could take what the lists miss."""
        if replica.cordoned or not self._work.jobs_in_ray:
            return True
        return all(self._work.of(pod).quiet_seconds >= QUIET_SECONDS for pod in replica.pods)

    def _requests(self, pod: Pod, replica: Replica, has_taker: bool) -> list[Step]:
        kind, refusal = self._way(pod, replica, has_taker), self._lookups.drain_refusal(pod)
        if not kind or (refusal and refusal.resting and refusal.kind is kind):
            return []
        raylet = self._raylets[pod.uid]
        mark = DrainMark(Phase.CORDONING, self._lookups.now(), raylet.node_id, raylet.run_id)
        if kind is DrainKind.IF_IDLE:
            return [drain(pod, kind, replace(mark, phase=Phase.RELEASED))]
        # A cordon cannot be undone, so it is noted first: whoever comes next must know that this pod has to go.
        noting = [] if _has_phase(pod, raylet, Phase.CORDONING) else [mark_drain(pod, mark)]
        return [*noting, drain(pod, kind, replace(mark, phase=Phase.CORDONED))]


def _has_phase(pod: Pod, raylet: Raylet, phase: Phase) -> bool:
    """A container that has restarted joins as a new node, of which the mark says nothing."""
    return pod.drain is not None and (pod.drain.phase, pod.drain.node_id) == (phase, raylet.node_id)


def _is_cordon_in_force(pod: Pod, raylet: Raylet) -> bool:
    return _has_phase(pod, raylet, Phase.CORDONED)


def _is_starting(raylet: Raylet) -> bool:
    return raylet.run_seconds < _STARTUP_SECONDS
