"""Which page a path stands for."""

from typing import Protocol
from urllib.parse import parse_qsl

from msgspec import Struct

from raysync.health.fleet import Detail, Fleet, Ref
from raysync.report.html import pages
from raysync.report.html.environment import static_text
from raysync.report.html.search import Search
from raysync.spec.model import Key
from raysync.state.kinds import RAYCLUSTER, WORKLOAD_KINDS

_KINDS = {kind.lower(): str(kind) for kind in (RAYCLUSTER.name, *WORKLOAD_KINDS)}
_STATIC = {"/static/style.css": "text/css", "/static/live.js": "text/javascript", "/static/icon.svg": "image/svg+xml"}


class FleetSource(Protocol):
    """No method waits, or makes a request."""

    def version(self) -> int:
        """Grows whenever `fleet` or any `detail` would give something else."""

    def fleet(self) -> Fleet: ...

    def detail(self, ref: Ref) -> Detail | None:
        """None if there is no such member."""

    def note_viewed(self, ref: Ref) -> None:
        """Somebody has its page open, so Ray is to be asked about it."""


class Page(Struct, frozen=True):
    status: int
    content_type: str
    body: bytes


def ref_at(path: str) -> Ref | None:
    """The member whose page this is."""
    match path.split("/"):
        case ["", kind, namespace, name] if kind in _KINDS and namespace and name:
            return Ref(_KINDS[kind], Key(namespace, name))
    return None


def page_at(path: str, query: str, source: FleetSource, *, is_simulated: bool) -> Page:
    if path in _STATIC:
        return Page(200, f"{_STATIC[path]}; charset=utf-8", static_text(path.removeprefix("/static/")).encode())
    site = pages.Site(source.fleet(), "../" * (path.count("/") - 1) or "./", is_simulated)
    if path == "/":
        return _html(200, pages.fleet_page(site, Search.of(query)))
    if path == "/history":
        return _html(200, pages.history_page(site, Search.of(query)))
    ref = ref_at(path)
    if ref and (detail := source.detail(ref)):
        return _html(200, pages.workload_page(site, detail, every_pod=("pods", "all") in parse_qsl(query)))
    return _html(200 if ref and site.fleet.is_loading else 404, pages.missing_page(site, ref))


def _html(status: int, text: str) -> Page:
    return Page(status, "text/html; charset=utf-8", text.encode())
