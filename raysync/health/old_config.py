"""Finds the pods that started before a ConfigMap or Secret that they read was changed."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from raysync.health.evidence import Container, Evidence, Sighting
from raysync.health.model import ConfigUse, OldConfig
from raysync.plan.lookups import Forbidden
from raysync.spec.config import Config, configs_of, in_mounts, in_variables
from raysync.spec.model import Key
from raysync.state.data_write import DataWrite
from raysync.state.kinds import COMPANION_KINDS


def old_configs(evidence: Evidence) -> list[OldConfig]:
    pods = [pod for pod in evidence.context.pods if pod.alive]
    if not pods:
        return []
    writes = {config: write for config in sorted(_configs_read(evidence)) if (write := _last_write(evidence, config))}
    oldest = min(pod.created_at for pod in pods)
    # Whole pods are fetched only if one may be behind.
    if not (recent := {config: write for config, write in writes.items() if write.time > oldest}):
        return []
    behind: dict[tuple[Config, ConfigUse], set[str]] = defaultdict(set)
    for sighting in evidence.sightings:
        for config, use, started in _readings(sighting):
            if sighting.pod.alive and config in recent and started < recent[config].time:
                behind[config, use].add(sighting.pod.name)
    return [
        OldConfig(
            *config, datetime.fromisoformat(recent[config].time), recent[config].is_certain, use, (*sorted(names),)
        )
        for (config, use), names in sorted(behind.items())
    ]


def _configs_read(evidence: Evidence) -> set[Config]:
    """From the templates, which costs no request. Without a spec, the pods themselves have to tell."""
    context = evidence.context
    if not context.recorded:
        return {config for sighting in evidence.sightings for config, _, _ in _readings(sighting)}
    one_of_each = {pod.hash: pod for pod in context.pods}.values()
    templates = [*(group.template for group in context.recorded.groups), *map(context.template_of, one_of_each)]
    return {config for template in templates if template for config in configs_of(template)}


def _last_write(evidence: Evidence, config: Config) -> DataWrite | None:
    context, kind = evidence.context, COMPANION_KINDS[config.kind]
    try:
        live = context.lookups.get(kind, Key(context.key.namespace, config.name))
    except Forbidden:
        evidence.unseen[f"whether the {config} changed (no permission)"] = None
        return None
    return live.data_write if live else None


def _readings(sighting: Sighting) -> Iterator[tuple[Config, ConfigUse, str]]:
    """What each container has read, how, and when. One that restarts reads everything again."""
    for container in sighting.containers:
        if not (started := _started_at(container)):
            continue
        yield from ((config, ConfigUse.VARIABLE, started) for config in in_variables(container.spec))
        for config, mount in in_mounts(container.spec, sighting.spec):
            yield config, _use_of(container, bool(mount.get("subPath") or mount.get("subPathExpr"))), started


def _started_at(container: Container) -> str | None:
    """What an init container made of its configuration outlasts it."""
    run = container.state("running") or (container.state("terminated") if container.is_init else {})
    return run.get("startedAt")


def _use_of(container: Container, has_sub_path: bool) -> ConfigUse:
    if not container.state("running"):
        return ConfigUse.INIT
    return ConfigUse.SUB_PATH if has_sub_path else ConfigUse.VOLUME
