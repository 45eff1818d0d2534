"""The labels, annotations and gates of Kueue, and what they say about a workload."""

from raysync.document import Json
from raysync.spec.groups import groups_of

PREFIX = "kueue.x-k8s.io/"
FIELD_MANAGER = "kueue"

# On the workload.
QUEUE = PREFIX + "queue-name"
PRIORITY_CLASS = PREFIX + "priority-class"
TIME_LIMIT = PREFIX + "max-exec-time-seconds"
PREBUILT_WORKLOAD = PREFIX + "prebuilt-workload-name"
ELASTIC = PREFIX + "elastic-job"
MULTIKUEUE = PREFIX + "multikueue"

# On its pod templates.
POD_SET = PREFIX + "podset"
ELASTIC_GATE = PREFIX + "elastic-job"

# On the Workload object that Kueue makes for it.
JOB_UID = PREFIX + "job-uid"


def label_of(workload: Json, key: str) -> str | None:
    return (workload["metadata"].get("labels") or {}).get(key) or None


def queue_of(workload: Json) -> str | None:
    return label_of(workload, QUEUE)


def asks_to_be_elastic(workload: Json) -> bool:
    return bool((workload["metadata"].get("annotations") or {}).get(ELASTIC) == "true")


def is_elastic(workload: Json) -> bool:
    """Whether a live workload may change its size. The annotation alone does nothing unless Kueue has the feature."""
    gates = (gate for template in _templates(workload) for gate in template["spec"].get("schedulingGates") or ())
    return asks_to_be_elastic(workload) and any(gate.get("name") == ELASTIC_GATE for gate in gates)


def has_admission_marks(workload: Json) -> bool:
    return any(POD_SET in (template["metadata"].get("labels") or {}) for template in _templates(workload))


def _templates(workload: Json) -> list[Json]:
    templates = (group.get("template") or {} for _, group in groups_of(workload["spec"]))
    return [{part: template.get(part) or {} for part in ("metadata", "spec")} for template in templates]
