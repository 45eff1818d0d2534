"""One round for one cluster: take the steps that are due, and say when to look again. Apply and sync share it."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from raysync.engine.executor import Executor, Outcome, Stale, is_passing
from raysync.engine.pacing import Pacing, backoff
from raysync.engine.planner import Planner
from raysync.plan.model import ClusterPlan, CompanionPlan, Reason
from raysync.plan.steps import MAIN
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state.record import Driver

# No watch tells when Ray's work ends, or when admission changes its mind.
ASK_RAY_SECONDS = 2.0
PREFLIGHT_SECONDS = 30.0
# Under the operator only an Event tells that a gang has failed, and it can come after the last change to a pod.
GANG_SECONDS = 30.0
_COMPANION_ATTEMPTS = 4


@dataclass(frozen=True, slots=True)
class Round:
    outcome: Outcome
    # Seconds until the cluster needs another look even if nothing about it changes; None for never.
    again: float | None
    # Some steps are still to be taken.
    owes: bool


class Reconciler:
    def __init__(self, planner: Planner, executor: Executor) -> None:
        self._planner, self._executor = planner, executor
        self._pacing: dict[Key, Pacing] = {}

    def pacing(self, key: Key) -> Pacing:
        return self._pacing.setdefault(key, Pacing())

    def forget(self, key: Key) -> None:
        self._pacing.pop(key, None)

    def act(self, plan: ClusterPlan, given_up: Collection[str] = ()) -> Round:
        pacing, store = self.pacing(plan.key), self._planner.store
        held = pacing.held(store.live(plan.key).pods, time.monotonic())
        outcome = self._executor.run(plan.steps, {*held, *given_up})
        pacing.took(outcome.done, outcome.failures, time.monotonic())
        if any(isinstance(failure, Stale) for failure in outcome.failures.values()):
            with suppress(Failure):
                store.refresh(plan.key)
        lanes = {step.lane for step in plan.steps}
        owed = {*held, *outcome.failures} & ({*lanes, MAIN} if lanes else set()) - set(given_up)
        waits = pacing.held(store.live(plan.key).pods, time.monotonic())
        delays = [waits.get(lane, 0.0) for lane in owed]
        delays += [ASK_RAY_SECONDS for block in plan.blocks if block.waits]
        delays += [PREFLIGHT_SECONDS for block in plan.blocks if block.reason is Reason.PREFLIGHT]
        if plan.gang and plan.driver is Driver.KUBERAY and not plan.ready and not any(g.ready for g in plan.groups):
            delays.append(GANG_SECONDS)
        return Round(outcome, min(delays, default=None), bool(owed))

    def apply_companions(self, plans: Collection[CompanionPlan], attempts: int = _COMPANION_ATTEMPTS) -> Outcome:
        """Each is a lane of its own, so that one that is refused holds up no other."""
        steps = [step for plan in plans for step in plan.steps]
        outcome = self._executor.run(steps)
        for failures in range(1, attempts):
            if not (lanes := {lane for lane, failure in outcome.failures.items() if is_passing(failure)}):
                break
            time.sleep(backoff(failures))
            again = self._executor.run([step for step in steps if step.lane in lanes])
            lasting = {lane: failure for lane, failure in outcome.failures.items() if lane not in lanes}
            outcome = Outcome(outcome.done + again.done, lasting | again.failures)
        for plan in plans:
            for step in plan.steps:
                self._planner.mark(plan.effect, applied=step.lane not in outcome.failures)
        return outcome
