"""What one feature of a cluster adds to a pod."""

from msgspec import Struct

from raysync.document import Json


class Addition(Struct, frozen=True):
    env: list[Json] = []
    params: dict[str, str] = {}
    annotations: dict[str, str] = {}
    # Each is a volume and the Ray container's mount of it.
    mounts: list[tuple[Json, Json]] = []
    # Shell lines that run just before Ray.
    setup: list[str] = []
