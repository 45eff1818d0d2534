"""One sync process: it keeps its lists and its source warm, and acts for as long as it holds the Lease."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from raysync.apply.lock import acquiring
from raysync.engine.pacing import backoff
from raysync.engine.planner import Planner
from raysync.kube.errors import LeaseLost
from raysync.kube.events import Events
from raysync.kube.lease import Lease, Timing
from raysync.problems import Failure, Problem
from raysync.source import Follower
from raysync.spec.model import Key
from raysync.state.kinds import Kind
from raysync.sync import memory
from raysync.sync.leader_term import LeaderTerm
from raysync.sync.reporter import Reporter
from raysync.sync.source_poller import NOTHING, Reading, SourcePoller, confined
from raysync.text import duration

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Settings:
    interval: float
    timing: Timing
    stall_timeout: float
    include_kinds: Collection[str]
    dry_run: bool


class Daemon:
    def __init__(self, planner: Planner, follower: Follower, settings: Settings) -> None:
        memory.share_one_heap()
        self._collector = memory.Collector()
        self._planner, self._settings = planner, settings
        self.reporter = Reporter(settings.dry_run)
        interpret = partial(confined, options=planner.options, include_kinds=settings.include_kinds)
        self._poller = SourcePoller(follower, interpret, settings.interval, self._polled)
        self._lease = Lease(
            planner.client, planner.options.owner, "sync", settings.timing, useful=lambda: not self.stuck()
        )
        self._term: LeaderTerm | None = None
        self._ended: list[LeaderTerm] = []
        self._loaded: Reading | None = None
        self._refresh_due = threading.Event()
        self._refreshing_since: float | None = None
        self._listed = False
        self._ticked_at: float | None = None
        self._dead_thread = ""
        self._stopping = False
        self.reporter.metrics.leader.set_function(lambda: self._lease.held)

    def run(self) -> None:
        """Until `stop`. Raises if the first lists fail: credentials that never worked are not retried."""
        threading.excepthook = self._thread_died
        self._planner.load(None, NOTHING.revision)
        self._planner.store.watch(self._changed)
        self._listed = True
        threading.Thread(target=self._poller.run, daemon=True, name="source").start()
        threading.Thread(target=self._refresh_for_ever, daemon=True, name="refresh").start()
        if self._settings.dry_run:
            self._serve(lambda: True)
            return
        self.reporter.events = Events(self._planner.client, self._lease.identity, self._lease.seconds_left)
        try:
            while self._campaign():
                log.info("holding the Lease %s as %s", self._lease.name, self._lease.identity)
                self._serve(lambda: self._lease.held)
                if not self._stopping:
                    self.reporter.metrics.errors.labels("lease").inc()
                    log.warning("lost the Lease, and stopped writing%s", f": {why}" if (why := self.stuck()) else "")
        finally:
            self._lease.release()

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._stopping = True

    def stuck(self) -> str:
        now, limit, term = time.monotonic(), self._settings.stall_timeout, self._term
        if self._dead_thread:
            return f"the {self._dead_thread} thread has ended"
        terms = [*self._ended, *([term] if term else [])]
        ages = {
            "a round for one cluster": max((each.queue.longest_running() for each in terms), default=0.0),
            "a look at the source": now - (self._poller.busy_since or now),
            "taking in the source": now - (self._refreshing_since or now),
            "restoring a watch": self._planner.store.seconds_behind(),
            "a request for the Lease": now - (self._ticked_at or now),
        }
        return next((f"{what} has taken {duration(age)}" for what, age in ages.items() if age > limit), "")

    def not_ready(self) -> str:
        if not self._listed:
            return "still listing"
        return "cut off from Kubernetes" if self._planner.store.seconds_behind() > 0 else ""

    def _thread_died(self, death: threading.ExceptHookArgs) -> None:
        """A watch that died would leave a leader that looks healthy and heals nothing."""
        self._dead_thread = death.thread.name if death.thread else "unnamed"
        log.error("the %s thread has ended", self._dead_thread, exc_info=death.exc_value)

    def _goes_on(self) -> bool:
        """Every wait of the main thread asks this, which shows that the thread is alive."""
        self._ticked_at = time.monotonic()
        return not self._stopping

    def _campaign(self) -> bool:
        announced = ""

        def standing_by(holder: str) -> None:
            nonlocal announced
            self.reporter.trouble("lease", ())
            if holder != announced:
                announced = holder
                log.info("standing by: %s holds the Lease", holder)

        def unfit() -> bool:
            return not self._goes_on() or bool(self.stuck())

        acquire = partial(self._lease.acquire, unfit, standing_by)
        while self._goes_on():
            try:
                if not unfit() and acquiring(self._planner, acquire, log.info):
                    self.reporter.trouble("lease", ())
                    return True
            except Failure as failure:
                self.reporter.trouble("lease", failure.problems)
            pause = time.monotonic() + min(1.0, self._settings.timing.retry_period)
            while self._goes_on() and time.monotonic() < pause:
                time.sleep(_TICK_SECONDS)
        return False

    def _serve(self, holding: Callable[[], bool]) -> None:
        guard = None if self._settings.dry_run else self._lease.seconds_left
        self._term = term = LeaderTerm(self._planner, self.reporter, guard, self._refresh_due.set)
        self._poller.poke()
        self._refresh_due.set()
        try:
            while self._goes_on() and holding():
                time.sleep(_TICK_SECONDS)
        finally:
            self._lease.abandon()
            self._ended = [each for each in self._ended if each.queue.longest_running() > _TICK_SECONDS] + [term]
            self._term = None
            term.end()
            self.reporter.keep_only(())

    def _polled(self, reading: Reading | None, failure: Failure | None, seconds: float) -> None:
        self.reporter.polled(reading, failure, seconds)
        self._collector.collect_if_due()
        term = self._term
        # With its watches down no round runs, so none fails either.
        if term and term.open and not self.not_ready():
            self.reporter.note_success()
        if self._reading(term) is not self._loaded:
            self._refresh_due.set()

    def _reading(self, term: LeaderTerm | None) -> Reading:
        return self._poller.since(term.began if term else 0.0)

    def _changed(self, kind: Kind, key: Key, cluster: Key | None) -> None:
        term = self._term
        if not term or not term.open:
            return
        if cluster and cluster in self._planner.desired_clusters:
            term.queue.add(cluster)
        elif cluster and self._planner.store.is_owned(cluster, self._planner.options.owner):
            self._refresh_due.set()
        if self._planner.is_companion(kind, key):
            self._refresh_due.set()

    def _refresh_for_ever(self) -> None:
        failures = 0
        while True:
            self._refresh_due.wait(backoff(failures, first=1.0) if failures else None)
            self._refresh_due.clear()
            self._refreshing_since = time.monotonic()
            try:
                problems = self._refresh(self._term)
            except LeaseLost:
                problems = []
            except Failure as failure:
                problems = list(failure.problems)
            self._refreshing_since = None
            self.reporter.trouble("kubernetes", problems)
            failures = failures + 1 if problems else 0
            # Two writers that disagree about a companion must not make a hot loop of it.
            time.sleep(_TICK_SECONDS)

    def _refresh(self, term: LeaderTerm | None) -> list[Problem]:
        """Lists, then companions, and only then the clusters' new specs."""
        planner, problems = self._planner, []
        if term and not term.open:
            # The watches may be behind the last holder's writes.
            planner.store.relist()
        reading, known, marks = self._reading(term), set(planner.desired_clusters), planner.companion_marks()
        changed = reading is not self._loaded
        try:
            if changed or not reading.desired:
                planner.lookups.forget()
                self._loaded = None
                planner.stage(reading.desired, reading.revision)
                self._loaded = reading
            problems = term.apply_companions() if term else []
        except LeaseLost:
            raise
        except Exception as error:
            # A restart would meet the same commit, so even after a fault of raysync's own the records are healed.
            if not isinstance(error, Failure):
                log.exception("unexpected error")
            problems = list(error.problems) if isinstance(error, Failure) else [Problem(repr(error))]
            changed, self._loaded = True, None
            planner.stage(None, NOTHING.revision)
        planner.survey()
        if term:
            everything = changed or not term.open or marks != planner.companion_marks()
            term.open = True
            for key, desired in planner.desired_clusters.items():
                if everything or key not in known or (not desired.cluster and known != planner.desired_clusters.keys()):
                    term.queue.add(key)
            for key in known - planner.desired_clusters.keys():
                term.forget(key)
            self.reporter.keep_only(planner.desired_clusters)
        return problems
