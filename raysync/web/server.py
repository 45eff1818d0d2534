"""Runs the application on waitress, with bounds on what viewers can take.

One thread reads and writes every connection, and a few others render, so a slow client holds no thread. Waitress alone
would let it hold its connection for as long as it sends or takes a byte now and then, and at the limit would leave
newcomers waiting with no answer.
"""

import logging
import socket
import threading
import time
from typing import Any
from wsgiref.types import WSGIApplication

from msgspec import Struct
from waitress import wasyncore
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.server import TcpWSGIServer
from waitress.task import ErrorTask, WSGITask

from raysync.web.app import HEADERS_OF_EVERY_ANSWER, Answer

_THREADS = 4
# An authenticating proxy passes on large cookies and tokens.
HEADER_BYTES = 32 << 10
_BODY_BYTES = 1 << 10
# Connections over the limit, which are open only to be told so.
_MOST_REFUSED = 64
_TICK_SECONDS = 0.25

_TOO_MANY = Answer.plain(
    503, "The web view has too many viewers. Try again in a moment, or run `raysync ui` yourself.", ("Retry-After", "2")
)


class Limits(Struct, frozen=True):
    connections: int = 128
    # For taking an answer and sending the whole of the next request.
    patience_seconds: float = 30.0
    # The same, when a newcomer needs the place. An open page asks twice a second.
    crowded_patience_seconds: float = 2.0


class WebServer:
    """Serves from when it is made until it is closed. It takes over the listening socket."""

    def __init__(self, app: WSGIApplication, listener: socket.socket, limits: Limits | None = None) -> None:
        # It warns of every request that has to wait for a thread.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._sockets: dict[int, Any] = {}
        self._server = _Server(app, listener, self._sockets, limits or Limits())
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        self._thread.join()
        self._server.task_dispatcher.shutdown()
        wasyncore.close_all(self._sockets)

    def _run(self) -> None:
        while not self._closing.is_set():
            wasyncore.loop(_TICK_SECONDS, use_poll=True, map=self._sockets, count=1)
            self._server.cut_off_overdue()


class _PageTask(WSGITask):
    def execute(self) -> None:
        # Answers to requests that were sent ahead would pile up in memory, and then block this thread.
        if len(self.channel.requests) > 1:
            super().set_close_on_finish()
        super().execute()

    def set_close_on_finish(self) -> None:
        """Waitress hangs up after any answer with no length, so an open page would connect twice a second."""
        connection = self.get_environment().get("HTTP_CONNECTION", "")
        wants_more = self.version == "1.1" and connection.lower() != "close"
        if self.has_body or not wants_more:
            super().set_close_on_finish()


class _BadRequestTask(ErrorTask):
    def execute(self) -> None:
        self.response_headers = list(HEADERS_OF_EVERY_ANSWER)
        super().execute()


class _TooManyTask(WSGITask):
    complete = True

    def execute(self) -> None:
        self.status, self.response_headers = _TOO_MANY.status_line, _TOO_MANY.all_headers
        self.set_close_on_finish()
        self.write(b"" if self.get_environment()["REQUEST_METHOD"] == "HEAD" else _TOO_MANY.body)


class _Connection(HTTPChannel):
    error_task_class = _BadRequestTask

    def __init__(self, server: "_Server", *arguments: Any, **named: Any) -> None:
        self.is_refused = not server.make_room()
        self.task_class = _TooManyTask if self.is_refused else _PageTask
        self._answered_at = time.monotonic()
        super().__init__(server, *arguments, **named)

    def service(self) -> None:
        self._answered_at = time.monotonic()
        super().service()

    def seconds_waited_for(self) -> float:
        """How long it has been the client's turn."""
        return 0.0 if self.requests else time.monotonic() - self._answered_at


class _Server(TcpWSGIServer):
    channel_class = _Connection

    def __init__(self, app: WSGIApplication, listener: socket.socket, sockets: dict[int, Any], limits: Limits) -> None:
        self._limits, self._sockets = limits, sockets
        settings: dict[str, Any] = {
            "sockets": [listener],
            "threads": _THREADS,
            "connection_limit": limits.connections + _MOST_REFUSED,
            "max_request_header_size": HEADER_BYTES,
            "max_request_body_size": _BODY_BYTES,
            # Above this it would write a page to a temporary file.
            "outbuf_overflow": 16 << 20,
            "log_socket_errors": False,
            "ident": "raysync",
        }
        where = (listener.family, listener.type, listener.proto, listener.getsockname())
        super().__init__(app, sockets, _sock=listener, adj=Adjustments(**settings), sockinfo=where, bind_socket=False)

    def make_room(self) -> bool:
        """Whether one more connection can be served, if need be in the place of an idle or slow one."""
        served = [each for each in self._connections() if not each.is_refused]
        if len(served) < self._limits.connections:
            return True
        slowest = max(served, key=_Connection.seconds_waited_for)
        if slowest.seconds_waited_for() < self._limits.crowded_patience_seconds:
            return False
        slowest.handle_close()
        return True

    def cut_off_overdue(self) -> None:
        limits = self._limits
        for each in self._connections():
            patience = limits.crowded_patience_seconds if each.is_refused else limits.patience_seconds
            if each.seconds_waited_for() > patience:
                each.handle_close()

    def _connections(self) -> list[_Connection]:
        return [each for each in list(self._sockets.values()) if isinstance(each, _Connection)]
