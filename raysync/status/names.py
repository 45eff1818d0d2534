"""Works out which cluster, RayService or RayJob a user means by a name.

A name is NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME. KIND is raycluster, rayservice or rayjob, in any case.
"""

from collections.abc import Collection
from typing import NamedTuple

from raysync.problems import Failure
from raysync.spec.model import Key, WorkloadKind
from raysync.text import some

CLUSTER = "RayCluster"
_KINDS = {kind.lower(): kind for kind in (CLUSTER, *WorkloadKind)}
_CHOICES_SHOWN = 6


class Named(NamedTuple):
    """One thing that a command can be about."""

    # CLUSTER, or a WorkloadKind.
    kind: str
    key: Key

    @property
    def is_cluster(self) -> bool:
        return self.kind == CLUSTER

    @property
    def full_name(self) -> str:
        """What to type in order to mean this and nothing else."""
        return f"{self.kind.lower()}/{self.key}"

    def __str__(self) -> str:
        return str(self.key) if self.is_cluster else f"{self.kind} {self.key}"


class Pattern(NamedTuple):
    """One way to read a name. None stands for any kind, or any namespace."""

    kind: str | None
    namespace: str | None
    name: str

    def fits(self, named: Named) -> bool:
        same_place = self.name == named.key.name and self.namespace in (None, named.key.namespace)
        return same_place and self.kind in (None, named.kind)


def patterns_of(name: str) -> list[Pattern]:
    """`rayjob/x` has two, since a namespace may be called rayjob. The one with the kind comes first."""
    match name.split("/"):
        case [bare]:
            return [Pattern(None, None, bare)]
        case [kind, bare] if kind.lower() in _KINDS:
            in_namespace = [Pattern(None, kind, bare)] if kind.islower() else []
            return [Pattern(_KINDS[kind.lower()], None, bare), *in_namespace]
        case [namespace, bare]:
            return [Pattern(None, namespace, bare)]
        case [kind, namespace, bare] if kind.lower() in _KINDS:
            return [Pattern(_KINDS[kind.lower()], namespace, bare)]
    remedy = "Write NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME, where KIND is raycluster, rayservice or rayjob."
    raise Failure(f"{name} is not a name that raysync can read", remedy)


def could_mean(name: str, named: Named) -> bool:
    return any(pattern.fits(named) for pattern in patterns_of(name))


def could_mean_cluster(name: str) -> bool:
    return any(pattern.kind in (CLUSTER, None) for pattern in patterns_of(name))


def namespaces_meant(name: str, working_namespace: str) -> set[str]:
    """Where to look for what has no record."""
    return {pattern.namespace or working_namespace for pattern in patterns_of(name)}


def noun_for(name: str) -> str:
    """What the user asked for, to say that there is none: "cluster named x" or "RayJob named team/x"."""
    kind = patterns_of(name)[0].kind
    if kind is None:
        return f"cluster named {name}"
    return f"{'cluster' if kind == CLUSTER else kind} named {name.partition('/')[2]}"


def resolve(name: str, known: Collection[Named], namespace: str) -> Named | None:
    """A name without a kind means a cluster if one has it. What is in the working `namespace` comes before the rest."""
    matches = _best_matches(name, known)
    nearest = [each for each in matches if each.key.namespace == namespace] or matches
    if len(nearest) > 1:
        raise _ambiguous(nearest)
    return nearest[0] if nearest else None


def resolve_all(name: str, known: Collection[Named]) -> list[Named]:
    """For a command that takes a name in every namespace at once. They are all of one kind."""
    matches = _best_matches(name, known)
    if len({each.kind for each in matches}) > 1:
        raise _ambiguous(matches)
    return matches


def resolve_name(name: str, keys: Collection[Key], namespace: str) -> Key | None:
    """Among clusters alone."""
    found = resolve(name, [Named(CLUSTER, key) for key in keys], namespace)
    return found.key if found else None


def _best_matches(name: str, known: Collection[Named]) -> list[Named]:
    patterns = patterns_of(name)
    as_cluster = [pattern._replace(kind=CLUSTER) for pattern in patterns if pattern.kind is None]
    for pattern in (*as_cluster, *patterns):
        if matches := {each for each in known if pattern.fits(each)}:
            return sorted(matches)
    return []


def _ambiguous(matches: list[Named]) -> Failure:
    name = matches[0].key.name
    if all(each.is_cluster for each in matches):
        return Failure(f"several clusters are named {name}: {some(list(map(str, matches)))}", "Write NAMESPACE/NAME.")
    choices = some([each.full_name for each in matches], _CHOICES_SHOWN)
    return Failure(f"several workloads are named {name}: {choices}", "Write one of those in full.")
