"""What a RayService's record remembers because no live object says it. This is a stored format."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from raysync.document import Json


class DroppedField(NamedTuple):
    """A value that Git once gave one of the operator's Services, and no longer does."""

    service: str
    path: tuple[str, ...]
    value: Any


class ServeLeftovers(NamedTuple):
    """What Ray Serve in one cluster has kept of earlier configs."""

    cluster_uid: str
    # The values that it started with, where Git now has others. None for its default.
    settings: Json
    # By application, deployment and name, the options that have left Git.
    options: tuple[tuple[str, str, str], ...]


class ServiceMemory(Struct, frozen=True):
    # By the operator's hash of a cluster, the rayClusterConfig that it was made from, as that was spelt.
    origins: Mapping[str, Json] = {}
    # By raysync's clock: when it last wrote a new version, and a time by which the operator had seen it.
    edited_at: datetime | None = None
    acknowledged_at: datetime | None = None
    # The UIDs of pods that were made before their cluster got its present tolerations or scheduling gates.
    outdated_pods: tuple[str, ...] = ()
    dropped_fields: tuple[DroppedField, ...] = ()
    leftovers: ServeLeftovers | None = None
    # Under `labels` and `annotations`, the keys that have left Git and that the next write takes off the RayService.
    dropped_keys: Mapping[str, list[str]] = {}

    @classmethod
    def read(cls, stored: Json) -> "ServiceMemory":
        """Damaged memory counts as none, which only makes plans less exact."""
        try:
            return cls(
                origins={name: dict(config) for name, config in stored.get("origins", {}).items()},
                edited_at=_time(stored.get("editedAt")),
                acknowledged_at=_time(stored.get("acknowledgedAt")),
                outdated_pods=tuple(stored.get("outdatedPods", ())),
                dropped_fields=tuple(
                    DroppedField(service, tuple(path), value)
                    for service, path, value in stored.get("droppedFields", ())
                ),
                leftovers=_leftovers(stored["leftovers"]) if "leftovers" in stored else None,
                dropped_keys={section: list(keys) for section, keys in stored.get("droppedKeys", {}).items()},
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            return cls()

    def stored(self) -> Json:
        content: Json = {
            "origins": dict(self.origins),
            "editedAt": self.edited_at and self.edited_at.isoformat(),
            "acknowledgedAt": self.acknowledged_at and self.acknowledged_at.isoformat(),
            "outdatedPods": list(self.outdated_pods),
            "droppedFields": [[each.service, list(each.path), each.value] for each in self.dropped_fields],
            "droppedKeys": dict(self.dropped_keys),
        }
        if left := self.leftovers:
            options = [list(each) for each in left.options]
            content["leftovers"] = {"cluster": left.cluster_uid, "settings": left.settings, "options": options}
        return {key: value for key, value in content.items() if value}


def _leftovers(stored: Json) -> ServeLeftovers:
    options = tuple((application, deployment, name) for application, deployment, name in stored["options"])
    return ServeLeftovers(stored["cluster"], dict(stored["settings"]), options)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
