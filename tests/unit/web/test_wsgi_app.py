"""Which requests the web view answers, and with which headers."""

import gzip
import logging
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import pytest

from raysync.health.fleet import Ref
from raysync.spec.model import Key
from raysync.web import app as web_app
from raysync.web.address import AllowedHosts
from raysync.web.app import URL_BYTES, WebApp
from raysync.web.routes import Page
from tests.support.web import FakeFleetSource


class View:
    """The application over pages that the test chooses."""

    def __init__(self, monkeypatch):
        self.source, self.rendered = FakeFleetSource(), []
        self.page = Page(200, "text/html; charset=utf-8", b"<p>ready</p>" * 50)
        monkeypatch.setattr(web_app, "page_at", self._page_at)
        self.start()

    def start(self, listen="127.0.0.1:8270", names=()):
        self.app = WebApp(self.source, AllowedHosts(listen, names, "--allow-host"))

    def _page_at(self, path, query, source, *, is_simulated):
        self.rendered.append((path, query))
        if isinstance(self.page, Exception):
            raise self.page
        return self.page

    def ask(self, path="/", query="", method="GET", **headers):
        environ = {"PATH_INFO": path, "SCRIPT_NAME": "", "QUERY_STRING": query, "REQUEST_METHOD": method}
        setup_testing_defaults(environ)
        environ |= {f"HTTP_{name.upper()}": value for name, value in headers.items()}
        environ = {key: value for key, value in environ.items() if value is not None}
        started = []
        chunks = validator(self.app)(environ, lambda *answer: started.extend(answer))
        body = b"".join(chunks)
        chunks.close()
        return int(started[0][:3]), dict(started[1]), body


@pytest.fixture
def view(monkeypatch):
    return View(monkeypatch)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost", 200),
        ("LocalHost.:9000", 200),
        ("127.0.0.1:8270", 200),
        ("[::1]:8270", 200),
        ("[0:0:0:0:0:0:0:1]", 200),
        ("192.0.2.7:80", 200),
        ("Ray.Example.com:443", 200),
        ("[2001:db8::1]", 200),
        ("192.0.2.8", 403),
        ("example.com", 403),
        ("x.ray.example.com", 403),
        ("localhost.example.com", 403),
        ("127.0.0.1.example.com", 403),
        ("localhost, example.com", 400),
        ("example.com@localhost", 400),
        ("localhost:http", 400),
        ("<b>", 400),
        (":8270", 400),
        ("", 400),
        (None, 400),
    ],
)
def test_only_loopback_the_listening_address_and_allowed_names_are_answered(view, host, status):
    view.start("192.0.2.7:8270", ["ray.example.com:8443", "2001:DB8:0::1"])
    assert view.ask(host=host, x_forwarded_host="localhost")[0] == status
    assert bool(view.rendered) == (status == 200)


def test_a_refused_name_is_told_how_to_allow_it(view):
    assert b"--allow-host ray.example.com\n" in view.ask(host="ray.example.com:8270")[2]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "PATCH", "OPTIONS"])
def test_it_is_read_only(view, method):
    status, headers, _ = view.ask(method=method)
    assert (status, headers["Allow"], view.rendered) == (405, "GET, HEAD", [])


def test_head_has_the_headers_of_get_and_no_body(view):
    assert view.ask(method="HEAD") == (*view.ask()[:2], b"")


def test_every_answer_has_the_strict_policy(view):
    answers = [page := view.ask(), view.ask(if_none_match=page[1]["ETag"]), view.ask(host=""), view.ask(host="a")]
    answers += [view.ask(method="POST"), view.ask(query="q=" + "a" * URL_BYTES)]
    view.page = ValueError()
    answers.append(view.ask("/history"))

    assert [status for status, _, _ in answers] == [200, 304, 400, 403, 405, 414, 500]
    for _, headers, _ in answers:
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "private, no-cache")


def test_a_copy_stays_good_until_the_body_changes_even_across_a_restart(view):
    tag = view.ask()[1]["ETag"]
    view.source.current_version += 1
    assert view.ask(if_none_match=tag)[::2] == (304, b"")
    view.start()
    assert view.ask(if_none_match=f'"other", {tag.removeprefix("W/")}')[0] == 304

    view.page = Page(200, "text/html", b"failed")
    view.source.current_version += 1
    assert view.ask(if_none_match=tag)[::2] == (200, b"failed")


def test_a_missing_page_is_never_called_unmodified(view):
    view.page = Page(404, "text/html", b"gone")
    assert view.ask(if_none_match=view.ask()[1]["ETag"])[0] == 404


@pytest.mark.parametrize(
    ("offer", "is_gzipped"),
    [("gzip, br", True), ("br, GZIP; q=0.5", True), ("gzip;q=0", False), ("gzip; q=0.000", False), (None, False)],
)
def test_a_page_is_gzipped_for_whoever_takes_that(view, offer, is_gzipped):
    _, headers, body = view.ask(accept_encoding=offer)
    assert ("Content-Encoding" in headers, int(headers["Content-Length"])) == (is_gzipped, len(body))
    assert (gzip.decompress(body) if is_gzipped else body) == view.page.body


def test_a_page_is_rendered_once_for_each_query_and_version(view):
    for query in ("", "", "q=a", "q=a", ""):
        view.ask(query=query)
    view.source.current_version += 1
    view.ask()
    assert view.rendered == [("/", ""), ("/", "q=a"), ("/", "")]


def test_every_request_for_a_workload_tells_the_source_that_it_is_viewed(view):
    tag = view.ask("/raycluster/ml/training")[1]["ETag"]
    view.ask("/raycluster/ml/training", if_none_match=tag)
    view.ask("/raycluster/ml/training", host="example.com")
    view.ask("/")
    assert view.source.viewed == [Ref("RayCluster", Key("ml", "training"))] * 2


def test_bytes_in_an_address_are_read_as_utf_8(view):
    view.ask("/caf\xc3\xa9", "q=\xff")
    assert view.rendered == [("/café", "q=\ufffd")]


def test_a_failure_is_logged_once_and_kept_from_the_viewer(view, caplog):
    good, view.page = view.page, ValueError("the inner cause")
    answers = [view.ask() for _ in range(3)]
    assert {(status, b"inner" in body) for status, _, body in answers} == {(500, False)}
    assert [(each.levelno, each.exc_info[1]) for each in caplog.records] == [(logging.ERROR, view.page)]

    view.page = good
    assert view.ask()[0] == 200


@pytest.mark.parametrize(
    ("path", "content_type"), [("/", "text/html"), ("/history", "text/html"), ("/static/style.css", "text/css")]
)
def test_the_real_pages_are_served(view, monkeypatch, path, content_type):
    monkeypatch.undo()
    status, headers, body = view.ask(path)
    assert (status, headers["Content-Type"].partition(";")[0]) == (200, content_type)
    assert body
