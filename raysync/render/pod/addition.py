"""What one feature of a cluster adds to a pod."""

from dataclasses import dataclass, field

from raysync.document import Json


@dataclass(frozen=True, slots=True)
class Addition:
    env: list[Json] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    # Each is a volume and the Ray container's mount of it.
    mounts: list[tuple[Json, Json]] = field(default_factory=list)
    # Shell lines that run just before Ray.
    setup: list[str] = field(default_factory=list)
