"""Reads and writes the ConfigMap that holds an app's state."""

from raysync.kube.client import APPLY_PATCH, Client, Guard
from raysync.problems import Failure
from raysync.state.app_state import AppState, as_config_map, from_config_map, state_name
from raysync.state.kinds import CONFIG_MAP
from raysync.state.labels import FIELD_MANAGER, Owner


def state_to_build_on(client: Client, owner: Owner) -> AppState:
    """For the holder of the Lease. A state that it cannot make sense of is written anew, as no plan rests on it."""
    found = client.get(CONFIG_MAP, owner.state_namespace, state_name(owner.app), attempts=1, timeout=5.0)
    try:
        return from_config_map(found) if found else AppState()
    except Failure:
        return AppState()


def write_state(client: Client, owner: Owner, state: AppState, guard: Guard) -> None:
    client.request(
        "PATCH",
        CONFIG_MAP.path(owner.state_namespace, state_name(owner.app)),
        as_config_map(state, owner),
        query={"fieldManager": FIELD_MANAGER, "force": "true"},
        headers={"Content-Type": APPLY_PATCH},
        guard=guard,
        attempts=1,
    )
