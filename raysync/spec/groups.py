"""The groups of a RayCluster's manifest: the head, then the worker groups in their order."""

from collections.abc import Callable, Iterator

from raysync.document import FieldPath, Json
from raysync.spec.model import HEAD

HEAD_PATH: FieldPath = ("spec", "headGroupSpec")


def groups_of(spec: Json) -> Iterator[tuple[FieldPath, Json]]:
    """Each group with its place in the manifest. A live RayCluster may hold nulls, which count as empty."""
    yield HEAD_PATH, spec.get("headGroupSpec") or {}
    for index, group in enumerate(spec.get("workerGroupSpecs") or ()):
        yield ("spec", "workerGroupSpecs", index), group


def groups_by_name(manifest: Json) -> dict[str, Json]:
    return {_name(path, group): group for path, group in groups_of(manifest.get("spec") or {})}


def with_groups(manifest: Json, change: Callable[[str, Json], Json]) -> Json:
    """A copy in which each group is what `change` returns for its name and content."""
    head, *workers = (change(_name(path, group), group) for path, group in groups_of(manifest["spec"]))
    spec = {**manifest["spec"], "headGroupSpec": head}
    if "workerGroupSpecs" in spec:
        spec["workerGroupSpecs"] = workers
    return {**manifest, "spec": spec}


def without_groups(spec: Json) -> Json:
    return {field: value for field, value in spec.items() if field not in ("headGroupSpec", "workerGroupSpecs")}


def _name(path: FieldPath, group: Json) -> str:
    return HEAD if path == HEAD_PATH else str(group.get("groupName", ""))
