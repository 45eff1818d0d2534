"""The Events that a kubelet would record as a pod moves between stages. No I/O."""

from raysync.document import Json
from raysync.sandbox.lifecycle import PULL_SECONDS, Stage, ray_container, seconds


def pod_events(pod: Json, before: Stage | None, stage: Stage, now: str) -> list[Json]:
    container = ray_container(pod)
    name, image = container["name"], container["image"]
    happened = []
    if before is None:
        happened.append(("Normal", "Pulling", f'Pulling image "{image}"'))
    if stage is Stage.PULL_FAILED:
        happened.append(("Warning", "Failed", f'Failed to pull image "{image}": simulated fault'))
    elif stage is not Stage.PULLING and before in (None, Stage.PULLING):
        happened.append(("Normal", "Pulled", f'Successfully pulled image "{image}" in {seconds(pod, PULL_SECONDS):g}s'))
    if stage in (Stage.CRASHING, Stage.NOT_READY, Stage.READY):
        happened.append(("Normal", "Started", f"Started container {name}"))
    if stage is Stage.CRASHING:
        happened.append(("Warning", "BackOff", f"Back-off restarting failed container {name}"))
    subject = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
    return [
        {
            "metadata": {"generateName": f"{subject['name']}-"},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "fieldPath": f"spec.containers{{{name}}}", **subject},
            "type": kind,
            "reason": reason,
            "message": message,
            "source": {"component": "simulated-kubelet", "host": pod["spec"]["nodeName"]},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        for kind, reason, message in happened
    ]
