"""Which release of KubeRay the installed RayCluster CRD comes from, told by the fields that it has."""

from raysync.document import Json
from raysync.spec.versions import Release

# Every authenticated user may read this, unlike the CRD itself.
SCHEMA_PATH = "/openapi/v3/apis/ray.io/v1"

# A field of the spec that each release added, newest first.
_FIRST_HAD: dict[Release, tuple[str, ...]] = {
    (1, 7): ("headGroupSpec", "ingressOptions"),
    (1, 6): ("upgradeStrategy",),
    (1, 5): ("headGroupSpec", "labels"),
    (1, 4): ("autoscalerOptions", "version"),
    (1, 3): ("gcsFaultToleranceOptions",),
    (1, 1): ("headGroupSpec", "template"),
}


def release_of(openapi: Json) -> Release | None:
    """None if the schema is not KubeRay's. A release after 1.7 counts as 1.7."""
    schema = openapi.get("components", {}).get("schemas", {}).get("io.ray.v1.RayCluster", {})
    return next((release for release, path in _FIRST_HAD.items() if _has(schema, ("spec", *path))), None)


def _has(schema: Json, path: tuple[str, ...]) -> bool:
    for field in path:
        if field not in schema.get("properties", {}):
            return False
        schema = schema["properties"][field]
    return True
