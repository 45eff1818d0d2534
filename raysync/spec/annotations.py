"""The labels and annotations that a RayCluster's author sets, and what raysync reads from them."""

import re
from collections.abc import Mapping

from raysync.spec.model import Policy
from raysync.text import seconds_in

PREFIX = "raysync.dev/"
REPLACE_HEAD = PREFIX + "replace-head"
REPLACE_WORKERS = PREFIX + "replace-workers"
PRUNE = PREFIX + "prune"
MAX_UNAVAILABLE = PREFIX + "max-unavailable"
MAX_SURGE = PREFIX + "max-surge"
DRAIN_TIMEOUT = PREFIX + "drain-timeout"
UNKNOWN_WORK = PREFIX + "unknown-work"
PROTECT_WORK = PREFIX + "protect-work"
RESTART_ON_CONFIG = PREFIX + "restart-on-config"
WAIT_FOR_GCS = PREFIX + "wait-gcs-ready"
CLUSTER_DOMAIN = PREFIX + "cluster-domain"
BATCH_SCHEDULER = PREFIX + "batch-scheduler"
GANG_TIMEOUT = PREFIX + "gang-timeout"
GANG_STYLE = PREFIX + "gang-style"
ALLOW_UNKNOWN = PREFIX + "allow-unknown-fields"
IGNORE_FIELDS = PREFIX + "ignore-fields"

OVERWRITE_COMMAND = "ray.io/overwrite-container-cmd"
FAULT_TOLERANCE = "ray.io/ft-enabled"
STORAGE_NAMESPACE = "ray.io/external-storage-namespace"

GANG = "ray.io/gang-scheduling-enabled"
# Older samples name their scheduler with this. It is not hashed, so it must never shape a pod.
SCHEDULER_NAME = "ray.io/scheduler-name"
PRIORITY_CLASS = "ray.io/priority-class-name"
YUNIKORN_APP = "yunikorn.apache.org/app-id"
YUNIKORN_QUEUE = "yunikorn.apache.org/queue"
YUNIKORN_POLICY = "yunikorn.apache.org/schedulingPolicyParameters"
VOLCANO_QUEUE = "volcano.sh/queue-name"
KAI_QUEUE = "kai.scheduler/queue"

CHOICES = {
    REPLACE_HEAD: ("never", "when-idle", "always"),
    REPLACE_WORKERS: ("when-idle", "when-no-jobs", "always"),
    UNKNOWN_WORK: ("idle", "hold"),
    PROTECT_WORK: ("true", "false"),
    RESTART_ON_CONFIG: ("true", "false"),
    PRUNE: ("true", "false"),
    WAIT_FOR_GCS: ("true", "false"),
    BATCH_SCHEDULER: ("yunikorn", "volcano"),
    GANG_STYLE: ("hard", "soft"),
}
KNOWN = (
    *CHOICES,
    MAX_UNAVAILABLE,
    MAX_SURGE,
    DRAIN_TIMEOUT,
    CLUSTER_DOMAIN,
    GANG_TIMEOUT,
    ALLOW_UNKNOWN,
    IGNORE_FIELDS,
)
# Those that have an effect on a RayService or RayJob.
OF_WORKLOADS = (PRUNE, ALLOW_UNKNOWN, IGNORE_FIELDS)
BATCH_SIZE = re.compile(r"[1-9][0-9]{0,8}|(?:[1-9][0-9]?|100)%")
ZERO = ("0", "0%")

POD_ANNOTATIONS = (OVERWRITE_COMMAND, FAULT_TOLERANCE, STORAGE_NAMESPACE, WAIT_FOR_GCS, CLUSTER_DOMAIN, BATCH_SCHEDULER)
SCHEDULING_LABELS = (GANG, PRIORITY_CLASS, YUNIKORN_APP, YUNIKORN_QUEUE, VOLCANO_QUEUE, KAI_QUEUE)

# Tools write these on live objects. They are dropped, so that an exported object equals the one in Git.
TOOL_MARKS = frozenset(
    {
        "kubectl.kubernetes.io/last-applied-configuration",
        "kapp.k14s.io/original",
        *(
            PREFIX + name
            for name in (
                "app",
                "state-namespace",
                "hash",
                "applied",
                "derived",
                "cluster-id",
                "own-entries",
                "outdated",
                "run",
                "held",
                "data-written",
            )
        ),
    }
)


def is_true(annotations: Mapping[str, str], key: str) -> bool:
    return annotations.get(key, "").lower() == "true"


def policy_from(annotations: Mapping[str, str]) -> Policy:
    """A live RayCluster is not validated, so a value that is not understood grants nothing."""
    head, workers = annotations.get(REPLACE_HEAD), annotations.get(REPLACE_WORKERS)
    batch, surge = annotations.get(MAX_UNAVAILABLE, ""), annotations.get(MAX_SURGE, "")
    surges = bool(BATCH_SIZE.fullmatch(surge))
    # Whoever asks for a surge wants a roll that costs no capacity.
    default_batch = "0" if surges else Policy().max_unavailable
    return Policy(
        replace_head="always" if head == "always" else "when-idle" if head == "when-idle" else "never",
        replace_workers="always"
        if workers == "always"
        else "when-no-jobs"
        if workers == "when-no-jobs"
        else "when-idle",
        prune=annotations.get(PRUNE, "true") == "true",
        max_unavailable=batch if BATCH_SIZE.fullmatch(batch) else default_batch,
        max_surge=surge if surges else "0",
        drain_timeout=seconds_in(annotations.get(DRAIN_TIMEOUT, "")),
        holds_unknown_work=annotations.get(UNKNOWN_WORK) == "hold",
        protects_work=annotations.get(PROTECT_WORK) == "true",
        restarts_on_config=annotations.get(RESTART_ON_CONFIG) == "true",
    )
