"""Serves /healthz, /readyz, /metrics and /webhook."""

import socket
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from raysync.problems import Failure
from raysync.sync.slow_clients import BoundedHeaders, UnfinishedRequests
from raysync.sync.webhook import Webhook

# Gives what is wrong, if anything.
Check = Callable[[], str | None]


class Listening(Struct, frozen=True):
    address: str
    server: TCPServer

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()


def serve(
    address: str, checks: Mapping[str, Check], registry: CollectorRegistry, webhook: Webhook | None = None
) -> Listening:
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise Failure(f"--listen {address!r} is not an address", "Write HOST:PORT, or :PORT for every interface.")

    unfinished = UnfinishedRequests()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def parse_request(self) -> bool:
            stream = self.rfile
            self.rfile = BoundedHeaders(stream)
            try:
                return super().parse_request()
            finally:
                self.rfile = stream

        def do_POST(self) -> None:
            if webhook and self.path.partition("?")[0] == "/webhook":
                verdict = webhook.receive(self.headers, self.rfile)
                self._answer(verdict.status, f"{verdict.explanation}\n".encode())
            else:
                self._answer(404, b"not found\n")

        def do_GET(self) -> None:
            unfinished.discard(self.connection)
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(200, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path in checks:
                wrong = checks[path]()
                self._answer(503 if wrong else 200, f"{wrong or 'ok'}\n".encode())
            else:
                self._answer(404, b"not found\n")

        def _answer(self, status: int, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes come every few seconds."""

    class Server(ThreadingHTTPServer):
        address_family = (
            socket.AF_INET6 if ":" in host or (not host and socket.has_dualstack_ipv6()) else socket.AF_INET
        )

        # With the default of 5, a burst of connections would make a probe wait for its packets to be sent again.
        request_queue_size = socket.SOMAXCONN

        def process_request(self, request: Any, client_address: Any) -> None:
            unfinished.add(request)
            super().process_request(request, client_address)

        def shutdown_request(self, request: Any) -> None:
            unfinished.discard(request)
            super().shutdown_request(request)

        def service_actions(self) -> None:
            unfinished.cut_off_overdue()

        def server_bind(self) -> None:
            # HTTPServer's own would look up the host's name, which can take long.
            TCPServer.server_bind(self)

        def handle_error(self, request: object, client_address: object) -> None:
            """A client that hangs up early is not worth a traceback."""

    try:
        server = Server((host.strip("[]"), int(port)), Handler)
    except OSError as error:
        raise Failure(
            f"cannot listen on {address}: {error.strerror}", "Choose another address with --listen."
        ) from None
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True, name="probes").start()
    return Listening(f"{host}:{server.server_address[1]}", server)
