"""The one loop under `apply` and `sync`: a key is queued when something about it changes, and then has a round.

The controller knows no kind (see handlers/) and no command (see policy.py). Closing it ends its threads, and nothing
that it planned is written afterwards.
"""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from raysync.backoff import Backoff
from raysync.engine.app import App
from raysync.engine.companion_gate import CompanionGate
from raysync.engine.desired import ABSENT, NOTHING, RECORDING, DesiredState, Reading, WorkKey
from raysync.engine.events import Crashed, Forgotten, PlanningFailed, SourceLoaded
from raysync.engine.executor import Executor
from raysync.engine.handlers import handler_of
from raysync.engine.handlers.interface import Inputs
from raysync.engine.handlers.raycluster import work_key
from raysync.engine.handlers.workload import workload_key
from raysync.engine.informers import Change
from raysync.engine.pacing import Pacing
from raysync.engine.planning import plan_item
from raysync.engine.policy import Policy
from raysync.engine.queue import Clock, WorkQueue
from raysync.engine.ray_questions import FRESH_SECONDS, AnswerPending, RayQuestions
from raysync.engine.round import Round
from raysync.kube.errors import LeaseLost
from raysync.plan.lookups import Stale
from raysync.plan.model import ClusterPlan, CompanionPlan, ItemPlan
from raysync.plan.steps import Step
from raysync.problems import Failure
from raysync.state.kinds import INVENTORY, POD, REQUESTS
from raysync.values import replace

# Taking in the source is queued like any other work, under this key.
SOURCE = WorkKey("", "", "")

_RELOADING = Backoff(first=1.0, longest=60.0)
# Watch events come in bursts, and one round can answer for all of them.
_SETTLE_SECONDS = 0.02
# A round looks at every pod, so the events of a large cluster's pods are gathered for longer.
_SETTLE_SECONDS_PER_POD = 0.0005
_LONGEST_SETTLE_SECONDS = 1.0
_RELOAD_SECONDS = 0.1
_DISCOVER_SECONDS = 1.0
_WATCH_DOWN_SECONDS = 0.5
# How long a round may wait for Ray or for companions before lost pods are made again without them.
_PATIENCE_SECONDS = 0.5
_URGENT_THREADS = 4


