"""Which page a path stands for."""

from dataclasses import dataclass
from typing import Protocol

from raysync.health.fleet import Detail, Fleet, Ref


class FleetSource(Protocol):
    """No method waits, or makes a request."""

    def version(self) -> int:
        """Grows whenever `fleet` or any `detail` would give something else."""

    def fleet(self) -> Fleet: ...

    def detail(self, ref: Ref) -> Detail | None:
        """None if there is no such member."""

    def note_viewed(self, ref: Ref) -> None:
        """Somebody has its page open, so Ray is to be asked about it."""


@dataclass(frozen=True, slots=True)
class Page:
    status: int
    content_type: str
    body: bytes


def ref_at(path: str) -> Ref | None:
    """The member whose page this is."""
    return None


def page_at(path: str, query: str, source: FleetSource, *, is_simulated: bool) -> Page:
    return Page(200, "text/html; charset=utf-8", f"<p>{len(source.fleet().members)}</p>".encode())
