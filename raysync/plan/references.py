"""The Secrets, ConfigMaps, claims and service account that a pod cannot start without."""

from collections.abc import Iterator

from raysync.document import Json
from raysync.state.kinds import CLAIM, CONFIG_MAP, SECRET, SERVICE_ACCOUNT, Kind

# The field that holds a reference, its kind, and the key under which it gives the name.
_VOLUME_SOURCES = (
    ("secret", SECRET, "secretName"),
    ("configMap", CONFIG_MAP, "name"),
    ("persistentVolumeClaim", CLAIM, "claimName"),
)
_OTHER_SOURCES = (
    *((field, SECRET, "name") for field in ("secret", "secretRef", "secretKeyRef")),
    *((field, CONFIG_MAP, "name") for field in ("configMap", "configMapRef", "configMapKeyRef")),
)


def references(spec: Json, optional_too: bool = False) -> list[tuple[Kind, str]]:
    found = [(SECRET, each.get("name", "")) for each in spec.get("imagePullSecrets", ())]
    found.append((SERVICE_ACCOUNT, spec.get("serviceAccountName", "")))
    for holders, sources in ((spec.get("volumes", ()), _VOLUME_SOURCES), (_other_holders(spec), _OTHER_SOURCES)):
        for holder in holders:
            for field, kind, key in sources:
                if field in holder and (optional_too or not holder[field].get("optional")):
                    found.append((kind, holder[field].get(key, "")))
    return [pair for pair in dict.fromkeys(found) if pair[1]]


def _other_holders(spec: Json) -> Iterator[Json]:
    for volume in spec.get("volumes", ()):
        yield from volume.get("projected", {}).get("sources", ())
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        yield from container.get("envFrom", ())
        yield from (variable["valueFrom"] for variable in container.get("env", ()) if "valueFrom" in variable)
