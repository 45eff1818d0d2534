"""A simulated node's kubelet port, to which the API server passes pods/exec and pods/log."""

import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from urllib.parse import parse_qs, urlsplit

from raysync.kube.errors import ApiError, Unreachable
from raysync.sandbox.exec_stream import frames_of, handshake
from raysync.sandbox.ray import SimulatedRay

_LOG = "This pod is simulated, so it has no log.\n"
_POLL_SECONDS = 0.2


class NodePort(ThreadingHTTPServer):
    # The sandbox keeps the port bound.
    allow_reuse_port = True
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], certificate: Path, key: Path, ray: SimulatedRay) -> None:
        self.ray = ray
        super().__init__(address, _Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        # Each connection shakes hands on its own thread, so that a silent one holds up no other.
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="node-port", daemon=True).start()

    def server_bind(self) -> None:
        """HTTPServer's own would ask DNS for the address's name."""
        TCPServer.server_bind(self)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: NodePort
    timeout = 30

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        match url.path.strip("/").split("/"):
            case ["exec", namespace, pod, _container] if "Sec-WebSocket-Key" in self.headers:
                self._exec(namespace, pod, parse_qs(url.query).get("command", []))
            case ["containerLogs", *_]:
                self._answer(200, _LOG)
            case _:
                self._answer(501, "This node is simulated, and runs no container.")

    do_POST = do_GET

    def _exec(self, namespace: str, pod: str, command: list[str]) -> None:
        try:
            output = self.server.ray.run(namespace, pod, command)
        except ApiError as error:
            self._answer(error.status, error.message)
        except Unreachable:
            self._answer(503, "The simulated node cannot reach the API server.")
        except (ValueError, KeyError, TypeError):
            self._answer(400, "The simulated Ray does not understand that command.")
        else:
            self.wfile.write(handshake(self.headers["Sec-WebSocket-Key"]) + frames_of(output))

    def _answer(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """The terminal belongs to the demo."""
