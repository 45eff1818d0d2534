"""Decides how far a simulated pod has got. No I/O, and no clock."""

import math
import re
from enum import Enum, auto

from raysync.document import Json
from raysync.state.labels import RAY_NODE_TYPE

FAULT = "sandbox.raysync.dev/fault"
PULL_SECONDS = "sandbox.raysync.dev/pull-seconds"
TERMINATION_SECONDS = "sandbox.raysync.dev/termination-seconds"
WAIT_CONTAINER = "wait-gcs-ready"

_VERSION_TAG = re.compile(r":(\d+\.\d+\.\d+)[^:/]*$")


class Stage(Enum):
    PULLING = auto()
    PULL_FAILED = auto()
    WAITING_FOR_HEAD = auto()
    CRASHING = auto()
    NOT_READY = auto()
    READY = auto()

    @property
    def is_final(self) -> bool:
        return self not in (Stage.PULLING, Stage.WAITING_FOR_HEAD)


def next_stage(pod: Json, head: Json | None, age: float) -> Stage | None:
    """Where a pod should be `age` seconds after it was bound, or None if its status is not ours to write."""
    fault = annotation(pod, FAULT)
    if fault == "manual" or pod["status"].get("phase") in ("Succeeded", "Failed"):
        return None
    if age < seconds(pod, PULL_SECONDS):
        return Stage.PULLING
    if fault == "image-pull":
        return Stage.PULL_FAILED
    if not is_head(pod) and _waits_for_head(pod) and not (head and is_running(head)):
        return Stage.WAITING_FOR_HEAD
    if fault == "crash" or (head and _versions_differ(pod, head)):
        return Stage.CRASHING
    return Stage.NOT_READY if fault == "not-ready" else Stage.READY


def seconds(pod: Json, key: str) -> float:
    try:
        value = float(annotation(pod, key) or 0)
    except ValueError:
        return 0
    return value if math.isfinite(value) else 0


def is_head(pod: Json) -> bool:
    return bool(pod["metadata"].get("labels", {}).get(RAY_NODE_TYPE) == "head")


def ray_container(pod: Json) -> Json:
    containers: list[Json] = pod["spec"]["containers"]
    starts_ray = (c for c in containers if "ray start" in " ".join([*c.get("command", ()), *c.get("args", ())]))
    return next(starts_ray, containers[0])


def annotation(pod: Json, key: str) -> str:
    return str(pod["metadata"].get("annotations", {}).get(key, ""))


def _waits_for_head(pod: Json) -> bool:
    return any(container["name"] == WAIT_CONTAINER for container in pod["spec"].get("initContainers", ()))


def is_running(pod: Json) -> bool:
    return (
        "deletionTimestamp" not in pod["metadata"]
        and pod["status"].get("phase") == "Running"
        and all("running" in container.get("state", {}) for container in pod["status"].get("containerStatuses", ()))
    )


def _versions_differ(pod: Json, head: Json) -> bool:
    ours, theirs = (_VERSION_TAG.search(ray_container(each)["image"].partition("@")[0]) for each in (pod, head))
    return bool(ours and theirs and ours[1] != theirs[1])
