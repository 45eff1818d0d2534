"""Finds apps by their state and their Lease. It reads no Secret."""

from collections.abc import Collection
from datetime import UTC, datetime

from raysync.document import Json
from raysync.health.app import AppHealth, LeaseSighting, SyncPresence, presence_of_sync
from raysync.health.evidence import moment
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.kube.lease import holder_of, lease_name
from raysync.problems import Failure
from raysync.state.app_state import STATE_LABEL, AppState, from_config_map, state_name
from raysync.state.kinds import CONFIG_MAP, LEASE
from raysync.state.labels import Owner


def apps_with_state(client: Client, namespace: str) -> set[Owner]:
    """Also those with nothing else to show, as after a first commit that was rejected. Empty if that is not allowed."""
    try:
        found = [each["metadata"] for each in client.list_of(CONFIG_MAP, namespace, labelSelector=STATE_LABEL)]
    except ApiError as error:
        if not error.denied:
            raise
        return set()
    return {Owner(each["labels"][STATE_LABEL], each["namespace"]) for each in found}


def examine_apps(client: Client, owners: Collection[Owner]) -> tuple[AppHealth, ...]:
    """Leaves out those that have neither a state nor a sync."""
    apps = (examine_app(client, owner) for owner in sorted(owners) if owner.state_namespace)
    return tuple(filter(has_something_to_show, apps))


def has_something_to_show(app: AppHealth) -> bool:
    return bool(app.state or app.unreadable or app.sync is not SyncPresence.UNUSED)


def examine_app(client: Client, owner: Owner) -> AppHealth:
    """Raises if Kubernetes does not answer."""
    state = unreadable = None
    try:
        config_map = client.get(CONFIG_MAP, owner.state_namespace, state_name(owner.app))
    except ApiError as error:
        if not error.denied:
            raise
        config_map = None
        unreadable = f"there is no permission to read the ConfigMap {owner.state_namespace}/{state_name(owner.app)}"
    try:
        state = from_config_map(config_map) if config_map else None
    except Failure as failure:
        unreadable = str(failure)
    return app_health(owner, state, read_lease(client, owner), unreadable)


def app_health(owner: Owner, state: AppState | None, lease: LeaseSighting | None, unreadable: str | None) -> AppHealth:
    sync = presence_of_sync(lease, state, datetime.now(UTC))
    stopped_at = lease.renewed_at if lease and sync is SyncPresence.STOPPED else None
    return AppHealth(owner, state, sync, stopped_at, unreadable)


def read_lease(client: Client, owner: Owner) -> LeaseSighting | None:
    """None if it may not be read."""
    try:
        lease = client.get(LEASE, owner.state_namespace, lease_name(owner.app))
    except ApiError as error:
        if not error.denied:
            raise
        return None
    return sighting_of(lease)


def sighting_of(lease: Json | None) -> LeaseSighting:
    spec: Json = (lease or {}).get("spec") or {}
    return LeaseSighting(holder_of(lease), moment(spec.get("renewTime")), spec.get("leaseDurationSeconds") or 0)
