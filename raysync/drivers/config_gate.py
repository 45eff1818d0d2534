"""Holds back the change to a ConfigMap or Secret until each cluster that restarts on it can take the whole commit.

Each such cluster is planned as if the companions were written. Nothing is stored, so a crash changes no verdict.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from raysync.drivers.planning import context_of, plan_cluster
from raysync.plan.config.data import config_named, data_in_git, live_data
from raysync.plan.config.noticing import with_config
from raysync.plan.desired import DesiredCluster
from raysync.plan.lookups import Forbidden, Lookups
from raysync.plan.model import Action, Block, CompanionPlan, Reason
from raysync.plan.options import Options
from raysync.plan.record import write_record
from raysync.plan.steps import Stage, Step, Verb
from raysync.problems import Problem
from raysync.spec.config import Config
from raysync.spec.model import Companion, Key
from raysync.state import labels
from raysync.state.kinds import COMPANION_KINDS
from raysync.state.record import Record
from raysync.state.snapshot import Object, ObservedCluster
from raysync.values import replace


class _Reader(Struct, frozen=True):
    """A cluster that restarts on a change, with the companions that Git changes for it."""

    desired: DesiredCluster
    observed: ObservedCluster
    changed: frozenset[Config]
    # The write that notes the old data in its record, if that does not have it yet.
    noting: Sequence[Step] = ()


class ConfigGate(Struct, frozen=True):
    clusters: Sequence[DesiredCluster]
    # Of the companion's namespace.
    companions: Sequence[Companion]
    # Whether each of those can be applied, by kind and key.
    applicable: Callable[[], Mapping[tuple[str, Key], bool]]
    observe: Callable[[Key], ObservedCluster]
    options: Options
    lookups: Lookups

    def check(self, plan: CompanionPlan, companion: Companion, listed: Object | None) -> CompanionPlan:
        """`plan` updates or adopts a ConfigMap or Secret."""
        config, live = config_named(companion), listed
        with suppress(Forbidden):
            live = live or self.lookups.get(COMPANION_KINDS[companion.kind], companion.key)
        if not config or not live:
            return plan
        if live_data(companion, live) == data_in_git(companion):
            return _with_time_of_data(plan, live)
        readers = _linked(config, list(self._readers(companion.key.namespace)))
        if blocks := [block for reader in readers for block in self._obstacles(reader, config, companion.file)]:
            return CompanionPlan(replace(plan.effect, action=Action.NONE), blocks=tuple(blocks), reaches_pods=True)
        # Once the companion is written, nothing else could tell that the pods have other data.
        noting = [replace(step, stage=Stage.DISOWN) for reader in readers for step in reader.noting]
        return replace(plan, steps=(*plan.steps, *noting), reaches_pods=bool(readers))

    def _readers(self, namespace: str) -> Iterator[_Reader]:
        for desired in self.clusters:
            is_off = desired.cluster and not desired.cluster.policy.restarts_on_config
            if desired.key.namespace != namespace or desired.departed or is_off:
                continue
            observed = self.observe(desired.key)
            if isinstance(record := observed.record, Record):
                yield self._reader(desired, observed, record)

    def _reader(self, desired: DesiredCluster, observed: ObservedCluster, record: Record) -> _Reader:
        if not desired.cluster:
            return _Reader(desired, observed, frozenset(self._changed_since(record)))
        state = with_config(context_of(desired, observed, self.options, self.lookups), desired).config
        is_noted = all(record.config and each in record.config.in_force for each in state.awaited)
        noting = () if is_noted else write_record(record, replace(record, config=state.memory))
        return _Reader(desired, observed, frozenset(state.awaited), noting)

    def _changed_since(self, record: Record) -> Iterator[Config]:
        """For a cluster whose manifest is invalid, so that only its record says what it reads."""
        memory = record.config
        for companion in self.companions:
            config = config_named(companion)
            if not (memory and config and config in memory.in_force):
                continue
            if memory.in_force[config] != memory.digest(config, data_in_git(companion)):
                yield config

    def _obstacles(self, reader: _Reader, config: Config, file: str) -> Iterator[Block]:
        key = reader.desired.key
        held = f"the change to the {config} is held back with the cluster {key}"
        if not reader.desired.cluster:
            cause = f"{held}, which may be in the part of the source that is invalid"
            yield Block(Reason.PREFLIGHT, Problem(cause, "Correct the source.", file))
            return
        written = replace(reader.desired, companions=self.applicable())
        plan = plan_cluster(written, reader.observed, self.options, self.lookups)
        if plan.paused:
            yield Block(Reason.PREFLIGHT, Problem(f"{held}, which is paused", f"Run: raysync resume {key}", file))
        # Busy workers only slow down a roll that has begun.
        elif block := next((each for each in plan.blocks if each.reason is not Reason.BUSY), None):
            problem = Problem(f"{held}: {block.problem.cause}", block.problem.remedy, file)
            yield Block(Reason.PREFLIGHT, problem, block.waits)


def _linked(config: Config, readers: Sequence[_Reader]) -> list[_Reader]:
    """Those that read it, and those that share another change with any of them. Their parts go live together."""
    by_config: dict[Config, list[_Reader]] = defaultdict(list)
    for reader in readers:
        for each in reader.changed:
            by_config[each].append(reader)
    found: dict[Key, _Reader] = {}
    pending = [config]
    while pending:
        for reader in by_config.pop(pending.pop(), ()):
            found[reader.desired.key] = reader
            pending += reader.changed
    return [found[key] for key in sorted(found)]


def _with_time_of_data(plan: CompanionPlan, live: Object) -> CompanionPlan:
    """Or `status` would take this write for a change of the data."""

    def noted(step: Step) -> Step:
        if step.verb is not Verb.APPLY or step.key != plan.effect.key or not step.body or not live.data_write:
            return step
        metadata = step.body["metadata"]
        annotations = {**metadata["annotations"], labels.DATA_WRITTEN: str(live.data_write)}
        return replace(step, body={**step.body, "metadata": {**metadata, "annotations": annotations}})

    return replace(plan, steps=tuple(map(noted, plan.steps)))
