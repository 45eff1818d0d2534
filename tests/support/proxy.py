"""A reverse proxy in front of the real API server, to see requests and to make them go wrong.

`proxy.intercept = lambda request: ...` is called before each request is forwarded, and returns one of:

    None           forward it
    Reply(...)     answer in the server's place
    Exec(...)      answer a pods/exec request as a command that has ended
    DropReply()    forward it, then close the connection without answering
    Drop()         close the connection without forwarding it
    Stall(...)     hold it for some seconds, or until `proxy.release()`, then forward it

`proxy.behind` has the same form, and is asked in place of forwarding. It stands for what the API server would pass the
request on to, so `intercept` can make its requests go wrong too.
"""

import http.client
import json
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from raysync.sandbox.exec_stream import Output, frames_of, handshake

_HOP_BY_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: object  # Decoded if it is JSON; None if there is none.
    status: int | None = None  # None until there is an answer.
    headers: dict = field(default_factory=dict, repr=False)
    command: list = field(default_factory=list, repr=False)  # What a pods/exec request runs.

    def __iter__(self):
        return iter((self.method, self.path, self.query, self.body, self.status))

    @property
    def is_about_history(self):
        name = self.body.get("metadata", {}).get("name", "") if isinstance(self.body, dict) else ""
        return self.resource == "configmaps" and (name or self.path).endswith(".history")

    @property
    def is_drain(self):
        """It is a GET, as every exec is, but it changes Ray."""
        return "raysync-drain" in self.command

    @property
    def is_app_state(self):
        """Like an Event, that ConfigMap only reports."""
        return "/configmaps/raysync." in self.path and self.path.endswith(".state")

    @property
    def resource(self):
        """The lower-case plural that the path names, such as "pods"."""
        parts = self.path.strip("/").split("/")
        parts = parts[2:] if parts[0] == "api" else parts[3:]
        return parts[2] if len(parts) > 2 and parts[0] == "namespaces" else "".join(parts[:1])


@dataclass
class Reply:
    status: int
    body: object = None  # JSON, text or bytes; by default a Status, as the API server would send.
    headers: dict | None = None


@dataclass
class Exec:
    stdout: str = ""
    stderr: str = ""
    code: int = 0
    frames: bytes | None = None  # Sent as they are, in place of all that.
    linger: float = 0  # Seconds before the connection closes.


@dataclass
class Stall:
    seconds: float | None = None


class DropReply:
    pass


class Drop:
    pass


