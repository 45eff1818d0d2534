"""Serves /healthz, /readyz and /metrics."""

import socket
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from raysync.problems import Failure

# Gives what is wrong, if anything.
Check = Callable[[], str | None]


@dataclass(frozen=True, slots=True)
class Listening:
    address: str
    server: TCPServer

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()


def serve(address: str, checks: Mapping[str, Check], registry: CollectorRegistry) -> Listening:
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise Failure(f"--listen {address!r} is not an address", "Write HOST:PORT, or :PORT for every interface.")

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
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
