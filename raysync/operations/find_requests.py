"""Finds by its requests what has no record of this app: one that waits to be adopted, or whose record was lost."""

from collections.abc import Callable

from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.operations.inputs import AppOptions
from raysync.problems import Failure
from raysync.state.kinds import REQUESTS, REQUESTS_LABEL
from raysync.state.labels import Owner
from raysync.state.requests import Requests, requests_from
from raysync.status.names import Named, resolve


def find_requests(
    client: Client, name: str, app: AppOptions, is_wanted: Callable[[Requests], object]
) -> tuple[Owner, Named, Requests] | None:
    selector = f"{REQUESTS_LABEL}={app.name}" if app.name else REQUESTS_LABEL
    try:
        listed = client.list_of(REQUESTS, app.owner(client.namespace).state_namespace, labelSelector=selector)
    except ApiError as error:
        if not error.denied:
            raise
        return None
    found = [
        (each.owner, Named(*each.subject), each)
        for each in map(requests_from, listed)
        if each.owner and each.subject and is_wanted(each)
    ]
    meant = resolve(name, [named for _, named, _ in found], app.working_namespace(client.namespace))
    matches = [(owner, named, requests) for owner, named, requests in found if named == meant]
    if len(matches) > 1:
        apps = " and ".join(sorted(owner.app for owner, _, _ in matches))
        raise Failure(f"the apps {apps} each have requests about {meant}", "Pass --app.")
    return matches[0] if matches else None
