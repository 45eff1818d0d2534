"""The bounds on viewers, over real connections to a server in this process."""

import socket
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from raysync.web import app as web_app
from raysync.web import server
from raysync.web.address import AllowedHosts, listen_on, url_of
from raysync.web.app import WebApp
from raysync.web.routes import Page
from raysync.web.server import HEADER_BYTES, Limits, WebServer
from tests.support.waiting import eventually
from tests.support.web import FakeFleetSource, ask, connect, get

REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
# More than the kernel takes for a client that does not read.
LARGE = b"x" * (8 << 20)


class Running:
    def __init__(self, cleanup, limits):
        self._cleanup, listener = cleanup, listen_on("127.0.0.1:0", "--listen")
        self.url, self.address = url_of(listener), listener.getsockname()
        app = WebApp(FakeFleetSource(), AllowedHosts("", (), "--allow-host"))
        self.server = cleanup.enter_context(closing(WebServer(app, listener, limits)))

    def viewer(self):
        return self._cleanup.enter_context(closing(connect(self.url)))

    def client_that_sent(self, data):
        client = self._cleanup.enter_context(socket.create_connection(self.address, timeout=10))
        client.sendall(data)
        return client


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(server, "_TICK_SECONDS", 0.01)
    monkeypatch.setattr(
        web_app, "page_at", lambda path, *_, **__: Page(200, "text/html", LARGE if path == "/large" else b"page")
    )
    with ExitStack() as cleanup:
        yield lambda **limits: Running(cleanup, Limits(**limits))


def everything_from(client):
    chunks = []
    with suppress(ConnectionResetError):
        while chunk := client.recv(1 << 20):
            chunks.append(chunk)
    return b"".join(chunks)


def test_a_page_that_polls_keeps_one_connection(serve):
    viewer = serve().viewer()
    tag, first = ask(viewer).headers["ETag"], viewer.sock
    assert [ask(viewer, headers={"If-None-Match": tag}).status for _ in range(3)] == [304] * 3
    assert viewer.sock is first
    assert ask(viewer, headers={"If-None-Match": tag, "Connection": "close"}).headers["Connection"] == "close"


def test_a_viewer_over_the_bound_is_told_so_and_the_others_stay(serve):
    running = serve(connections=2, crowded_patience_seconds=30)
    viewers = [running.viewer(), running.viewer()]
    assert [ask(each).status for each in viewers] == [200, 200]

    refused = get(running.url)
    assert (refused.status, refused.headers["Retry-After"]) == (503, "2")
    assert "too many viewers" in refused.text
    assert "default-src 'none'" in refused.headers["Content-Security-Policy"]
    assert [ask(each).status for each in viewers] == [200, 200]

    viewers[0].close()
    eventually(lambda: get(running.url).status == 200)


@pytest.mark.parametrize("sent", [b"", REQUEST[:-5], REQUEST, REQUEST.replace(b"/ ", b"/large ")], ids=len)
def test_an_idle_or_slow_client_gives_its_place_to_a_newcomer(serve, sent):
    running = serve(connections=1, patience_seconds=300, crowded_patience_seconds=0.2)
    slow = running.client_that_sent(sent)
    eventually(lambda: get(running.url).status == 200)
    assert len(everything_from(slow)) < len(LARGE)


def test_a_request_that_trickles_in_is_cut_off(serve):
    client = serve(patience_seconds=0.2).client_that_sent(REQUEST[:-2] + b"Slow: ")

    def is_cut_off():
        try:
            client.sendall(b"a")
        except OSError:
            return True

    eventually(is_cut_off, timeout=10)


def test_requests_that_are_sent_ahead_get_one_answer(serve):
    assert everything_from(serve().client_that_sent(REQUEST * 20)).count(b"200 OK") == 1


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"nonsense\r\n\r\n", b" 400 "),
        (REQUEST[:-2] + b"Cookie: " + b"a" * HEADER_BYTES, b" 431 "),
        (REQUEST[:-2] + b"Content-Length: 1000000\r\n\r\n", b" 413 "),
    ],
    ids=["malformed", "long headers", "long body"],
)
def test_what_never_reaches_the_application_is_refused_with_the_same_policy(serve, sent, status):
    answer = everything_from(serve().client_that_sent(sent))
    assert status in answer.partition(b"\r\n")[0]
    assert b"Content-Security-Policy: default-src 'none'" in answer


def test_closing_ends_the_threads_and_the_connections_and_frees_the_port(serve):
    before, running = set(threading.enumerate()), serve()
    assert ask(viewer := running.viewer()).status == 200
    running.server.close()
    assert everything_from(viewer.sock) == b""
    eventually(lambda: set(threading.enumerate()) <= before)
    listen_on(f"127.0.0.1:{running.address[1]}", "--listen").close()
