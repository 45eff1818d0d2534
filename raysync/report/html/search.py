"""The search and filters of a page, which live in its address."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from math import ceil
from typing import Generic, TypeVar
from urllib.parse import parse_qsl, urlencode

from raysync.report.html.summary import Shelf, Summary
from raysync.state.history import Entry
from raysync.values import replace

ROWS_A_PAGE = 100

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Search:
    q: str = ""
    state: str = ""
    kind: str = ""
    namespace: str = ""
    app: str = ""
    page: int = 1

    @classmethod
    def of(cls, query: str) -> "Search":
        """What it does not know is ignored, since a proxy may add to an address."""
        given = dict(parse_qsl(query))
        page = given.get("page", "")
        return cls(
            q=given.get("q", ""),
            state=given.get("state", "") if given.get("state") in list(Shelf) else "",
            kind=given.get("kind", ""),
            namespace=given.get("namespace", ""),
            app=given.get("app", ""),
            page=max(1, int(page)) if page.isdecimal() and len(page) < 7 else 1,
        )

    @property
    def narrows(self) -> bool:
        return replace(self, page=1) != Search()

    def link(self, **changes: str | int) -> str:
        """A relative address. It leads to the first page unless it names another."""
        values = {**asdict(self), "page": 1, **changes}
        return "?" + urlencode({name: value for name, value in values.items() if value not in ("", 1)})

    def finds(self, summary: Summary) -> bool:
        """Whatever its shelf is, so that each shelf can say how many it would show."""
        (kind, key), health = summary.member.ref, summary.member.health
        app = health.owner.app if health.owner else ""
        if self.kind not in ("", kind) or self.namespace not in ("", key.namespace) or self.app not in ("", app):
            return False
        commit = (health.revision.commit, health.revision.subject) if health.revision else ()
        return self._matches((str(key), kind, app, health.state, summary.change or "", summary.why, *commit))

    def finds_entry(self, app: str, entry: Entry) -> bool:
        commit = (entry.commit.id, entry.commit.subject, entry.commit.author) if entry.commit else ()
        texts = (entry.kind, entry.outcome, entry.summary, entry.by, *commit, *entry.workloads, *entry.details)
        return self.app in ("", app) and self._matches(texts)

    def _matches(self, texts: Iterable[str]) -> bool:
        words = self.q.casefold().split()
        text = " ".join(texts).casefold() if words else ""
        return all(word in text for word in words)


@dataclass(frozen=True, slots=True)
class Paged(Generic[T]):
    rows: Sequence[T]
    total: int
    number: int
    last: int

    @property
    def first_row(self) -> int:
        return (self.number - 1) * ROWS_A_PAGE + 1


def paged(rows: Sequence[T], number: int) -> Paged[T]:
    """A page beyond the end is the last one, since the rows may have become fewer."""
    last = max(1, ceil(len(rows) / ROWS_A_PAGE))
    number = min(number, last)
    return Paged(rows[(number - 1) * ROWS_A_PAGE : number * ROWS_A_PAGE], len(rows), number, last)
