"""Serves the web view with the user's own credentials. It needs no source, and writes nothing."""

import logging
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from raysync.kube.client import Client
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.status.fleet.cache import FleetCache
from raysync.web.address import AllowedHosts, exposure_of, listen_on, url_of
from raysync.web.app import WebApp
from raysync.web.server import WebServer

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class UiRequest:
    connection: ConnectionOptions
    app: AppOptions
    all_namespaces: bool = False
    listen: str = "127.0.0.1:8270"
    allowed_hosts: tuple[str, ...] = ()
    is_simulated: bool = False


@dataclass(frozen=True, slots=True)
class Shown:
    """Which part of the fleet a view shows."""

    # Empty for all.
    namespaces: tuple[str, ...]
    state_namespace: str
    # None for all.
    app: str | None


@contextmanager
def serving_ui(request: UiRequest) -> Iterator[str]:
    """Serves in the background until the block is left, and gives the URL to open."""
    hosts, app = AllowedHosts(request.listen, request.allowed_hosts, "--allow-host"), request.app
    with listen_on(request.listen, "--listen") as listener, closing(request.connection.connect()) as client:
        if exposure := exposure_of(listener):
            log.warning(exposure)
        namespaces = () if request.all_namespaces else (app.working_namespace(client.namespace),)
        shown = Shown(namespaces, app.owner(client.namespace).state_namespace, app.name)
        with serving(client, shown, listener, hosts, is_simulated=request.is_simulated):
            yield url_of(listener)


@contextmanager
def serving(
    client: Client, shown: Shown, listener: socket.socket, hosts: AllowedHosts, *, is_simulated: bool = False
) -> Iterator[None]:
    with closing(FleetCache(client, shown.namespaces, shown.state_namespace, shown.app)) as cache:
        cache.start()
        with closing(WebServer(WebApp(cache, hosts, is_simulated=is_simulated), listener)):
            yield
