"""The WSGI application: which requests are answered, and with which headers."""

import logging
import re
from collections import deque
from collections.abc import Iterable
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

from msgspec import Struct

from raysync.web.address import Address, AllowedHosts
from raysync.web.page_cache import PageCache, ReadyPage
from raysync.web.routes import FleetSource, page_at, ref_at

log = logging.getLogger(__name__)

URL_BYTES = 2048
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS_OF_EVERY_ANSWER = (
    ("Content-Security-Policy", CONTENT_SECURITY_POLICY),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
    ("Referrer-Policy", "no-referrer"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    # A proxy must not hand one viewer's page to somebody who has not logged in.
    ("Cache-Control", "private, no-cache"),
)


class Answer(Struct, frozen=True):
    status: int
    headers: tuple[tuple[str, str], ...]
    body: bytes = b""

    @classmethod
    def plain(cls, status: int, text: str, *headers: tuple[str, str]) -> "Answer":
        return cls(status, (("Content-Type", "text/plain; charset=utf-8"), *headers), f"{text}\n".encode())

    @property
    def status_line(self) -> str:
        return f"{self.status} {HTTPStatus(self.status).phrase}"

    @property
    def all_headers(self) -> list[tuple[str, str]]:
        length = [] if self.status == HTTPStatus.NOT_MODIFIED else [("Content-Length", str(len(self.body)))]
        return [*HEADERS_OF_EVERY_ANSWER, *self.headers, *length]


class WebApp:
    def __init__(self, source: FleetSource, hosts: AllowedHosts, *, is_simulated: bool = False) -> None:
        self._source, self._hosts, self._is_simulated = source, hosts, is_simulated
        self._pages = PageCache()
        self._logged_failures: deque[str] = deque(maxlen=32)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            answer = self._refusal(environ) or _answer_with(self._page(environ), environ)
        except Exception as error:
            # An open page asks twice a second.
            if repr(error) not in self._logged_failures:
                self._logged_failures.append(repr(error))
                log.exception("the web view cannot show %s", environ.get("PATH_INFO"))
            answer = Answer.plain(500, "raysync could not make this page. Its log says why.")
        start_response(answer.status_line, answer.all_headers)
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [answer.body]

    def _refusal(self, environ: WSGIEnvironment) -> Answer | None:
        address = Address.parse(environ.get("HTTP_HOST", ""))
        if address is None or not address.host:
            return Answer.plain(400, "The request needs one Host header, with a host name.")
        if address.host not in self._hosts:
            remedy = f"If that name is yours, start raysync with {self._hosts.option} {address.host}"
            return Answer.plain(403, f"raysync does not answer to the name {address.host}.\n{remedy}")
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return Answer.plain(405, "The web view is read-only.", ("Allow", "GET, HEAD"))
        if len(environ.get("PATH_INFO", "")) + len(environ.get("QUERY_STRING", "")) > URL_BYTES:
            return Answer.plain(414, f"The address is longer than {URL_BYTES} characters. Shorten the search.")
        return None

    def _page(self, environ: WSGIEnvironment) -> ReadyPage:
        path, query = _as_text(environ.get("PATH_INFO") or "/"), _as_text(environ.get("QUERY_STRING", ""))
        if ref := ref_at(path):
            self._source.note_viewed(ref)
        # The version is read first, so a change during the rendering leads to another.
        return self._pages.get(
            (path, query),
            self._source.version(),
            lambda: page_at(path, query, self._source, is_simulated=self._is_simulated),
        )


def _answer_with(ready: ReadyPage, environ: WSGIEnvironment) -> Answer:
    page = ready.page
    # Weak, since it stands for the plain and the gzipped body alike.
    headers = (("ETag", f'W/"{ready.digest}"'), ("Vary", "Accept-Encoding"))
    if page.status == HTTPStatus.OK and f'"{ready.digest}"' in environ.get("HTTP_IF_NONE_MATCH", ""):
        return Answer(HTTPStatus.NOT_MODIFIED, headers)
    content_type = ("Content-Type", page.content_type)
    if len(ready.gzipped) < len(page.body) and _accepts_gzip(environ.get("HTTP_ACCEPT_ENCODING", "")):
        return Answer(page.status, (*headers, content_type, ("Content-Encoding", "gzip")), ready.gzipped)
    return Answer(page.status, (*headers, content_type), page.body)


def _accepts_gzip(header: str) -> bool:
    offers = (offer.partition(";") for offer in header.lower().replace(" ", "").split(","))
    return any(name == "gzip" and not re.fullmatch(r"q=0\.?0*", weight) for name, _, weight in offers)


def _as_text(value: str) -> str:
    """WSGI hands bytes over as Latin-1."""
    return value.encode("latin-1").decode(errors="replace")
