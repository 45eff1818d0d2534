"""What a kubelet would report of a pod at each stage. No I/O, and no clock."""

from raysync.document import Json
from raysync.sandbox.lifecycle import WAIT_CONTAINER, Stage, ray_container


def pod_status(pod: Json, stage: Stage, now: str, pod_ip: str, host_ip: str) -> Json:
    """The whole status. What has not changed keeps its times, so asking twice gives the same answer."""
    old = pod["status"]
    inits = _init_containers(pod, stage, now)
    containers = [_container(pod, container, stage, now) for container in pod["spec"]["containers"]]
    started = stage in (Stage.CRASHING, Stage.NOT_READY, Stage.READY)
    unready = "containers with unready status: [{}]".format(" ".join(c["name"] for c in containers if not c["ready"]))
    incomplete = "containers with incomplete status: [{}]".format(" ".join(c["name"] for c in inits if not c["ready"]))
    conditions = [
        _condition("PodReadyToStartContainers", True, now),
        _condition("Initialized", started or not inits, now, "ContainersNotInitialized", incomplete),
        _condition("Ready", stage is Stage.READY, now, "ContainersNotReady", unready),
        _condition("ContainersReady", stage is Stage.READY, now, "ContainersNotReady", unready),
    ]
    by_type = {condition["type"]: condition for condition in old.get("conditions", ())}
    for condition in [*conditions, _condition("PodScheduled", True, now)]:
        if by_type.get(condition["type"], {}).get("status") != condition["status"]:
            by_type[condition["type"]] = condition
    phase = "Running" if started else "Pending"
    status = {
        **old,
        "phase": "Failed" if all("terminated" in container["state"] for container in containers) else phase,
        "conditions": list(by_type.values()),
        "startTime": old.get("startTime", now),
        "hostIP": host_ip,
        "hostIPs": [{"ip": host_ip}],
        "podIP": pod_ip,
        "podIPs": [{"ip": pod_ip}],
        "containerStatuses": _keep_unchanged(containers, old.get("containerStatuses", [])),
    }
    if inits:
        status["initContainerStatuses"] = _keep_unchanged(inits, old.get("initContainerStatuses", []))
    return status


def _init_containers(pod: Json, stage: Stage, now: str) -> list[Json]:
    statuses = []
    blocked = False
    before = pod["status"].get("initContainerStatuses", ())
    since = {each["name"]: each.get("state", {}).get("running", {}).get("startedAt") for each in before}
    for container in pod["spec"].get("initContainers", ()):
        if blocked or stage is Stage.PULLING:
            status = _waiting(container, "PodInitializing")
        elif stage is Stage.PULL_FAILED:
            status, blocked = _pull_failed(container), True
        elif stage is Stage.WAITING_FOR_HEAD and container["name"] == WAIT_CONTAINER:
            status, blocked = _running(container, now, ready=False), True
        elif container.get("restartPolicy") == "Always":
            status = _running(container, now, ready=True)
        else:
            status = _entry(container, _exit(0, now, since.get(container["name"])), ready=True)
        statuses.append(status)
    return statuses


def _container(pod: Json, container: Json, stage: Stage, now: str) -> Json:
    if stage in (Stage.PULLING, Stage.PULL_FAILED, Stage.WAITING_FOR_HEAD):
        if pod["spec"].get("initContainers"):
            return _waiting(container, "PodInitializing")
        return _pull_failed(container) if stage is Stage.PULL_FAILED else _waiting(container, "ContainerCreating")
    if stage is Stage.READY or container is not ray_container(pod):
        return _running(container, now, ready=True)
    if stage is Stage.NOT_READY:
        return _running(container, now, ready=False)
    if pod["spec"].get("restartPolicy") == "Never":
        return _entry(container, _exit(1, now))
    message = f"back-off 40s restarting failed container={container['name']} pod={pod['metadata']['name']}"
    return {**_waiting(container, "CrashLoopBackOff", message), "restartCount": 3, "lastState": _exit(1, now)}


def _entry(container: Json, state: Json, ready: bool = False) -> Json:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "state": state,
        "ready": ready,
        "started": "running" in state,
        "restartCount": 0,
    }


def _running(container: Json, now: str, ready: bool) -> Json:
    return _entry(container, {"running": {"startedAt": now}}, ready)


def _waiting(container: Json, reason: str, message: str = "") -> Json:
    return _entry(container, {"waiting": {"reason": reason, **({"message": message} if message else {})}})


def _pull_failed(container: Json) -> Json:
    return _waiting(container, "ImagePullBackOff", f'Back-off pulling image "{container["image"]}"')


def _exit(code: int, now: str, since: str | None = None) -> Json:
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": since or now, "finishedAt": now}}


def _condition(kind: str, holds: bool, now: str, reason: str = "", message: str = "") -> Json:
    why_not = {} if holds else {"reason": reason, "message": message}
    return {"type": kind, "status": str(holds), "lastTransitionTime": now, **why_not}


def _keep_unchanged(new: list[Json], old: list[Json]) -> list[Json]:
    def gist(status: Json) -> tuple[object, ...]:
        states = ((kind, detail.get("reason")) for kind, detail in status.get("state", {}).items())
        return (status["name"], status["ready"], *states)

    known = {gist(status): status for status in old}
    return [known.get(gist(status), status) for status in new]
