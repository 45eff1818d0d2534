"""Serves the web view beside sync, from a child process with a client of its own. Both ends of that are here."""

import gc
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from raysync import json_codec
from raysync.operations.inputs import ConnectionOptions, UiOptions
from raysync.problems import Failure
from raysync.sync import logs
from raysync.web.address import AllowedHosts, exposure_of, listen_on, url_of
from raysync.web.child_process import ChildProcess, read_request

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ViewRequest:
    options: UiOptions
    connection: ConnectionOptions
    namespaces: tuple[str, ...]
    state_namespace: str
    app: str

    def hosts(self) -> AllowedHosts:
        return AllowedHosts(self.options.listen, self.options.allowed_hosts, "--ui-allow-host")


@dataclass(frozen=True, slots=True)
class _Handover:
    request: ViewRequest
    listener_descriptor: int


@contextmanager
def serving_beside_sync(request: ViewRequest) -> Iterator[None]:
    """Sync holds the port, so a taken one fails here, and nobody takes it while the child starts again."""
    request.hosts()  # A bad name fails here too.
    with listen_on(request.options.listen, "--ui-listen") as listener:
        log.info("serving the web view at %s", url_of(listener))
        if exposure := exposure_of(listener):
            log.warning(exposure)
        handover = json_codec.encode(_Handover(request, listener.fileno()))
        with closing(ChildProcess(__name__, handover, [listener.fileno()])):
            yield


def main() -> None:
    """The child."""
    handover = json_codec.convert(json_codec.decode(read_request()), _Handover)
    logs.configure(handover.request.options.log_format)
    # As the command line does, and for the same reason.
    gc.set_threshold(100_000, 20, 20)
    try:
        _serve_for_ever(handover.request, socket.socket(fileno=handover.listener_descriptor))
    except Failure as failure:
        log.error("the web view cannot start: %s", failure)
    except Exception:
        log.exception("the web view failed")
    sys.exit(1)


def _serve_for_ever(request: ViewRequest, listener: socket.socket) -> None:
    from raysync.operations.ui import Shown, serving

    shown = Shown(request.namespaces, request.state_namespace, request.app)
    with closing(request.connection.connect()) as client, serving(client, shown, listener, request.hosts()):
        threading.Event().wait()
