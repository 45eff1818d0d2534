"""Whether anything answers for a RayService or RayJob."""

from raysync.state.snapshot import ObservedWorkload

_OPERATOR = "ray.io/kuberay-operator"


def is_seen_by_operator(observed: ObservedWorkload) -> bool:
    """An operator leaves a status, a finalizer or a cluster. `managedBy` can name another controller in its place."""
    body = observed.live.body if observed.live else {}
    elsewhere = body.get("spec", {}).get("managedBy", _OPERATOR) != _OPERATOR
    return bool(body.get("status") or body.get("metadata", {}).get("finalizers") or observed.children or elsewhere)
