"""Leaves requests for the Lease holder, and reads them back. Neither needs the Lease."""

from datetime import UTC, datetime

from raysync.kube.client import MERGE_PATCH, Client
from raysync.kube.errors import ApiError
from raysync.problems import Failure
from raysync.state.kinds import REQUESTS
from raysync.state.labels import Owner
from raysync.state.requests import (
    NO_REQUESTS,
    Asked,
    Requests,
    SlotChanges,
    Subject,
    requests_from,
    requests_name,
    requests_secret,
    slot_data,
)
from raysync.status.names import Named

_ATTEMPTS = 5


def asked_now(by: str) -> Asked:
    return Asked(by, datetime.now(UTC).replace(microsecond=0))


def read_requests(client: Client, owner: Owner, named: Named) -> Requests:
    """By a list, which is all that a command has ever needed in order to read a record."""
    by_name = f"metadata.name={requests_name(owner, Subject(*named))}"
    found = client.list_of(REQUESTS, owner.state_namespace, fieldSelector=by_name)
    return requests_from(found[0]) if found else NO_REQUESTS


def leave_requests(client: Client, owner: Owner, named: Named, changes: SlotChanges) -> None:
    """In one write, so that a command that dies has asked for all of it or for nothing."""
    subject = Subject(*named)
    path = REQUESTS.path(owner.state_namespace, requests_name(owner, subject))
    for _ in range(_ATTEMPTS):
        try:
            left = client.json("PATCH", path, {"data": slot_data(changes)}, headers={"Content-Type": MERGE_PATCH})
        except ApiError as error:
            if error.status != 404:
                raise
            if not any(changes.values()) or _create(client, owner, subject, changes):
                return
        else:
            if not left.get("data"):
                _delete_if_unchanged(client, path, left["metadata"]["resourceVersion"])
            return
    raise Failure(f"the requests of {named} keep changing", "Run the command again.")


def _create(client: Client, owner: Owner, subject: Subject, changes: SlotChanges) -> bool:
    """False if another command was first."""
    try:
        client.request("POST", REQUESTS.path(owner.state_namespace), requests_secret(owner, subject, changes))
    except ApiError as error:
        if error.status != 409:
            raise
        return False
    return True


def _delete_if_unchanged(client: Client, path: str, version: str) -> None:
    """An empty Secret that stays does no harm, and goes with its workload."""
    try:
        client.request("DELETE", path, {"preconditions": {"resourceVersion": version}})
    except ApiError as error:
        if error.status not in (403, 404, 409):
            raise
