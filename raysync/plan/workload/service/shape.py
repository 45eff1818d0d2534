"""The part of a rayClusterConfig that the operator hashes, which is called its shape here.

A change of shape needs a new cluster, unless it only adds groups at the end. The hash is of Go's JSON, so the order of
groups and the spelling of values count, although they mean nothing.
"""

from collections.abc import Callable
from enum import Enum, auto

from raysync.document import Json
from raysync.spec.canonical_form import canonical
from raysync.spec.groups import groups_by_name, with_groups
from raysync.spec.model import HEAD

WORKERS = "workerGroupSpecs"
COUNTS = ("replicas", "minReplicas", "maxReplicas")
PLACEMENT = ("tolerations", "schedulingGates")
_UNHASHED_IN_CLUSTER = ("suspend", "upgradeStrategy")
_UNHASHED_IN_GROUP = (*COUNTS, "scaleStrategy")


class Fit(Enum):
    """How a rayClusterConfig compares with the one that a cluster was made from."""

    SAME = auto()
    ADDS_GROUPS = auto()
    DIFFERENT = auto()


def canonical_config(config: Json) -> Json:
    spec: Json = canonical({"spec": config}, "")["spec"]
    return spec


def groups_in(config: Json) -> dict[str, Json]:
    """By name, the head first."""
    return groups_by_name({"spec": config})


def changing_groups(config: Json, change: Callable[[str, Json], Json]) -> Json:
    spec: Json = with_groups({"spec": config}, change)["spec"]
    return spec


def first_groups(config: Json, number: int) -> Json:
    return {**config, WORKERS: (config.get(WORKERS) or [])[:number]}


def shape_of(config: Json) -> Json:
    return canonical_config(_with_unhashed(config, {}))


def fit(config: Json, origin: Json) -> Fit:
    """As the operator judges it, provided that equal values are spelt alike."""
    known = len(origin.get(WORKERS) or ())
    if shape_of(first_groups(config, known)) != shape_of(origin):
        return Fit.DIFFERENT
    return Fit.ADDS_GROUPS if len(config.get(WORKERS) or ()) > known else Fit.SAME


def spelt_like(config: Json, origin: Json) -> Json | None:
    """`config` in the spelling and order of `origin`, with its new groups last. None if it differs in more."""
    wanted, known = groups_in(config), groups_in(origin)
    names = [name for name in known if name in wanted] + [name for name in wanted if name not in known]
    ordered = {**config, WORKERS: [wanted[name] for name in names if name != HEAD]}
    if fit(ordered, origin) is Fit.DIFFERENT:
        return None
    spelt = _with_unhashed(origin, config)
    if added := [group for name, group in wanted.items() if name not in known]:
        spelt[WORKERS] = [*(spelt.get(WORKERS) or ()), *added]
    return spelt


def _with_unhashed(config: Json, source: Json) -> Json:
    """A copy of `config` in which whatever is not hashed is as in `source`."""
    given = groups_in(source)

    def mix(name: str, group: Json) -> Json:
        theirs = given.get(name, {})
        template = group.get("template") or {}
        pod = _taking(template.get("spec") or {}, theirs.get("template", {}).get("spec", {}), PLACEMENT)
        return {**_taking(group, theirs, _UNHASHED_IN_GROUP), "template": {**template, "spec": pod}}

    return changing_groups(_taking(config, source, _UNHASHED_IN_CLUSTER), mix)


def _taking(own: Json, other: Json, keys: tuple[str, ...]) -> Json:
    kept = {key: value for key, value in own.items() if key not in keys}
    return kept | {key: other[key] for key in keys if key in other}
