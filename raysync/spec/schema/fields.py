"""Every field that a RayCluster, RayService or RayJob may hold: its type, and which values mean the same as none.

What is dropped here decides hashes. Changing it for a field that is already known restarts people's pods.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

MAX_INT32 = 2**31 - 1

_OBJECT = {"apiVersion": "string", "kind": "string", "metadata": "ObjectMeta", "status": "any"}
_GROUP = {"template": "PodTemplateSpec!", "rayStartParams": "{}text", "resources": "{}quantity", "labels": "{}string"}
_RULES = {"ingressRules": "[]NetworkPolicyIngressRule", "egressRules": "[]NetworkPolicyEgressRule"}
_SIDECAR = {"image": "string", "imagePullPolicy": "string", "resources": "ResourceRequirements", "env": "[]EnvVar"}

# KubeRay v1.7's types, in the notation of scripts/generate_schema.py. `text` is a string that may be left unquoted.
_RAY: dict[str, dict[str, str]] = {
    "RayCluster": {**_OBJECT, "spec": "RayClusterSpec!"},
    "RayClusterSpec": {
        "authOptions": "AuthOptions",
        "autoscalerOptions": "AutoscalerOptions",
        "enableInTreeAutoscaling": "boolean",
        "gcsFaultToleranceOptions": "GcsFaultToleranceOptions",
        "headGroupSpec": "HeadGroupSpec!",
        "headServiceAnnotations": "{}string",
        "historyServerOptions": "HistoryServerOptions",
        "managedBy": "string",
        "networkPolicy": "NetworkPolicyConfig",
        "rayVersion": "string",
        "suspend": "boolean",
        "tlsOptions": "TLSOptions",
        "upgradeStrategy": "UpgradeStrategy",
        "workerGroupSpecs": "[]WorkerGroupSpec",
    },
    "HeadGroupSpec": {
        **_GROUP,
        "enableIngress": "boolean",
        "headService": "Service",
        "ingressOptions": "IngressOptions",
        "serviceType": "string",
    },
    "WorkerGroupSpec": {
        **_GROUP,
        "groupName": "string!",
        "idleTimeoutSeconds": "integer",
        "maxReplicas": "integer",
        "minReplicas": "integer",
        "numOfHosts": "integer",
        "priority": "integer",
        "replicas": "integer",
        "scaleStrategy": "ScaleStrategy",
        "suspend": "boolean",
    },
    "AuthOptions": {"enableK8sTokenAuth": "boolean", "mode": "string", "secretName": "string"},
    "AutoscalerOptions": {
        **_SIDECAR,
        "args": "[]string",
        "command": "[]string",
        "envFrom": "[]EnvFromSource",
        "idleTimeoutSeconds": "integer",
        "securityContext": "SecurityContext",
        "upscalingMode": "string",
        "version": "string",
        "volumeMounts": "[]VolumeMount",
    },
    "CollectorOptions": _SIDECAR,
    "GcsFaultToleranceOptions": {
        "backend": "string",
        "externalStorageNamespace": "string",
        "redisAddress": "string",
        "redisPassword": "RedisCredential",
        "redisUsername": "RedisCredential",
        "storage": "GcsStorage",
    },
    "GcsStorage": {
        "accessModes": "[]string",
        "claimName": "string",
        "deletionPolicy": "string",
        "size": "quantity",
        "storageClassName": "string",
        "subPath": "string",
    },
    "GroupNetworkRules": {**_RULES, "groupName": "string!"},
    "HistoryServerOptions": {"collectorOptions": "CollectorOptions"},
    "IngressOptions": {"host": "string", "path": "string", "pathType": "string", "tls": "[]IngressTLS"},
    "NetworkPolicyConfig": {
        "head": "NetworkRules",
        "mode": "string",
        "worker": "NetworkRules",
        "workerGroups": "[]GroupNetworkRules",
    },
    "NetworkRules": _RULES,
    "RedisCredential": {"value": "string", "valueFrom": "EnvVarSource"},
    "ScaleStrategy": {"workersToDelete": "[]string"},
    "TLSOptions": {"enabled": "boolean"},
    "UpgradeStrategy": {"type": "string"},
}
_WORKLOADS: dict[str, dict[str, str]] = {
    "RayService": {**_OBJECT, "spec": "RayServiceSpec!"},
    "RayServiceSpec": {
        "deploymentUnhealthySecondThreshold": "integer",
        "excludeHeadPodFromServeSvc": "boolean",
        "managedBy": "string",
        "rayClusterConfig": "RayClusterSpec!",
        "rayClusterDeletionDelaySeconds": "integer",
        "serveConfigV2": "string",
        "serveService": "Service",
        "serviceUnhealthySecondThreshold": "integer",
        "suspend": "boolean",
        "upgradeStrategy": "ServiceUpgradeStrategy",
    },
    "ServiceUpgradeStrategy": {"clusterUpgradeOptions": "ClusterUpgradeOptions", "type": "string"},
    "ClusterUpgradeOptions": {
        "gatewayClassName": "string!",
        "intervalSeconds": "integer!",
        "maxSurgePercent": "integer",
        "stepSizePercent": "integer!",
    },
    "RayJob": {**_OBJECT, "spec": "RayJobSpec!"},
    "RayJobSpec": {
        "activeDeadlineSeconds": "integer",
        "backoffLimit": "integer",
        "clusterSelector": "{}string",
        "deletionStrategy": "DeletionStrategy",
        "entrypoint": "string",
        "entrypointNumCpus": "number",
        "entrypointNumGpus": "number",
        "entrypointResources": "string",
        "jobId": "string",
        "managedBy": "string",
        "metadata": "{}string",
        "preRunningDeadlineSeconds": "integer",
        "rayClusterSpec": "RayClusterSpec",
        "runtimeEnvYAML": "string",
        "shutdownAfterJobFinishes": "boolean",
        "submissionMode": "string",
        "submitterConfig": "SubmitterConfig",
        "submitterPodTemplate": "PodTemplateSpec",
        "suspend": "boolean",
        "ttlSecondsAfterFinished": "integer",
    },
    "DeletionStrategy": {
        "deletionRules": "[]DeletionRule",
        "onFailure": "DeletionPolicy",
        "onSuccess": "DeletionPolicy",
    },
    "DeletionPolicy": {"policy": "string!"},
    "DeletionRule": {"condition": "DeletionCondition!", "policy": "string!"},
    "DeletionCondition": {"jobDeploymentStatus": "string", "jobStatus": "string", "ttlSeconds": "integer"},
    "SubmitterConfig": {"backoffLimit": "integer"},
}

_PULL_POLICIES = ("Always", "IfNotPresent", "Never")
_PROTOCOLS = ("TCP", "UDP", "SCTP")
_SERVICE_TYPES = ("ClusterIP", "NodePort", "LoadBalancer", "ExternalName")
_MANAGERS = ("ray.io/kuberay-operator", "kueue.x-k8s.io/multikueue")
_DELETIONS = ("DeleteCluster", "DeleteWorkers", "DeleteSelf", "DeleteNone")
_CHOICES = {
    "AuthOptions.mode": ("disabled", "token"),
    "AutoscalerOptions.imagePullPolicy": _PULL_POLICIES,
    "AutoscalerOptions.upscalingMode": ("Default", "Aggressive", "Conservative"),
    "AutoscalerOptions.version": ("v1", "v2"),
    "CollectorOptions.imagePullPolicy": _PULL_POLICIES,
    "Container.imagePullPolicy": _PULL_POLICIES,
    "ContainerPort.protocol": _PROTOCOLS,
    "DeletionCondition.jobDeploymentStatus": ("Failed",),
    "DeletionCondition.jobStatus": ("SUCCEEDED", "FAILED"),
    "DeletionPolicy.policy": _DELETIONS,
    "DeletionRule.policy": _DELETIONS,
    "GcsFaultToleranceOptions.backend": ("redis", "rocksdb"),
    "GcsStorage.deletionPolicy": ("DeleteWithCluster", "Retain"),
    "HeadGroupSpec.serviceType": _SERVICE_TYPES,
    "IngressOptions.pathType": ("Exact", "Prefix", "ImplementationSpecific"),
    "LabelSelectorRequirement.operator": ("In", "NotIn", "Exists", "DoesNotExist"),
    "NetworkPolicyConfig.mode": ("DenyAll", "DenyAllIngress", "DenyAllEgress"),
    "NodeSelectorRequirement.operator": ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"),
    "PodSpec.dnsPolicy": ("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    "PodSpec.restartPolicy": ("Always", "OnFailure", "Never"),
    "RayClusterSpec.managedBy": _MANAGERS,
    "RayJobSpec.managedBy": _MANAGERS,
    "RayJobSpec.submissionMode": ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"),
    "RayServiceSpec.managedBy": _MANAGERS,
    "ServicePort.protocol": _PROTOCOLS,
    "ServiceSpec.type": _SERVICE_TYPES,
    "ServiceUpgradeStrategy.type": ("NewCluster", "NewClusterWithIncrementalUpgrade", "None"),
    "Toleration.effect": ("NoSchedule", "PreferNoSchedule", "NoExecute"),
    "Toleration.operator": ("Equal", "Exists", "Lt", "Gt"),
    "TopologySpreadConstraint.whenUnsatisfiable": ("DoNotSchedule", "ScheduleAnyway"),
    "UpgradeStrategy.type": ("Recreate", "None"),
}

# What the CRD fills in, or what the operator's Go types cannot tell from an absent field.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "AWSElasticBlockStoreVolumeSource": {"partition": 0},
    "AuthOptions": {"enableK8sTokenAuth": False},
    "AzureDiskVolumeSource": {"fsType": "ext4"},
    "ClusterUpgradeOptions": {"maxSurgePercent": 100},
    "Container": {"stdin": False, "stdinOnce": False, "tty": False},
    "ContainerPort": {"hostPort": 0, "protocol": "TCP"},
    "DeletionCondition": {"ttlSeconds": 0},
    "FileKeySelector": {"optional": False},
    "GCEPersistentDiskVolumeSource": {"partition": 0},
    "GcsFaultToleranceOptions": {"backend": "redis"},
    "HeadGroupSpec": {"enableIngress": False, "serviceType": "ClusterIP"},
    "ISCSIVolumeSource": {"chapAuthDiscovery": False, "chapAuthSession": False, "iscsiInterface": "default"},
    "NetworkPolicyConfig": {"mode": "DenyAll"},
    "PodSpec": {"hostIPC": False, "hostNetwork": False, "hostPID": False},
    "Probe": dict.fromkeys(
        ("failureThreshold", "initialDelaySeconds", "periodSeconds", "successThreshold", "timeoutSeconds"), 0
    ),
    "RBDVolumeSource": {"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"},
    "RayClusterSpec": {"enableInTreeAutoscaling": False, "suspend": False},
    "RayJobSpec": {
        "backoffLimit": 0,
        "entrypointNumCpus": 0,
        "entrypointNumGpus": 0,
        "shutdownAfterJobFinishes": False,
        "submissionMode": "K8sJobMode",
        "suspend": False,
        "ttlSecondsAfterFinished": 0,
    },
    "RayServiceSpec": {"excludeHeadPodFromServeSvc": False, "suspend": False},
    "ResourceFieldSelector": {"divisor": "0"},
    "ScaleIOVolumeSource": {"fsType": "xfs", "sslEnabled": False, "storageMode": "ThinProvisioned"},
    "ServicePort": {"nodePort": 0, "protocol": "TCP", "targetPort": 0},
    "ServiceSpec": {"healthCheckNodePort": 0, "publishNotReadyAddresses": False},
    "TLSOptions": {"enabled": False},
    "UpgradeStrategy": {"type": "None"},
    "WorkerGroupSpec": {"numOfHosts": 1, "priority": 0, "suspend": False},
}

SERVER_METADATA = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
)
_IGNORED = {
    "RayCluster.status",
    "RayJob.status",
    "RayService.status",
    "Service.apiVersion",
    "Service.kind",
    "Service.status",
    *(f"ObjectMeta.{name}" for name in SERVER_METADATA),
}

# Types and fields that say something even when they hold nothing, as a volume's source does.
_KEEP_EMPTY = {
    "GcsFaultToleranceOptions",
    "HistoryServerOptions",
    "LabelSelector",
    "NetworkPolicyConfig",
    "GcsStorage.storageClassName",
    "HTTPHeader.value",
    "PersistentVolumeClaimSpec.storageClassName",
    "PersistentVolumeClaimSpec.volumeAttributesClassName",
    "PodDNSConfigOption.value",
    "Sysctl.value",
}


class Field(NamedTuple):
    # A scalar's name, a model's name, `[]item`, `{}value`, or `ignored`.
    type: str
    # The value that is the same as no value, besides an empty one; None if there is none.
    default: Any
    keep_empty: bool
    choices: tuple[str, ...]


class Model(NamedTuple):
    fields: dict[str, Field]
    required: tuple[str, ...]


@cache
def models() -> dict[str, Model]:
    table = json.loads(Path(__file__).with_name("kubernetes.json").read_bytes()) | _RAY | _WORKLOADS
    return {
        model: Model(
            {name: _field(model, name, kind.rstrip("!")) for name, kind in fields.items()},
            tuple(name for name, kind in fields.items() if kind.endswith("!")),
        )
        for model, fields in table.items()
    }


def _field(model: str, name: str, kind: str) -> Field:
    qualified = f"{model}.{name}"
    is_volume_source = model in ("Volume", "VolumeProjection") and kind != "string"
    return Field(
        type="ignored" if qualified in _IGNORED else kind,
        default=False if name == "readOnly" else _DEFAULTS.get(model, {}).get(name),
        keep_empty=is_volume_source or kind in _KEEP_EMPTY or qualified in _KEEP_EMPTY,
        choices=_CHOICES.get(qualified, ()),
    )
