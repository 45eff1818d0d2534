"""The kinds that `kinds:` in a raysync.yaml, or --manage, can switch on."""

import re
from collections.abc import Iterable

from raysync.problems import Problem
from raysync.spec.canonical_form import KIND
from raysync.spec.findings import nearest, quoted
from raysync.spec.model import NAMESPACE_KIND, WorkloadKind

KINDS_KEY = "kinds"
# The kinds of workload. Any other kind that is switched on is applied as a companion.
SWITCHABLE = tuple(kind.value for kind in WorkloadKind)
ALWAYS_COMPANIONS = ("ConfigMap", "PersistentVolumeClaim", "Secret", "Service", "ServiceAccount")

_RAY_GROUP = "ray.io"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]{0,62}(?:\.[-a-z0-9.]{1,253})?")
# Those that are known without asking Kubernetes, by API group.
_CLUSTER_SCOPED = {
    "": "Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "cert-manager.io": "ClusterIssuer",
    "certificates.k8s.io": "CertificateSigningRequest",
    "external-secrets.io": "ClusterExternalSecret ClusterSecretStore",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "gateway.networking.k8s.io": "GatewayClass",
    "kueue.x-k8s.io": "AdmissionCheck ClusterQueue ResourceFlavor WorkloadPriorityClass",
    "networking.k8s.io": "IngressClass",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver StorageClass VolumeAttachment VolumeAttributesClass",
}
_ONLY_NAMESPACED = "Apply it yourself: an app is confined to namespaces, and this kind reaches beyond them."


def switchable_kind(name: str) -> str | Problem:
    """`name` is a kind, or `Kind.group`. A kind of workload is returned as Kubernetes spells it."""
    bare, _, group = name.partition(".")
    if not _NAME.fullmatch(name):
        return Problem(f"{quoted(name)} is not the name of a kind", "Write it as Ingress or Ingress.networking.k8s.io.")
    if group in ("", _RAY_GROUP) and bare.lower() not in map(str.lower, ALWAYS_COMPANIONS):
        for kind in SWITCHABLE:
            if kind.lower() == bare.lower():
                return kind
        if bare.lower() == KIND.lower():
            return Problem(f"{KIND}s are always managed", "Leave it out.")
        if guess := nearest(bare, SWITCHABLE, 0.8):
            return Problem(f"{quoted(name)} is not a kind that can be switched on", f'Did you mean "{guess}"?')
    for its_group, kinds in _CLUSTER_SCOPED.items():
        if group in ("", its_group) and bare.lower() in kinds.lower().split():
            return cluster_scoped(bare)
    return name


def cluster_scoped(kind: str, file: str = "") -> Problem:
    return Problem(
        f"{kind} is cluster-scoped, and of such kinds raysync applies only Namespace", _ONLY_NAMESPACED, file
    )


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def is_always_companion(api_version: str, kind: str) -> bool:
    return api_version == "v1" and kind in ALWAYS_COMPANIONS


def is_among(api_version: str, kind: str, names: Iterable[str]) -> bool:
    """A name without a group stands for the kind in every group."""
    spellings = (kind.lower(), f"{kind}.{group_of(api_version)}".lower())
    return any(name.lower() in spellings for name in names)


def is_of_flux_or_argo(api_version: str) -> bool:
    return group_of(api_version).endswith(("fluxcd.io", "fluxcd.controlplane.io", "argoproj.io"))


def is_known_cluster_scoped(api_version: str, kind: str) -> bool:
    return kind in _CLUSTER_SCOPED.get(group_of(api_version), "").split()


def name_to_list(api_version: str, kind: str) -> str | None:
    """What to write under `kinds` so that such objects are applied. None if they cannot be."""
    group = group_of(api_version)
    if is_known_cluster_scoped(api_version, kind):
        return None
    is_ambiguous = bool(group) and (kind in (*ALWAYS_COMPANIONS, NAMESPACE_KIND) or switchable_kind(kind) != kind)
    name = f"{kind}.{group}" if is_ambiguous else kind
    return name if switchable_kind(name) == name else None


def runs_once(kind: str) -> bool:
    """Whether creating such an object again would do its work again."""
    is_job = kind.endswith("Job") and not kind.endswith("CronJob")
    return is_job or kind in ("Pod", "Workflow", "PipelineRun", "TaskRun", "JobSet", "SparkApplication")
