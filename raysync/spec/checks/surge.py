"""Where a roll cannot surge, and where it could not move without a surge."""

from raysync.document import Json
from raysync.spec import annotations as keys
from raysync.spec.findings import Findings, quoted
from raysync.spec.gang import scheduling_from
from raysync.spec.kueue import marks as kueue


def check_surge(manifest: Json, findings: Findings) -> None:
    annotations, path = manifest["metadata"].get("annotations", {}), ("metadata", "annotations")
    surge, unavailable = annotations.get(keys.MAX_SURGE, "0"), annotations.get(keys.MAX_UNAVAILABLE)
    if surge in keys.ZERO and unavailable in keys.ZERO:
        cause = f"{quoted(unavailable)} is not allowed without a surge, as no worker could ever be replaced"
        remedy = f'Set {keys.MAX_SURGE}, or use a whole number above 0 or a percentage up to "100%".'
        findings.error((*path, keys.MAX_UNAVAILABLE), cause, remedy)
    if keys.BATCH_SIZE.fullmatch(surge) and (obstacle := _obstacle(manifest)):
        remedy = f"Remove it, and pace rolls with {keys.MAX_UNAVAILABLE}."
        findings.error((*path, keys.MAX_SURGE), f"a surge is not possible {obstacle}", remedy)


def _obstacle(manifest: Json) -> str | None:
    metadata = manifest["metadata"]
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    if manifest["spec"].get("enableInTreeAutoscaling"):
        return "under the Ray autoscaler (enableInTreeAutoscaling), which would take the extra workers back"
    if kueue.QUEUE in labels:
        return f"under Kueue (the label {kueue.QUEUE}), which admits a cluster at one size"
    marks = {key: labels[key] for key in keys.SCHEDULING_LABELS if key in labels}
    if keys.BATCH_SCHEDULER in annotations:
        marks[keys.BATCH_SCHEDULER] = annotations[keys.BATCH_SCHEDULER]
    if scheduling_from(marks).gang:
        return "in a gang, whose reservation has no room for extra workers"
    return None