class Controller:
    def __init__(
        self, app: App, policy: Policy, take: Callable[[Step], None] | None, clock: Clock = time.monotonic
    ) -> None:
        """`take` sends one step. Without it, the controller only plans."""
        self._app, self._policy, self._clock = app, policy, clock
        self._concurrency = app.client.concurrency
        self._executor = Executor(take, self._concurrency) if take else None
        self._queue: WorkQueue[WorkKey] = WorkQueue(self._work_on, self._concurrency, clock)
        self._ray = RayQuestions(self._answered, self._concurrency, clock)
        self._gate = CompanionGate()
        # Held while the desired state and what depends on it are swapped, or read together.
        self._swapping = threading.Lock()
        self._desired = DesiredState()
        self._pacing: dict[WorkKey, Pacing] = {}
        self._planned: dict[WorkKey, ItemPlan] = {}
        self._planned_at = 0.0
        self._source: Callable[[], Reading] | None = None
        self._last_read: Reading | None = None
        self._load_failures = 0
        self._must_relist = self._must_discover = False
        self._closed = False

    def pursue(self, desired: DesiredState, planned: Mapping[WorkKey, ItemPlan]) -> None:
        """Works towards one fixed state. `planned` are plans made just now, which spare each key its first."""
        self._swap(desired)
        self._planned, self._planned_at = dict(planned), self._clock()
        if any(isinstance(plan, CompanionPlan) and plan.reaches_pods for plan in planned.values()):
            # Which pods have the old data is known only once the new is written.
            self._planned = {}

    def follow(self, source: Callable[[], Reading], *, relist: bool) -> None:
        """Works towards whatever `source` says. `relist` if the watches may be behind another writer's work."""
        self._source, self._must_relist = source, relist
        self.watch()
        self._queue.add_urgent(SOURCE)

    def check_source(self) -> None:
        if self._source and self._source() is not self._last_read:
            self._queue.add_urgent(SOURCE)

    def watch(self) -> None:
        self._app.informers.watch(self._on_change)

    def wake(self, key: WorkKey) -> None:
        self._queue.add(key)

    def start(self) -> None:
        self._queue.start(self._concurrency + _URGENT_THREADS, "round")
        self._ray.queue.start(self._concurrency, "ray")

    def run_due(self) -> float | None:
        """Does all that is due on the calling thread, in place of `start`. Returns when more will be, if ever."""
        while self._queue.run_one() or self._ray.queue.run_one():
            pass
        return self._queue.next_due()

    def running(self) -> Mapping[WorkKey, float]:
        """For how many seconds each round that is under way has been running."""
        return self._queue.running()

    def close(self) -> None:
        self._closed = True
        self._queue.close()
        self._ray.queue.close()
        if self._executor:
            self._executor.close()

    def _answered(self, key: WorkKey) -> None:
        """Ray's answer soon goes out of date, so its round goes before all but the urgent ones."""
        self._queue.add(key, float("-inf"))

    def _on_change(self, change: Change) -> None:
        items, own_key = self._desired.items, WorkKey.of(change.kind.api_version, change.kind.name, change.key)
        if own_key in items:
            self._queue.add(own_key, _SETTLE_SECONDS)
        if own_key in self._desired.absent:
            self._queue.add(ABSENT, _SETTLE_SECONDS)
        if change.kind == INVENTORY and RECORDING in items:
            self._queue.add(RECORDING, _SETTLE_SECONDS)
        if change.cluster:
            self._touch(work_key(change.cluster), change, urgent=change.is_loss)
        if change.workload:
            self._touch(workload_key(*change.workload), change, urgent=False)

    def _touch(self, key: WorkKey, change: Change, *, urgent: bool) -> None:
        if (pacing := self._pacing.get(key)) and (urgent or change.kind == REQUESTS):
            pacing.has_news = True
        if key in self._desired.items and urgent:
            self._queue.add_urgent(key)
        elif key in self._desired.items:
            self._queue.add(key, self._settle_seconds(key, change))
        if self._source and self._membership_changed(key):
            self._queue.add(SOURCE, _RELOAD_SECONDS)

    def _settle_seconds(self, key: WorkKey, change: Change) -> float:
        pacing = self._pacing.get(key)
        if not pacing or change.kind != POD:
            return _SETTLE_SECONDS
        return min(max(_SETTLE_SECONDS, pacing.pod_count * _SETTLE_SECONDS_PER_POD), _LONGEST_SETTLE_SECONDS)

    def _membership_changed(self, key: WorkKey) -> bool:
        """Whether something that is not in the source has turned up among the app's, or has gone from them."""
        item, handler = self._desired.items.get(key), handler_of(key)
        if item and handler.in_source(item):
            return False
        return handler.belongs_to_app(key, self._app.informers, self._app.options) != (item is not None)

    def _work_on(self, key: WorkKey, urgent: bool) -> None:
        try:
            if key == SOURCE:
                self._load()
            elif self._policy.tends(key):
                self._tend(key, urgent)
        except LeaseLost:
            pass  # Whoever holds the Lease for this controller closes it.

    def _load(self) -> None:
        assert self._source
        reading, discover, self._must_discover = self._source(), self._must_discover, False
        if reading is not self._last_read:
            self._last_read = reading
            self._app.answers.forget()
        failure = self._attempt(None, partial(self._take_in, reading, discover))
        if failure:
            # A restart would meet the same commit, so the records are healed meanwhile.
            self._attempt(None, partial(self._take_in, NOTHING, False))
            self._load_failures += 1
            self._queue.add(SOURCE, _RELOADING.pause(self._load_failures))
        else:
            self._load_failures = 0
        self._policy.hear(SourceLoaded(failure, reading, self._desired))

    def _take_in(self, reading: Reading, discover: bool) -> None:
        if self._must_relist:
            self._app.informers.relist()
            self._must_relist = False
        self._swap(self._app.load(reading, discover=discover))

    def _swap(self, new: DesiredState) -> None:
        with self._swapping:
            old, self._desired = self._desired, new
            changed = [key for key, item in new.items.items() if old.items.get(key) != item]
            gone = [key for key in old.items if key not in new.items]
            for key in gone:
                del self._pacing[key]
            self._pacing |= {key: Pacing() for key in changed}
            self._gate.expect(_companions(new.items), _companions(changed))
        for key in (*gone, *self._gate.admitted()):
            self._queue.add(key)
        concerns_all = old.served != new.served or _companions(gone)
        for key in new.items if concerns_all else changed:
            self._queue.add(key)

    def _tend(self, key: WorkKey, urgent: bool) -> None:
        app, handler, started = self._app, handler_of(key), self._clock()
        with self._swapping:
            desired, pacing, companions = self._desired, self._pacing.get(key), self._gate.statuses()
        if not pacing:
            # Told here and not by the swap, so that it comes after the end of the key's last round.
            self._ray.forget(key)
            self._policy.hear(Forgotten(key))
            return

        def superseded() -> bool:
            return self._closed or self._pacing.get(key) is not pacing

        # Cleared before observing, so that what happens from here on is news to this round.
        pacing.has_news = False
        item = desired.items[key]
        lookups = app.lookups(desired, partial(self._ray.answer, key))
        inputs = Inputs(item, handler.observe(item, app.informers), app.options, lookups, companions or {})
        pacing.observe(handler.pods(inputs.observed), started)
        turn = Round(
            key, handler, inputs, app, self._policy, self._executor, pacing, self._clock, started, urgent, superseded
        )
        # Records hold pauses and approvals, so nothing is done while their watch is down either.
        if key not in self._planned and not app.informers.is_current(key.namespace, app.options.owner.state_namespace):
            self._note_companion(turn, applied=False, failures=())
            self._queue.add(key, _WATCH_DOWN_SECONDS)
            return
        if handler.is_companion and not self._gate.admits(key):
            return
        may_plan = handler.is_companion or companions is not None
        if failure := self._attempt(key, partial(self._run, turn, desired, may_plan)):
            self._ray.forget(key)
            if isinstance(failure, Stale):
                self._attempt(key, turn.catch_up)
            turn.delays.append(pacing.planning_failed())
            self._policy.hear(PlanningFailed(key, failure, item))
            self._note_companion(turn, applied=False, failures=[failure])
            self._attempt(key, turn.repair)
        if turn.delays:
            self._queue.add(key, min(turn.delays))

    def _run(self, turn: Round, desired: DesiredState, may_plan: bool) -> None:
        plan = self._plan(turn, desired) if may_plan else None
        if not plan:
            patience = _PATIENCE_SECONDS - turn.pacing.seconds_unplanned(self._clock())
            if patience > 0:
                turn.delays.append(patience)
            else:
                # A repair would fill the places that a roll has emptied with pods of the old template.
                turn.repair(forbidden=turn.pacing.emptied_groups if may_plan else ())
            return
        turn.waited = turn.pacing.seconds_unplanned(self._clock())
        turn.pacing.planned()
        finished = turn.carry_out(plan)
        if self._source and turn.handler.recheck(plan).discover:
            self._must_discover = True
            self._queue.add(SOURCE, _DISCOVER_SECONDS)
        if self._source and self._membership_changed(turn.key):
            self._queue.add(SOURCE, _RELOAD_SECONDS)
        for kind, place in plan.awaited_config if isinstance(plan, ClusterPlan) else ():
            # An approval or a resume may have lifted what held it back.
            self._queue.add(WorkKey(kind, *place), _SETTLE_SECONDS)
        self._policy.hear(replace(finished, desired=turn.inputs.desired, revision=desired.revision))
        if finished.failures or not finished.unfinished:
            self._note_companion(
                turn, applied=not plan.blocks and not finished.failures, failures=finished.failures.values()
            )

    def _plan(self, turn: Round, desired: DesiredState) -> ItemPlan | None:
        """None while Ray has yet to answer."""
        plan = self._planned.pop(turn.key, None)
        if plan and self._clock() - self._planned_at > FRESH_SECONDS and any(step.ends for step in plan.steps):
            plan = None  # It rests on what Ray said then.
        try:
            plan = plan or plan_item(turn.key, turn.inputs, desired, self._app.informers)
        except AnswerPending:
            return None
        self._ray.forget(turn.key)
        return plan

    def _note_companion(self, turn: Round, *, applied: bool, failures: Iterable[Failure]) -> None:
        with self._swapping:
            if not turn.handler.is_companion or turn.superseded():
                return
            if not applied:
                self._planned = {}  # They counted on this companion.
            all_had_their_turn = self._gate.note(turn.key, applied=applied, failures=list(failures))
        for key in self._gate.admitted():
            self._queue.add(key)
        if not all_had_their_turn:
            return
        self._app.answers.forget()
        for key in self._desired.items:
            if not handler_of(key).is_companion:
                self._queue.add(key)

    def _attempt(self, key: WorkKey | None, action: Callable[[], None]) -> Failure | None:
        """Whatever is wrong with one key, a fault of raysync's own included, must not stop the others."""
        try:
            action()
        except LeaseLost:
            raise
        except Failure as failure:
            return failure
        except Exception as error:
            self._policy.hear(Crashed(key, error))
            return Failure(repr(error))
        return None


def _companions(keys: Iterable[WorkKey]) -> set[WorkKey]:
    return {key for key in keys if handler_of(key).is_companion}
