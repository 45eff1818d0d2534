"""Keeps rendered pages, so that more viewers of a page cause no more rendering."""

import gzip
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from msgspec import Struct

from raysync.web.routes import Page

MOST_PAGES = 256
MOST_BYTES = 16 << 20


class ReadyPage(Struct, frozen=True):
    page: Page
    gzipped: bytes
    # Of the body alone, so that a browser's copy stays good when the server starts again.
    digest: str

    @classmethod
    def of(cls, page: Page) -> "ReadyPage":
        return cls(page, gzip.compress(page.body, 3, mtime=0), hashlib.sha256(page.body).hexdigest()[:32])

    @property
    def size(self) -> int:
        return len(self.page.body) + len(self.gzipped)


@dataclass(slots=True)
class _Slot:
    rendering: threading.Lock = field(default_factory=threading.Lock)
    version: int = 0
    ready: ReadyPage | None = None


class PageCache:
    """Holds the newest version of each page. The one that nobody has asked for the longest goes first."""

    def __init__(self, most_pages: int = MOST_PAGES, most_bytes: int = MOST_BYTES) -> None:
        self._most_pages, self._most_bytes = most_pages, most_bytes
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, version: int, render: Callable[[], Page]) -> ReadyPage:
        """The page at `version` or a later one. Whoever asks while it is being rendered waits for that."""
        with self._lock:
            slot = self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
        with slot.rendering:
            if slot.ready is None or slot.version < version:
                try:
                    slot.ready, slot.version = ReadyPage.of(render()), version
                finally:
                    self._trim()
            return slot.ready

    def _trim(self) -> None:
        with self._lock:
            while len(self._slots) > self._most_pages or (len(self._slots) > 1 and self._size() > self._most_bytes):
                self._slots.popitem(last=False)

    def _size(self) -> int:
        return sum(slot.ready.size for slot in self._slots.values() if slot.ready)
