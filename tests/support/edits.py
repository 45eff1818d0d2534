"""Random edits of one cluster, as people make them in Git."""

import os
from dataclasses import dataclass

from raysync.values import replace
from tests.support.manifests import cluster, group, head

_BATCHES = ("25%", "50%", "1", "2", "100%")


def seeds(usual):
    """RAYSYNC_SIMULATOR_SEEDS sets another number, for a quicker or a more thorough run."""
    return range(int(os.environ.get("RAYSYNC_SIMULATOR_SEEDS", usual)))


@dataclass(frozen=True)
class Workers:
    replicas: int
    memory: int = 1
    hosts: int = 1
    fault: str | None = None


@dataclass(frozen=True)
class Shape:
    groups: dict[str, Workers]
    head_memory: int = 1
    batch: str = "25%"
    surge: str = "0"
    fault_tolerant: bool = False
    suspended: bool = False

    @property
    def manifest(self):
        groups = [
            group(name, each.replicas, {"numOfHosts": each.hosts}, memory=f"{each.memory}Gi", fault=each.fault)
            for name, each in self.groups.items()
        ]
        redis = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}} if self.fault_tolerant else {}
        annotations = {"raysync.dev/max-unavailable": self.batch, "raysync.dev/max-surge": self.surge}
        leader = head(memory=f"{self.head_memory}Gi")
        return cluster(*groups, head=leader, annotations=annotations, suspend=self.suspended, **redis)

    def replaces_head_of(self, old):
        return (self.head_memory, self.fault_tolerant) != (old.head_memory, old.fault_tolerant)

    def untouched_since(self, old):
        """The groups none of whose pods may go."""
        keeps_workers = not self.replaces_head_of(old) or (self.fault_tolerant and old.fault_tolerant)
        if self.suspended or not keeps_workers:
            return []
        names = [
            name
            for name, each in old.groups.items()
            if (now := self.groups.get(name)) and now.replicas >= each.replicas
            if replace(now, replicas=each.replicas) == each
        ]
        return names + ([] if self.replaces_head_of(old) else ["headgroup"])


def first_shape(rng):
    return Shape({name: Workers(rng.randint(1, 6)) for name in "ab"}, fault_tolerant=rng.random() < 0.3)


def edited(shape, rng, faults=()):
    for _ in range(rng.randint(1, 3)):
        shape = _one_edit(shape, rng, faults)
    return shape


def _one_edit(shape, rng, faults):
    name, groups = rng.choice("abc"), dict(shape.groups)
    kinds = {"scale": 6, "template": 8, "hosts": 1, "remove": 1, "head": 2, "batch": 2, "redis": 0.5, "suspend": 1}
    kind = rng.choices(list(kinds), list(kinds.values()))[0]
    shape = replace(shape, suspended=kind == "suspend")
    if kind == "head":
        return replace(shape, head_memory=rng.randint(1, 3))
    if kind == "batch":
        return replace(shape, batch=rng.choice(_BATCHES))
    if kind == "redis":
        return replace(shape, fault_tolerant=not shape.fault_tolerant)
    if name not in groups:
        groups[name] = Workers(rng.randint(0, 4))
    elif kind == "remove":
        del groups[name]
    elif kind == "scale":
        groups[name] = replace(groups[name], replicas=rng.randint(0, 7))
    elif kind == "hosts":
        groups[name] = replace(groups[name], hosts=rng.randint(1, 3))
    elif kind == "template":
        groups[name] = replace(groups[name], memory=rng.randint(1, 4), fault=rng.choice((None, None, *faults)))
    return replace(shape, groups=groups)
