"""Companions go before workloads. This tracks which have yet to have their turn, and which could not be applied."""

import threading
from collections import Counter
from collections.abc import Collection, Mapping

from raysync.engine.desired import RECORDING, WorkKey
from raysync.engine.writer import may_pass
from raysync.problems import Failure
from raysync.spec.model import NAMESPACE_KIND, Key

# A failure that may pass is retried this often before workloads go ahead without the companion.
COMPANION_ATTEMPTS = 4


# An object enters the inventory before it is applied, and its namespace has to exist.
_FIRST = (RECORDING.kind, NAMESPACE_KIND)


def _rank(key: WorkKey) -> int:
    return _FIRST.index(key.kind) if key.kind in _FIRST else len(_FIRST)


class CompanionGate:
    def __init__(self) -> None:
        self._waiting: set[WorkKey] = set()
        self._first: list[WorkKey] = []
        self._turned_away: set[WorkKey] = set()
        self._applied: Mapping[tuple[str, Key], bool] = {}
        self._failures: Counter[WorkKey] = Counter()
        self._lock = threading.Lock()

    def expect(self, companions: Collection[WorkKey], changed: Collection[WorkKey]) -> None:
        """A companion that has changed counts as not applied until a round says otherwise."""
        with self._lock:
            self._waiting = self._waiting.intersection(companions).union(changed)
            self._first = [key for key in self._waiting if key.kind in _FIRST]
            self._failures = Counter({key: self._failures[key] for key in companions if key not in changed})
            self._applied = {
                (key.kind, key.place): key not in changed and self._applied[key.kind, key.place] for key in companions
            }

    def statuses(self) -> Mapping[tuple[str, Key], bool] | None:
        """Whether each companion is as the source says. None while any has yet to have its turn."""
        with self._lock:
            return None if self._waiting else self._applied

    def admits(self, key: WorkKey) -> bool:
        """Whether all that goes before this companion has had its turn. If not, `admitted` will name it."""
        with self._lock:
            if self._is_due(key):
                return True
            self._turned_away.add(key)
            return False

    def admitted(self) -> list[WorkKey]:
        """Those that were turned away, and whose turn has come since."""
        with self._lock:
            due = list(filter(self._is_due, self._turned_away))
            self._turned_away.difference_update(due)
            return due

    def _is_due(self, key: WorkKey) -> bool:
        return not any(_rank(each) < _rank(key) for each in self._first if each in self._waiting)

    def note(self, key: WorkKey, *, applied: bool, failures: Collection[Failure] = ()) -> bool:
        """Takes in a companion's round. True if workloads should now be planned again."""
        with self._lock:
            self._failures[key] = self._failures[key] + 1 if failures else 0
            if failures and all(map(may_pass, failures)) and self._failures[key] < COMPANION_ATTEMPTS:
                return False
            is_news = key in self._waiting or self._applied[key.kind, key.place] != applied
            if is_news:
                self._waiting.discard(key)
                self._applied = {**self._applied, (key.kind, key.place): applied}
            return is_news and not self._waiting
