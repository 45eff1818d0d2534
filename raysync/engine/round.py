"""One round for one key: plan, take the steps that are due, heal if the change cannot go on, and say when to return."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from raysync.engine.app import App
from raysync.engine.desired import WorkKey
from raysync.engine.events import Repaired, RoundFinished
from raysync.engine.executor import Executor, Outcome
from raysync.engine.handlers.interface import Handler, Inputs
from raysync.engine.pacing import Pacing
from raysync.engine.policy import Policy
from raysync.engine.queue import Clock
from raysync.plan.drift import Drift, Restraint
from raysync.plan.lookups import Stale
from raysync.plan.model import ItemPlan
from raysync.plan.steps import MAIN, Stage, Step
from raysync.problems import Failure
from raysync.spec.model import HEAD
from raysync.state.record import Record
from raysync.state.snapshot import ObservedCluster, ObservedWorkload
from raysync.state.workload_record import WorkloadRecord
from raysync.values import replace

# A round that is this small is never cut short for taking long: planning it again would gain nothing.
_FEW_STEPS = 32
# Where Ray is slow to answer, short rounds would spend most of a roll on asking it again.
_WORK_PER_WAIT = 4
_LONGEST_ROUND_SECONDS = 10.0


@dataclass
class Round:
    key: WorkKey
    handler: Handler
    inputs: Inputs[Any, Any]
    app: App
    policy: Policy
    # None in a dry run.
    executor: Executor | None
    pacing: Pacing
    clock: Clock
    started: float
    # A pod was lost, so its writes go before those of other keys.
    urgent: bool
    # Whether a newer commit asks for something else.
    superseded: Callable[[], bool]
    # After how many seconds this key needs another round, even if nothing about it changes. The earliest holds.
    delays: list[float] = field(default_factory=list)
    # For how many seconds this key has had to wait for its plan.
    waited: float = 0.0

    def carry_out(self, plan: ItemPlan) -> RoundFinished:
        forbidden = self.policy.forbidden_lanes(self.key, plan)
        steps = plan.steps
        if self.urgent and any(step.drain for step in steps):
            # Urgent rounds have few threads, and a drain would keep one for seconds.
            steps = tuple(step for step in steps if not step.drain)
            self.delays.append(0.0)
        drifts = self._drifts(plan)
        steps, resting_lanes = self._back_off(drifts, steps)
        outcome, owed = self._take(steps, self.pacing.held(self.clock()), {*forbidden, *resting_lanes})
        if outcome.cut_short:
            self.pacing.emptied_groups |= {step.lane for step in outcome.done if step.ends} - {MAIN}
        else:
            self.pacing.emptied_groups = set()
        if MAIN in resting_lanes:
            owed.add(MAIN)
        if MAIN in owed and not isinstance(outcome.failures.get(MAIN), Stale):
            # A change that fails must not leave a head open to eviction once a job has started.
            self.repair(forbidden, also=[step for step in steps if step.stage is Stage.PROTECT])
        recheck = self.handler.recheck(plan)
        if recheck.poll:
            self.delays.append(self.pacing.until_next_poll(self.clock()))
        if recheck.seconds is not None:
            self.delays.append(recheck.seconds)
        unfinished = bool(owed) or outcome.cut_short
        seconds = self.clock() - self.started
        undone, fights = tuple(each for each in drifts if each.step in outcome.done), self.pacing.fights
        for drift in undone:
            fights.note_undone(drift, self.clock())
        self.delays += fights.seconds_until_over(self.clock())
        done = tuple(outcome.done)
        event = RoundFinished(self.key, plan, done, outcome.failures, unfinished, seconds, undone, fights.under_way())
        return self._with_what_was_asked(event)

    def _with_what_was_asked(self, event: RoundFinished) -> RoundFinished:
        observed = self.inputs.observed
        if not isinstance(observed, ObservedCluster | ObservedWorkload):
            return event
        record = observed.record if isinstance(observed.record, Record | WorkloadRecord) else None
        return replace(event, record=record, requests=observed.requests)

    def _drifts(self, plan: ItemPlan) -> Sequence[Drift]:
        if not self.inputs.options.continuous:
            return ()
        fights = self.pacing.fights
        fights.was_in_sync = fights.was_in_sync or not plan.changed
        drifts = self.handler.drift(self.inputs, plan, was_in_sync=fights.was_in_sync)
        fights.observe(drifts, self.clock())
        return drifts

    def _back_off(self, drifts: Sequence[Drift], steps: tuple[Step, ...]) -> tuple[tuple[Step, ...], set[str]]:
        """The steps that are left, and the lanes that must rest, while drift that keeps coming back is let be."""
        resting_lanes = set()
        for drift in drifts:
            pause = self.pacing.fights.seconds_to_wait(drift, self.clock())
            if not pause or drift.restraint is Restraint.NONE:
                continue
            self.delays.append(pause)
            if drift.restraint is Restraint.HOLD_LANE:
                resting_lanes.add(drift.step.lane)
            else:
                steps = tuple(step for step in steps if step is not drift.step)
        return steps, resting_lanes

    def repair(self, forbidden: Collection[str] = (), also: Sequence[Step] = ()) -> None:
        observed = self.handler.observe(self.inputs.desired, self.app.informers)
        inputs = Inputs(self.inputs.desired, observed, self.inputs.options, self.inputs.lookups, self.inputs.companions)
        # A repair has no step in the main lane. A head that keeps dying must still sit out that lane's pause.
        resting = [HEAD] if self.pacing.churning(MAIN, self.clock()) else []
        held = self.pacing.held(self.clock()).keys() - {MAIN}
        outcome, _ = self._take([*self.handler.repair(inputs), *also], held, {*forbidden, *resting})
        if outcome.done or outcome.failures:
            self.policy.hear(Repaired(self.key, tuple(outcome.done), outcome.failures))

    def _take(
        self, steps: Sequence[Step], held: Collection[str], forbidden: Collection[str]
    ) -> tuple[Outcome, set[str]]:
        """What came of the steps, and the lanes that failed or are pausing, and so will be tried again."""
        if not self.executor or not steps:
            return Outcome(), set()
        should_stop = partial(self._should_stop, _count_endings(steps))
        outcome = self.executor.run(steps, {*held, *forbidden}, urgent=self.urgent, should_stop=should_stop)
        now = self.clock()
        self.pacing.took(outcome.done, outcome.failures, self.handler.pods(self.inputs.observed), now)
        if any(isinstance(failure, Stale) for failure in outcome.failures.values()):
            self.catch_up()
        lanes = {MAIN, *(step.lane for step in steps)}
        owed = {*held, *outcome.failures}.intersection(lanes).difference(forbidden)
        waits = self.pacing.held(now)
        self.delays += [waits.get(lane, 0.0) for lane in owed]
        if outcome.done or outcome.cut_short:
            self.delays.append(0.0)
        return outcome, owed

    def _should_stop(self, endings: int, so_far: Outcome) -> bool:
        return self._is_overdue(endings, so_far.done) or self.superseded()

    def _is_overdue(self, endings: int, done: Sequence[Step]) -> bool:
        """A plan that was long in coming gets more time, but never to end a pod, which takes a fresh look."""
        limit, seconds = self.policy.round_seconds, self.clock() - self.started
        if limit is None or len(done) < _FEW_STEPS or seconds <= limit:
            return False
        if self.urgent or self.pacing.has_news:
            return True
        longer_limit = min(_WORK_PER_WAIT * self.waited, _LONGEST_ROUND_SECONDS)
        return seconds > longer_limit or _count_endings(done) < endings

    def catch_up(self) -> None:
        """For when what was observed has turned out to be behind."""
        self.app.answers.forget()
        with suppress(Failure):
            self.handler.reread(self.inputs.desired, self.app.informers)


def _count_endings(steps: Sequence[Step]) -> int:
    return sum(bool(step.ends) for step in steps)
