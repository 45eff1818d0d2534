"""Finds out which Kubernetes cluster this is, and refuses one that a source or a saved plan is not meant for."""

from collections.abc import Iterable

from raysync.document import Pin
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.problems import Failure, Problem
from raysync.state.kinds import NAMESPACE
from raysync.state.target import ClusterIdentity

_CHOOSE = "Choose that cluster with --context or --kubeconfig"


class _NotPermitted(Exception):
    pass


def check_pin(client: Client, pin: Pin) -> None:
    """Raises unless this is known to be the pinned cluster."""
    try:
        uid = _uid_of(client, pin.namespace)
    except _NotPermitted:
        cause = f"cannot check the pin on {client.target}: no permission to get the namespace {pin.namespace}"
        remedy = "Ask for it, or pin by a namespace that this account may get: see docs/reference/connecting.md."
        raise Failure([Problem(cause, remedy, pin.file, pin.line)]) from None
    if uid != pin.uid:
        found = f"has the UID {uid}" if uid else "does not exist"
        cause = f"the source is pinned to another Kubernetes cluster than {client.target}"
        cause += f", where the namespace {pin.namespace} {found}"
        raise Failure([Problem(cause, f"{_CHOOSE}. If it was rebuilt, change the pin.", pin.file, pin.line)])


def identify(client: Client, namespaces: Iterable[str]) -> ClusterIdentity:
    """By those of the namespaces that exist and may be read."""
    uids = {}
    for name in dict.fromkeys(namespaces):
        try:
            if uid := _uid_of(client, name):
                uids[name] = uid
        except _NotPermitted:
            continue
    return ClusterIdentity(client.target, uids, client.authority_digest)


def check_same_cluster(client: Client, planned: ClusterIdentity) -> None:
    """The first UID that both accounts may read decides. With none, the address and the authority must be the same."""
    made_for = f"the plan was made for {planned.target}"
    for name, planned_uid in planned.namespace_uids.items():
        try:
            uid = _uid_of(client, name)
        except _NotPermitted:
            continue
        if uid == planned_uid:
            return
        cause = f"{made_for}, and {client.target} is another Kubernetes cluster: its namespace {name} is not the same"
        raise Failure(cause, f"{_CHOOSE}, or make the plan again.")
    if (client.target.server, client.authority_digest) != (planned.target.server, planned.authority_digest):
        cause = f"{made_for}, and {client.target} may be another Kubernetes cluster: its address or authority differs"
        raise Failure(cause, f"{_CHOOSE}, or let both accounts get the state namespace, whose UID then decides.")


def _uid_of(client: Client, namespace: str) -> str | None:
    """None if there is no such namespace."""
    try:
        found = client.get(NAMESPACE, "", namespace)
    except ApiError as error:
        if error.status == 403:
            raise _NotPermitted from None
        raise
    return str(found["metadata"]["uid"]) if found else None
