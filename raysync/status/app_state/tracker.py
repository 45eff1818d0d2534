"""Remembers the last round and diagnosis of each key, and whether they are of what the source says now."""

import threading
from collections.abc import Sequence

from msgspec import Struct

from raysync.document import Revision
from raysync.engine.desired import INVENTORY_KEYS, WorkKey
from raysync.engine.events import Event, Forgotten, PlanningFailed, RoundFinished, SourceLoaded
from raysync.engine.handlers import concerns_companions
from raysync.engine.handlers.workload import KEY_KINDS
from raysync.health.model import Cause
from raysync.plan.model import ClusterPlan, ItemPlan, PinEffect, WorkloadPlan
from raysync.problems import Problem
from raysync.state.app_state import Phase
from raysync.status.app_state.standing import Standing, of_failure, of_plan, of_round, with_causes, with_pin
from raysync.status.app_state.verdict import Findings, Id
from raysync.values import replace


class _LastRound(Struct, frozen=True):
    standing: Standing
    # What it was planned from.
    desired: object
    is_current: bool
    pin: PinEffect | None = None
    # A digest of the spec that it works towards. A diagnosis holds only for as long as that does.
    target: str = ""
    going: frozenset[str] = frozenset()
    awaits_diagnosis: bool = False
    causes: Sequence[Cause] | None = None
    revision: Revision | None = None
    # A commit has changed a companion since, so its pods may have to be replaced.
    predates_config: bool = False


class Tracker:
    def __init__(self, *, is_one_shot: bool = False) -> None:
        self._is_one_shot = is_one_shot
        self._loaded: SourceLoaded | None = None
        self._rounds: dict[WorkKey, _LastRound] = {}
        self._outage: Sequence[Problem] = ()
        self._has_new_config = False
        # The last one before a companion changed. A round that was planned from it may still be under way.
        self._revision_of_old_config: Revision | None = None
        self._lock = threading.Lock()

    def hear(self, event: Event) -> None:
        with self._lock:
            match event:
                case SourceLoaded():
                    self._take_in(event)
                case RoundFinished():
                    last = self._rounds.get(event.key)
                    before = last.standing if last and last.desired is event.desired else None
                    standing = of_round(event, before, may_be_last=self._is_one_shot)
                    self._note(event.key, standing, event.desired, event.plan, event.revision)
                case PlanningFailed():
                    self._note(event.key, of_failure(event.failure), event.desired, None)
                case Forgotten():
                    self._rounds.pop(event.key, None)

    def planned(self, key: WorkKey, plan: ItemPlan, desired: object) -> None:
        """For a plan that may get no round, since it has nothing to do."""
        with self._lock:
            self._note(key, of_plan(plan), desired, plan)

    def examined(self, key: WorkKey, causes: Sequence[Cause]) -> None:
        with self._lock:
            if (last := self._rounds.get(key)) and last.awaits_diagnosis:
                self._rounds[key] = replace(last, causes=causes)

    def source_failed(self, problems: Sequence[Problem]) -> None:
        self._outage = problems

    def findings(self, *, without_source: bool = False) -> Findings | None:
        """None until the source has been read or has failed to be, unless `without_source`."""
        with self._lock:
            loaded, rounds = self._loaded, dict(self._rounds)
        if not loaded or not (loaded.reading.desired or loaded.reading.is_outage or without_source):
            return None
        workloads: dict[Id, Standing | None] = {}
        companions: dict[Id, Standing | None] = {}
        for key in loaded.desired.items:
            standings = companions if concerns_companions(key) else workloads
            standings[_id_of(key)] = self._standing(rounds.get(key))
        unexamined = (_id_of(key) for key, last in rounds.items() if last.awaits_diagnosis and last.causes is None)
        outage = self._outage if loaded.reading.is_outage else ()
        return Findings(loaded.reading, workloads, companions, frozenset(unexamined), loaded.failure, outage)

    def _standing(self, last: _LastRound | None) -> Standing | None:
        if not last or not last.is_current or last.predates_config:
            return None
        diagnosed = with_causes(last.standing, last.causes or (), last.going, new_config=self._has_new_config)
        return with_pin(diagnosed, last.pin)

    def _take_in(self, loaded: SourceLoaded) -> None:
        previous, self._loaded = self._loaded, loaded
        old, new = previous.desired.items if previous else {}, loaded.desired.items
        companions = (key for key in new if concerns_companions(key) and key not in INVENTORY_KEYS)
        companion_changed = any(old.get(key) != new[key] for key in companions)
        if previous and previous.reading.desired and previous.reading.revision != loaded.reading.revision:
            self._has_new_config = companion_changed
        revision = loaded.desired.revision
        brings_config = False
        if previous and companion_changed and previous.desired.revision != revision:
            brings_config, self._revision_of_old_config = True, previous.desired.revision
        elif revision == self._revision_of_old_config:
            self._revision_of_old_config = None
        for key, last in self._rounds.items():
            predates_config = (brings_config or last.predates_config) and last.revision != revision
            is_current = new.get(key) == last.desired
            # Every workload is planned again after a companion, which may be what it was blocked by.
            if old and companion_changed and not concerns_companions(key) and last.standing.phase is not Phase.LIVE:
                is_current = False
            self._rounds[key] = replace(
                last, is_current=is_current, predates_config=predates_config and not concerns_companions(key)
            )

    def _note(
        self, key: WorkKey, standing: Standing, desired: object, plan: ItemPlan | None, revision: Revision | None = None
    ) -> None:
        # A round may end before the source that it was planned from is told of.
        is_current = self._loaded is not None and self._loaded.desired.items.get(key) == desired
        pin = plan.pin if isinstance(plan, ClusterPlan | WorkloadPlan) else None
        if isinstance(plan, ClusterPlan | WorkloadPlan):
            standing = replace(standing, overrides=plan.requests)
        predates_config = (
            revision is not None and revision == self._revision_of_old_config and not concerns_companions(key)
        )
        noted = _LastRound(standing, desired, is_current, pin, revision=revision, predates_config=predates_config)
        if isinstance(plan, ClusterPlan | WorkloadPlan) and _is_examined(plan) and standing.phase is Phase.ROLLING:
            last = self._rounds.get(key)
            causes = last.causes if last and last.target == plan.after else None
            noted = replace(noted, target=plan.after, going=_going(plan), awaits_diagnosis=True, causes=causes)
        self._rounds[key] = noted


def _is_examined(plan: ClusterPlan | WorkloadPlan) -> bool:
    """While a workload's change is pending, the clusters are still those of what it replaces."""
    is_waiting = not plan.ready if isinstance(plan, ClusterPlan) else bool(plan.awaited and not plan.pending)
    return is_waiting and not plan.suspension


def _going(plan: ClusterPlan | WorkloadPlan) -> frozenset[str]:
    groups = plan.groups if isinstance(plan, ClusterPlan) else ()
    return frozenset(pod for group in groups for pod in (*group.replace, *group.delete))


def _id_of(key: WorkKey) -> Id:
    kind = KEY_KINDS[key.kind].value if key.kind in KEY_KINDS else key.kind.partition(".")[0]
    return kind, key.namespace, key.name
