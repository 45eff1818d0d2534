"""Which Kubernetes cluster a plan or a status is about."""

from collections.abc import Mapping

from msgspec import Struct


class Target(Struct, frozen=True):
    """How a person knows the cluster. Two machines may well have different names for one."""

    # None for a pod's own service account.
    context: str | None
    server: str

    def __str__(self) -> str:
        way = "this pod's service account" if self.context is None else f"context {self.context}"
        return f"{way}, server {self.server}"


class ClusterIdentity(Struct, frozen=True):
    """What tells one Kubernetes cluster from every other, as far as one account could find out."""

    target: Target
    # Of the namespaces that it could read. A UID is the same from a laptop and from a pod, and in no other cluster.
    namespace_uids: Mapping[str, str]
    # The SHA-256 of the kubeconfig's certificate authority, if it has one.
    authority_digest: str | None
