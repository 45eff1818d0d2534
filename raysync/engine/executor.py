"""Takes a plan's steps in order: a stage starts when the one before it has been accepted. It knows nothing of Ray."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from raysync.engine.fair_pool import FairPool
from raysync.kube.errors import ApiError, LeaseLost, Unreachable
from raysync.plan.steps import MAIN, Step
from raysync.problems import Failure


@dataclass(slots=True)
class Outcome:
    done: list[Step] = field(default_factory=list)
    # The first failure in each lane.
    failures: dict[str, Failure] = field(default_factory=dict)
    # Steps that failed, and may have taken effect all the same.
    in_doubt: list[Step] = field(default_factory=list)
    # The caller stopped it with steps left. That is as safe as a crash: the next plan has whatever is still due.
    cut_short: bool = False


def _never(_so_far: Outcome) -> bool:
    return False


class Executor:
    def __init__(self, take: Callable[[Step], None], concurrency: int) -> None:
        self._take, self._pool = take, FairPool(concurrency)
        # A drain takes seconds, in which it must keep no other write waiting.
        self._drain_pool = FairPool(concurrency)

    def run(
        self,
        steps: Sequence[Step],
        skip: Collection[str] = (),
        *,
        urgent: bool = False,
        should_stop: Callable[[Outcome], bool] = _never,
    ) -> Outcome:
        """Leaves out the lanes in `skip`, and asks `should_stop` before each step. Raises LeaseLost."""
        outcome, skipped_any = Outcome(), False
        for _, together in groupby(sorted(steps, key=lambda step: step.stage), key=lambda step: step.stage):
            stage = list(together)
            if MAIN in skip or MAIN in outcome.failures or outcome.cut_short:
                break
            # A step of the main lane assumes that every step before it was taken.
            if stage[0].lane == MAIN and (outcome.failures or skipped_any):
                break
            due = [step for step in stage if step.lane not in skip]
            skipped_any = skipped_any or len(due) < len(stage)
            pool = self._drain_pool if stage[0].drain else self._pool
            pool.run((partial(self._attempt, step, outcome, should_stop) for step in due), urgent=urgent)
        if outcome.done or outcome.failures:
            self._note_untaken(steps, outcome)
        return outcome

    def close(self) -> None:
        self._pool.close()
        self._drain_pool.close()

    def _note_untaken(self, steps: Sequence[Step], outcome: Outcome) -> None:
        """If the note fails too, the step stays in doubt, which is safe."""
        for step in steps:
            if step.if_not_taken and step not in outcome.done and step not in outcome.in_doubt:
                try:
                    self._take(step.if_not_taken)
                except LeaseLost:
                    raise
                except Failure:
                    continue

    def _attempt(self, step: Step, outcome: Outcome, should_stop: Callable[[Outcome], bool]) -> None:
        if step.lane in outcome.failures:
            return
        if outcome.cut_short or should_stop(outcome):
            outcome.cut_short = True
            return
        try:
            self._take(step)
            outcome.done.append(step)
        except LeaseLost:
            raise
        except Failure as failure:
            outcome.failures.setdefault(step.lane, failure)
            if not _is_refusal(failure):
                outcome.in_doubt.append(step)


def _is_refusal(failure: Failure) -> bool:
    if isinstance(failure, Unreachable):
        return False
    # The writer puts some of the server's answers in its own words.
    answer = failure if isinstance(failure, ApiError) else failure.__context__
    if not isinstance(answer, ApiError) or not answer.from_kubernetes:
        return False
    return answer.status < 500 or answer.says("failed calling webhook")
