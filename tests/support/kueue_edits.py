"""Edits of an admitted cluster and what each costs. They are tried on the real Kueue, and on the simulated one."""

from tests.support.manifests import cluster, group, head

QUEUE = "kueue.x-k8s.io/queue-name"
PRIORITY = "kueue.x-k8s.io/priority-class"
TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
ELASTIC = "kueue.x-k8s.io/elastic-job"
# What the queues' one flavor adds.
SELECTOR = {"pool": "cpu"}
TOLERATION = {"key": "reserved", "operator": "Exists", "effect": "NoSchedule"}


def queued(*groups, labels=None, **rest):
    return cluster(*(groups or [group()]), labels={QUEUE: "team-queue"} | (labels or {}), **rest)


KEEP_THE_ADMISSION = {
    "start parameter": queued(group(fields={"rayStartParams": {"num-cpus": "1"}})),
    "pod annotation": queued(group(annotations={"team": "a"})),
    "toleration": queued(group(tolerations=[{"key": "own", "operator": "Exists"}])),
    "other selector": queued(group(nodeSelector={"kubernetes.io/os": "linux"})),
    "maximum": queued(group(fields={"maxReplicas": 9})),
    "cluster label": queued(labels={"team": "a"}),
}
LOSE_THE_ADMISSION = {
    "more replicas": queued(group(replicas=3)),
    "fewer replicas": queued(group(replicas=1)),
    "worker memory": queued(group(memory="2Gi")),
    "head memory": queued(head=head(memory="2Gi")),
    "new group": queued(group(), group("more", 1)),
}
NEED_A_NEW_RAYCLUSTER = {
    "other queue": queued(labels={QUEUE: "other-queue"}),
    "priority class": queued(labels={PRIORITY: "urgent"}),
    "time limit": queued(labels={TIME_LIMIT: "3600"}),
}


def templates(raycluster):
    spec = raycluster["spec"]
    return [each["template"] for each in (spec["headGroupSpec"], *spec.get("workerGroupSpecs", ()))]


def is_placed(template):
    """Whether a template, or a pod, has all that the admission adds."""
    spec = template["spec"]
    has_label = "kueue.x-k8s.io/podset" in template["metadata"].get("labels", {})
    return has_label and SELECTOR.items() <= spec.get("nodeSelector", {}).items() and TOLERATION in spec["tolerations"]
