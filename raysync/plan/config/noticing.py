"""Compares Git's ConfigMaps and Secrets with what a cluster's record has in force, and marks the pods that are behind.

A change counts only once its companion is written. The pods that exist then are old, and so no successor can be.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from raysync.document import Json
from raysync.masking import MASK
from raysync.plan.config.data import data_before_hand_edits, data_in_git
from raysync.plan.config.state import ConfigState
from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.lookups import Forbidden
from raysync.plan.model import FieldChange
from raysync.spec.config import Config, configs_of
from raysync.spec.model import Companion, Key
from raysync.state.config_memory import ConfigMemory
from raysync.state.kinds import COMPANION_KINDS
from raysync.state.pod import Pod
from raysync.values import replace


def with_config(context: ClusterContext, desired: DesiredCluster) -> ClusterContext:
    """Sets `config`, and `old_config` on each pod."""
    record, wanted = context.record, context.wanted
    memory = record.config if record else None
    if wanted and not wanted.policy.restarts_on_config:
        return context
    if not wanted or desired.configs is None:
        return _marked(context, ConfigState(memory)) if memory else context
    memory = memory or ConfigMemory(context.lookups.new_token())
    read = _read_by(context)
    given = {config: desired.configs[config] for config in sorted(read) if config in desired.configs}
    in_git = {config: memory.digest(config, data_in_git(each)) for config, each in given.items()}
    in_force = {
        config: memory.in_force.get(config) or memory.digest(config, _data_at_first_sight(context, each))
        for config, each in given.items()
    }
    if desired.source_has_errors:
        # What seems to have left the source may be in its invalid part.
        in_force = {**memory.in_force, **in_force}
    changed = [config for config in given if in_git[config] != in_force[config]]
    written = [config for config in changed if desired.companions.get((config.kind, given[config].key))]
    memory = _with_written(context, replace(memory, in_force=in_force), {each: in_git[each] for each in written})
    awaited = tuple(config for config in changed if config not in written)
    return _marked(context, ConfigState(memory, in_git, awaited))


def as_if_written(context: ClusterContext) -> ClusterContext:
    """The cluster as it will be found once the companions that it waits for are written."""
    state = context.config
    assert state.memory
    memory = _with_written(context, state.memory, {each: state.wanted[each] for each in state.awaited})
    return _marked(context, ConfigState(memory, state.wanted))


def without_old_pods(context: ClusterContext) -> ClusterContext:
    """For a round in which no pod is replaced for its configuration. The record still remembers which have to be."""
    if not any(pod.old_config for pod in context.pods):
        return context
    return replace(context, pods=tuple(replace(pod, old_config=()) for pod in context.pods))


def config_changes(context: ClusterContext) -> list[FieldChange]:
    """By group, for whoever is asked to approve them."""
    state, found = context.config, set()
    for pod in context.pods:
        awaited = _read_by_pod(context, pod).intersection(state.awaited) if state.awaited else ()
        found |= {(pod.group, config) for config in (*pod.old_config, *awaited)}
    return [FieldChange(group, str(config), MASK, MASK) for group, config in sorted(found)]


def keys_of(configs: Iterable[Config], namespace: str) -> tuple[tuple[str, Key], ...]:
    """As companions are known by."""
    return tuple((config.kind, Key(namespace, config.name)) for config in configs)


def _read_by(context: ClusterContext) -> set[Config]:
    clusters = filter(None, (context.wanted, context.recorded))
    return {config for cluster in clusters for group in cluster.groups for config in configs_of(group.template)}


def _read_by_pod(context: ClusterContext, pod: Pod) -> set[Config]:
    """A pod whose template is no longer known is replaced anyway."""
    template = context.template_of(pod)
    return configs_of(template) if template else set()


def _data_at_first_sight(context: ClusterContext, companion: Companion) -> Json:
    """Pods are taken to have what is live, so switching this on restarts none. Without our record, none restarts."""
    record, kind = context.record, COMPANION_KINDS[companion.kind]
    if record and record.owner == context.options.owner:
        with suppress(Forbidden):
            listed = context.observed.find(kind, companion.key.name)
            if live := listed if listed and listed.owner else context.lookups.get(kind, companion.key):
                return data_before_hand_edits(companion, live)
    return data_in_git(companion)


def _with_written(context: ClusterContext, memory: ConfigMemory, written: Mapping[Config, str]) -> ConfigMemory:
    in_force, old_pods = {**memory.in_force, **written}, {}
    readings: dict[str, Collection[Config]] = {}
    for pod in context.pods:
        if written and pod.hash not in readings:
            readings[pod.hash] = _read_by_pod(context, pod)
        got = {config: memory.in_force[config] for config in written if config in readings[pod.hash]}
        got |= memory.old_pods.get(pod.uid, {})
        # After a revert, the pods that the roll had not reached are up to date again.
        if behind := {config: digest for config, digest in got.items() if in_force.get(config, digest) != digest}:
            old_pods[pod.uid] = behind
    return ConfigMemory(memory.key, in_force, old_pods)


def _marked(context: ClusterContext, state: ConfigState) -> ClusterContext:
    old_pods = state.memory.old_pods if state.memory else {}
    pods = tuple(
        replace(pod, old_config=tuple(sorted(old_pods.get(pod.uid, ()))))
        if pod.uid in old_pods or pod.old_config
        else pod
        for pod in context.pods
    )
    return replace(context, config=state, pods=pods)
