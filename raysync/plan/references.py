"""The Secrets, ConfigMaps, claims and service account that a pod cannot start without."""

from collections.abc import Iterator

from raysync.document import Json
from raysync.spec.references import (
    IN_ENV_FROM,
    IN_PROJECTION,
    IN_VALUE_FROM,
    IN_VOLUME,
    PULL_SECRETS,
    SERVICE_ACCOUNT,
    Reference,
)
from raysync.state.kinds import COMPANION_KINDS, Kind


def references(spec: Json, optional_too: bool = False) -> list[tuple[Kind, str]]:
    found = [(PULL_SECRETS, each) for each in spec.get(PULL_SECRETS.field, ())]
    found.append((SERVICE_ACCOUNT, spec))
    for holder, candidates in _holders(spec):
        found += [(each, holder[each.field]) for each in candidates if each.field in holder]
    named = (
        (COMPANION_KINDS[reference.kind], mapping[reference.key])
        for reference, mapping in found
        if mapping.get(reference.key) and (optional_too or not mapping.get("optional"))
    )
    return list(dict.fromkeys(named))


def _holders(spec: Json) -> Iterator[tuple[Json, tuple[Reference, ...]]]:
    """Each mapping that can hold a reference, with those that it can hold."""
    volumes = spec.get("volumes", ())
    yield from ((volume, IN_VOLUME) for volume in volumes)
    for volume in volumes:
        yield from ((source, IN_PROJECTION) for source in volume.get("projected", {}).get("sources", ()))
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        yield from ((item, IN_ENV_FROM) for item in container.get("envFrom", ()))
        yield from ((variable.get("valueFrom", {}), IN_VALUE_FROM) for variable in container.get("env", ()))
