"""One round for one key: plan, take the steps that are due, heal if the change cannot go on, and say when to return."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from raysync.engine.app import App
from raysync.engine.desired import WorkKey
from raysync.engine.events import Repaired, RoundFinished
from raysync.engine.executor import Executor, Outcome
from raysync.engine.handlers.interface import Handler, Inputs
from raysync.engine.pacing import Pacing
from raysync.engine.policy import Policy
from raysync.engine.queue import Clock
from raysync.engine.writer import Stale
from raysync.plan.model import ClusterPlan, CompanionPlan
from raysync.plan.steps import MAIN, Stage, Step
from raysync.problems import Failure
from raysync.spec.model import HEAD

# A round that is this small is never cut short for taking long: planning it again would gain nothing.
_FEW_STEPS = 32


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

    def carry_out(self, plan: ClusterPlan | CompanionPlan) -> RoundFinished:
        forbidden = self.policy.forbidden_lanes(self.key, plan)
        steps = plan.steps
        if self.urgent and any(step.drain for step in steps):
            # Urgent rounds have few threads, and a drain would keep one for seconds.
            steps = tuple(step for step in steps if not step.drain)
            self.delays.append(0.0)
        outcome, owed = self._take(steps, self.pacing.held(self.clock()), forbidden)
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
        return RoundFinished(self.key, plan, tuple(outcome.done), outcome.failures, unfinished, seconds)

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
        outcome = self.executor.run(steps, {*held, *forbidden}, urgent=self.urgent, should_stop=self._should_stop)
        now = self.clock()
        self.pacing.took(outcome.done, outcome.failures, self.handler.pods(self.inputs.observed), now)
        if any(isinstance(failure, Stale) for failure in outcome.failures.values()):
            self._catch_up()
        lanes = {MAIN, *(step.lane for step in steps)}
        owed = {*held, *outcome.failures}.intersection(lanes).difference(forbidden)
        waits = self.pacing.held(now)
        self.delays += [waits.get(lane, 0.0) for lane in owed]
        if outcome.done or outcome.cut_short:
            self.delays.append(0.0)
        return outcome, owed

    def _should_stop(self, so_far: Outcome) -> bool:
        limit = self.policy.round_seconds
        overdue = limit is not None and len(so_far.done) >= _FEW_STEPS and self.clock() - self.started > limit
        return overdue or self.superseded()

    def _catch_up(self) -> None:
        self.app.answers.forget()
        with suppress(Failure):
            self.handler.reread(self.inputs.desired, self.app.informers)
