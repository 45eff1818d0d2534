"""The questions that Ray's dashboard is asked, and the form of its answers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from raysync.document import Json

# The most that Ray's state API gives. It gives 100 unless asked.
ROWS = 10_000


class Query(NamedTuple):
    path: str
    parameters: tuple[tuple[str, str], ...] = ()
    # The share of a look's patience that it gets. Less than all where there is another way to learn the same.
    patience: float = 1.0


class NoAnswer(Exception):
    """Ray gave no answer that can be used, so anything may be running."""


class NotReached(NoAnswer):
    """The question did not arrive at the dashboard, or nothing came back."""


class TokenRefused(NoAnswer):
    """The dashboard wants a token, or another one."""


class NoWayToAsk(NoAnswer):
    """Asking again will not help until somebody changes the cluster."""


class NotPermitted(NoWayToAsk):
    """raysync lacks a permission. The message names it."""


class Answers:
    """The decoded replies to some queries. A failure is raised only when its reply is wanted."""

    def __init__(self, replies: Mapping[Query, Any]) -> None:
        self._replies = replies

    def __getitem__(self, query: Query) -> Any:
        reply = self._replies[query]
        if isinstance(reply, NoAnswer):
            raise reply
        return reply


class Reader(Protocol):
    def read(self, queries: Sequence[Query], seconds: float) -> Answers:
        """Asks them all at once."""


def refusal(status: int, message: str) -> NoAnswer:
    """What an HTTP error from the dashboard's port means."""
    if status in (401, 403):
        return TokenRefused(f"{status} {message}")
    if status in (502, 503, 504):
        return NotReached(f"{status} {message}")
    return NoAnswer(f"{status} {message}")


def listing(resource: str, key: str, predicate: str, value: str, *, detail: bool = False) -> Query:
    parameters = {"limit": str(ROWS), "filter_keys": key, "filter_predicates": predicate, "filter_values": value}
    if detail:
        parameters["detail"] = "1"
    return Query(f"/api/v0/{resource}", tuple(parameters.items()))


class Page(NamedTuple):
    """A list from Ray's state API."""

    rows: list[Json]
    # Why rows may be missing.
    gap: str | None = None

    def whole(self) -> list[Json]:
        if self.gap:
            raise NoAnswer(self.gap)
        return self.rows


def page_of(answers: Answers, query: Query) -> Page:
    reply, resource = answers[query], query.path.rpartition("/")[2].replace("_", " ")
    if not reply["result"]:
        raise NoAnswer(reply.get("msg") or f"it could not list {resource}")
    page = reply["data"]["result"]
    rows: list[Json] = page["result"]
    if trouble := page.get("partial_failure_warning") or page.get("warnings"):
        return Page(rows, f"its list of {resource} is incomplete: {trouble}")
    # Ray cuts these lists before it filters them, in some versions or in all, so few rows do not show a whole list.
    filtered_late = resource in ("tasks", "placement groups", "workers")
    if len(rows) >= ROWS or (filtered_late and page.get("num_after_truncation", 0) >= ROWS):
        return Page(rows, f"it lists only {ROWS} of its {resource}")
    return Page(rows)
