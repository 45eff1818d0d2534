"""What the source says, as far as sync may act on it."""

import logging
import threading
import time
from collections.abc import Callable, Collection

from raysync.document import CommitRefused, Source
from raysync.engine.desired import NOTHING, UNREADABLE, Reading
from raysync.plan.authority import outside_namespaces, refusal_of
from raysync.plan.namespaces import with_namespace_warnings
from raysync.plan.options import Options
from raysync.problems import Failure, Problem
from raysync.reuse import Reusable
from raysync.source import Follower
from raysync.spec import load
from raysync.spec.loading import CheckedCluster
from raysync.spec.model import Desired
from raysync.values import replace

log = logging.getLogger(__name__)


def confined(
    source: Source,
    options: Options,
    include_kinds: Collection[str],
    manage: Collection[str] = (),
    known: Reusable[CheckedCluster] | None = None,
) -> Reading:
    """An object that sync may not write is an error like any other: it is left out, and nothing is pruned."""
    desired = load(source, options.namespace, include_kinds, manage, known)
    allowed = options.namespaces or ()
    named = [(each.key, "cluster", each.file) for each in desired.clusters]
    named += [(each.key, each.kind, each.file) for each in desired.workloads]
    problems = [outside_namespaces(f"{what} {key}", file) for key, what, file in named if key.namespace not in allowed]
    options = replace(options, allowed_kinds=options.allowed_kinds.union(include_kinds))
    refusals = [(each, refusal_of(each, options)) for each in desired.companions]
    problems += [refusal for _, refusal in refusals if refusal]
    inside = replace(
        desired,
        clusters=tuple(each for each in desired.clusters if each.key.namespace in allowed),
        workloads=tuple(each for each in desired.workloads if each.key.namespace in allowed),
        companions=tuple(each for each, refusal in refusals if not refusal),
        problems=(*desired.problems, *problems),
    )
    return Reading(with_namespace_warnings(inside, options), source.revision)


class SourcePoller:
    """Polls the source on a thread of its own, so that a slow Git server delays no healing."""

    def __init__(
        self,
        follower: Follower,
        interpret: Callable[[Source], Reading],
        interval: float,
        polled: Callable[[Reading | None, Failure | None, float], None],
    ) -> None:
        """`polled` is given a new reading, if there is one, any failure, and the seconds that the poll took."""
        self._follower, self._interpret, self._interval, self._polled = follower, interpret, interval, polled
        self._good = self._current = NOTHING
        self._unreadable = UNREADABLE
        self._confirmed_at = self._failed_at = float("-inf")
        self._poke = threading.Event()
        self._closed = False
        self.busy_since: float | None = None
        # Of the last poll that failed, however long ago.
        self.last_failure: tuple[Problem, ...] = ()

    def since(self, moment: float) -> Reading:
        """A standby's last look at Git may be older than the last leader's. Acting on it would undo a commit."""
        if self._confirmed_at >= moment:
            return self._current
        return self._unreadable if self._failed_at >= moment else NOTHING

    def poke(self) -> None:
        self._poke.set()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True, name="source").start()

    def close(self) -> None:
        """The thread ends at once, or after the poll that it is in."""
        self._closed = True
        self._poke.set()

    def _run(self) -> None:
        while not self._closed:
            self._poke.clear()
            self._poll()
            if not self._closed:
                self._poke.wait(self._interval)

    def _poll(self) -> None:
        self.busy_since = started = time.monotonic()
        fresh, failure = None, None
        try:
            if fresh := self._read():
                self._good = fresh
            self._current, self._confirmed_at = self._good, started
        except Failure as error:
            failure = error
            self._note_failure(error)
        self.busy_since = None
        self._polled(fresh, failure, time.monotonic() - started)

    def _note_failure(self, failure: Failure) -> None:
        """A reading is replaced only when there is news, since each new one is loaded again."""
        self.last_failure = failure.problems
        refused = failure.revision if isinstance(failure, CommitRefused) else None
        is_news = refused != self._unreadable.refused
        if is_news:
            self._unreadable = replace(UNREADABLE, refused=refused)
        self._failed_at = time.monotonic()
        if (desired := self._good.desired) and (is_news or self._current is self._good):
            in_doubt = replace(desired, problems=failure.problems)
            self._current = replace(self._good, desired=in_doubt, is_outage=True, refused=refused)

    def _read(self) -> Reading | None:
        """A commit that trips a fault in raysync would trip every replica and restart, so it counts as invalid."""
        source = None
        try:
            source = self._follower.poll()
            return self._with_ancestors(self._interpret(source)) if source else None
        except Failure:
            raise
        except Exception as error:
            log.exception("unexpected error")
            failure = Failure(f"cannot read the source: {error!r}")
            if not source:
                raise failure from None
            # The follower hands each commit over once, so the next poll would confirm the reading before it.
            return Reading(Desired(problems=failure.problems), source.revision)

    def _with_ancestors(self, reading: Reading) -> Reading:
        commit = reading.revision.commit
        ancestors = self._follower.ancestors(commit) if commit else ()
        if ancestors is None:
            log.warning("Git did not list the ancestors of %s, so `raysync wait` knows only that commit", commit[:7])
        return replace(reading, ancestors=ancestors or ())
