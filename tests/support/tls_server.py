"""A stand-in API server behind TLS that tells each request who it seemed to be, and the certificates for it."""

import base64
import json
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from raysync.sandbox.exec_stream import frame

HOST_NAME = "kubernetes.invalid"


class Authority:
    """Like that of an older EKS cluster, it has no key identifiers, and gives its certificates none."""

    def __init__(self, name="authority"):
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), _named(name)
        self.pem = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, hosts=("localhost", HOST_NAME), addresses=("127.0.0.1",)):
        """A certificate and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [*map(x509.DNSName, hosts), *(x509.IPAddress(ip_address(each)) for each in addresses)]
        private = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return self._sign(_named(name), key, x509.SubjectAlternativeName(names)), private.decode()

    def server_context(self, directory, **names):
        (file := directory / "server.pem").write_text("".join(self.issue("server", **names)))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(file)
        tls.load_verify_locations(cadata=self.pem)
        tls.verify_mode = ssl.CERT_OPTIONAL
        return tls

    def _sign(self, subject, key, extension):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(self._name, subject, key.public_key(), x509.random_serial_number())
        builder = builder.not_valid_before(now - timedelta(hours=1)).not_valid_after(now + timedelta(days=1))
        signed = builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM).decode()


class EchoServer:
    """`seen` has every request. `refuses` picks those that get a 401, and `replies` has other answers by path."""

    def __init__(self, tls):
        self.seen, self.refuses, self.replies = [], lambda request: False, {}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.echo, self._server.tls = self, tls
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def finish_request(self, request, address):
        # A client that does not trust this server hangs up.
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
            super().finish_request(connection, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        echo = self.server.echo
        certificate = self.connection.getpeercert() if self.server.tls else None
        request = {
            "path": self.path.partition("?")[0],
            "authorization": self.headers.get("Authorization"),
            "certificate": certificate["subject"][0][0][1] if certificate else None,
            "as": sorted([key.lower(), value] for key, value in self.headers.items() if key.startswith("Impersonate")),
            "body": self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(),
        }
        echo.seen.append(request)
        if echo.refuses(request):
            self.answer(401, {"kind": "Status", "message": "Unauthorized"})
        elif request["path"] in echo.replies:
            self.answer(*echo.replies[request["path"]])
        elif self.headers.get("Upgrade"):
            said = frame(b"\x01" + json.dumps(request).encode()) + frame(b'\x03{"status": "Success"}')
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n" + said)
            self.close_connection = True
        elif "watch=1" in self.path:
            self.answer(200, {"type": "ADDED", "object": request})
        else:
            self.answer(200, request)

    do_POST = do_PUT = do_GET

    def answer(self, status, content):
        body = json.dumps(content).encode() + b"\n"
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Requests are recorded, so they need not be printed."""


def as_data(pem):
    return base64.b64encode(pem.encode()).decode()


def write_kubeconfig(path, cluster, user, name="test", **context):
    config = {
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "current-context": name,
    }
    path.write_text(json.dumps(config))
    return path


def _named(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
