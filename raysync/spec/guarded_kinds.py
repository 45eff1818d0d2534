"""The kinds with which a push would gain power that pods do not give it. Sync applies them only if told to."""

from raysync.spec.kinds import group_of
from raysync.spec.model import NAMESPACE_KIND

_GRANTS = "grants permissions"
_LIMITS = "limits what pods may do"
_DELEGATES = "has another controller act with that controller's permissions"
_REDIRECTS = "can lead traffic to any address"

_BY_CORE_KIND = {
    NAMESPACE_KIND: "holds the labels by which policies choose their pods",
    "ResourceQuota": _LIMITS,
    "LimitRange": _LIMITS,
    "Pod": "can pass for a pod of a Ray cluster",
    "Binding": "puts a pod on any node",
    "Endpoints": _REDIRECTS,
}
# Each stands for the groups below it too.
_BY_GROUP = {
    "rbac.authorization.k8s.io": _GRANTS,
    "authorization.openshift.io": _GRANTS,
    "coordination.k8s.io": "decides which process leads",
    "discovery.k8s.io": _REDIRECTS,
    **dict.fromkeys(("cilium.io", "projectcalico.org", "security.istio.io", "kyverno.io", "kueue.x-k8s.io"), _LIMITS),
    **dict.fromkeys(
        (
            "fluxcd.io",
            "fluxcd.controlplane.io",
            "argoproj.io",
            "cattle.io",
            "k14s.io",
            "carvel.dev",
            "operators.coreos.com",
            "external-secrets.io",
            "secrets-store.csi.x-k8s.io",
            "bitnami.com",
            "crossplane.io",
            "cnrm.cloud.google.com",
            "services.k8s.aws",
            "azure.com",
        ),
        _DELEGATES,
    ),
}


def power_of(api_version: str, kind: str) -> str | None:
    """What an object of a guarded kind does, as the end of a sentence. None for any other kind."""
    group = group_of(api_version)
    if not group:
        return _BY_CORE_KIND.get(kind)
    if kind.endswith("NetworkPolicy"):
        return _LIMITS
    return next((power for each, power in _BY_GROUP.items() if f".{group}".endswith(f".{each}")), None)