class Proxy:
    def __init__(self, sandbox, namespace, kubeconfig):
        self.namespace = namespace
        self.kubeconfig = kubeconfig
        self.requests = []
        self.intercept = self.behind = None
        # Go's client sends no token over plain HTTP, so for the operator the proxy adds the kubeconfig's.
        self.adds_token = False
        self._upstream = urlsplit(sandbox.url).netloc
        self._tls = ssl.create_default_context(cafile=sandbox.ca_file)
        self._sockets = set()
        self._is_cut = False
        self._released = threading.Event()
        self._errors = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.token = sandbox.token
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def token(self):
        """The bearer token in the kubeconfig. Assign another to act as someone else."""
        return self._token

    @token.setter
    def token(self, token):
        self._token = token
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "proxy", "cluster": {"server": self.url}}],
            "users": [{"name": "proxy", "user": {"token": token}}],
            "contexts": [
                {"name": "proxy", "context": {"cluster": "proxy", "user": "proxy", "namespace": self.namespace}}
            ],
            "current-context": "proxy",
        }
        self.kubeconfig.write_text(json.dumps(config))

    def writes(self):
        """Requests that try to change something other than a Lease, an Event or the history."""
        return [
            request
            for request in self.requests
            if (request.method in ("POST", "PUT", "PATCH", "DELETE") or request.is_drain)
            and request.resource not in ("leases", "events", "selfsubjectreviews")
            and not request.is_about_history
            and not request.is_app_state
            and "dryRun" not in request.query
            and not (isinstance(request.body, dict) and request.body.get("dryRun"))
        ]

    def clear(self):
        self.requests.clear()

    def release(self):
        """Lets the requests that are stalled now go on."""
        released, self._released = self._released, threading.Event()
        released.set()

    def cut(self):
        """Closes every connection, and each new one until `restore`."""
        self._is_cut = True
        for each in list(self._sockets):
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)

    def restore(self):
        self._is_cut = False

    def close(self):
        self.cut()
        self.release()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.proxy = self.server.proxy
        self.upstream = None
        self.proxy._sockets.add(self.connection)
        try:
            if not self.proxy._is_cut:
                super().handle()
        except (OSError, http.client.HTTPException):
            pass  # Either side hung up, and closing tells the other.
        except Exception as error:
            self.proxy._errors.append(error)  # A faulty intercept must fail its test.
        finally:
            self.proxy._sockets.discard(self.connection)
            if self.upstream:
                self.proxy._sockets.discard(self.upstream.sock)
                self.upstream.close()

    def relay(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), _decode(raw), headers=dict(self.headers))
        request.command = [value for name, value in parse_qsl(url.query) if name == "command"]
        released, intercept = self.proxy._released, self.proxy.intercept
        self.proxy.requests.append(request)
        action = intercept(request) if intercept else None
        action = action() if isinstance(action, type) else action
        if isinstance(action, Stall):
            released.wait(action.seconds)
        if isinstance(action, Drop) or self.proxy._is_cut:
            self.close_connection = True
            return
        answer = action if isinstance(action, Reply | Exec) else self.proxy.behind and self.proxy.behind(request)
        answer = answer or self.forward(raw)
        request.status = 101 if isinstance(answer, Exec) else answer.status
        if isinstance(action, DropReply):
            self.close_connection = True
        elif isinstance(answer, Exec):
            self.upgrade(answer, released)
        elif isinstance(answer, Reply):
            self.answer(answer.status, {"Content-Type": "application/json", **(answer.headers or {})}, _encode(answer))
        elif request.query.get("watch") or request.query.get("follow"):
            self.stream(answer)
        else:
            self.answer(answer.status, answer.headers, answer.read())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def forward(self, raw):
        if self.upstream is None:
            self.upstream = http.client.HTTPSConnection(self.proxy._upstream, context=self.proxy._tls)
            self.upstream.connect()
            self.proxy._sockets.add(self.upstream.sock)
        upgrade = {"Connection": "Upgrade"} if "Upgrade" in self.headers else {}
        token = {"Authorization": f"Bearer {self.proxy.token}"} if self.proxy.adds_token else {}
        self.upstream.request(self.command, self.path, raw or None, token | _end_to_end(self.headers) | upgrade)
        return self.upstream.getresponse()

    def answer(self, status, headers, body):
        self.begin(status, {**_end_to_end(headers), "Content-Length": len(body)})
        self.wfile.write(body)

    def stream(self, response):
        self.begin(response.status, {**_end_to_end(response.headers), "Transfer-Encoding": "chunked"})
        while chunk := response.read1(65536):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        response.close()
        self.wfile.write(b"0\r\n\r\n")

    def upgrade(self, ran, released):
        """Headers and frames leave in one packet, as those of a quick command can."""
        frames = frames_of(Output(ran.stdout, ran.stderr, ran.code)) if ran.frames is None else ran.frames
        self.wfile.write(handshake(self.headers["Sec-WebSocket-Key"]) + frames)
        released.wait(ran.linger)
        self.close_connection = True

    def begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        """Requests are recorded, so they need not be printed."""


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _HOP_BY_HOP}


def _decode(raw):
    try:
        return json.loads(raw) if raw else None
    except ValueError:
        return raw


def _encode(reply):
    body = reply.body
    if body is None:
        phrase = http.client.responses.get(reply.status, "Failure")
        body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": reply.status}
        body |= {"reason": phrase.replace(" ", ""), "message": phrase}
    if isinstance(body, bytes):
        return body
    return (body if isinstance(body, str) else json.dumps(body)).encode()
