"""What v1.7.0 of the chart assumes. These values reach pods, so changing one would restart clusters."""

from raysync.document import Json

CHART = "ray-cluster"
VERSION = "1.7.0"


def resources(memory: str) -> Json:
    return {section: {"cpu": "1", "memory": memory} for section in ("limits", "requests")}


def _pod(memory: str) -> Json:
    return {
        "resources": resources(memory),
        "volumes": [{"name": "log-volume", "emptyDir": {}}],
        "volumeMounts": [{"name": "log-volume", "mountPath": "/tmp/ray"}],
    }


# Empty defaults render nothing, and are left out.
DEFAULTS: Json = {
    "nameOverride": "kuberay",
    "image": {"repository": "rayproject/ray", "tag": "2.52.0", "pullPolicy": "IfNotPresent"},
    "service": {"type": "ClusterIP"},
    "head": _pod("5Gi"),
    "worker": {"groupName": "workergroup", "replicas": 1, "minReplicas": 1, "maxReplicas": 5, **_pod("1Gi")},
    "additionalWorkerGroups": {
        "smallGroup": {"disabled": True, "replicas": 0, "minReplicas": 0, "maxReplicas": 5, **_pod("1Gi")}
    },
}
