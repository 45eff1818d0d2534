"""One sync process: it stands by until it holds the Lease, leads while it does, and knows whether it is stuck."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import partial

from msgspec import Struct

from raysync.apply.lock import acquiring
from raysync.engine.app import App
from raysync.engine.controller import SOURCE, Controller
from raysync.engine.desired import NOTHING, Reading
from raysync.kube.events import Events
from raysync.kube.lease import Lease, Timing
from raysync.problems import Failure
from raysync.reuse import Reusable
from raysync.source import Follower
from raysync.spec.kinds import is_among
from raysync.spec.model import NAMESPACE_KIND, Desired
from raysync.sync import memory
from raysync.sync.leader_term import LeaderTerm, Standby
from raysync.sync.notify.notifier import Notifier
from raysync.sync.reporter import Reporter
from raysync.sync.source_poller import SourcePoller, confined
from raysync.sync.state_publisher import StateListener, StatePublisher
from raysync.text import duration

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1


class Settings(Struct, frozen=True):
    interval: float
    timing: Timing
    stall_timeout: float
    include_kinds: Collection[str]
    dry_run: bool
    manage: Collection[str] = ()


class Daemon:
    def __init__(self, app: App, follower: Follower, settings: Settings) -> None:
        memory.share_one_heap()
        self._garbage = memory.Collector()
        self._app, self._settings = app, settings
        self.reporter = Reporter(settings.dry_run)
        interpret = partial(
            confined,
            options=app.options,
            include_kinds=settings.include_kinds,
            manage=settings.manage,
            known=Reusable(),
        )
        self._poller = SourcePoller(follower, interpret, settings.interval, self._polled)
        self._lease = Lease(app.client, app.options.owner, "sync", settings.timing, useful=lambda: not self.stuck())
        app.client.slow_writes.prolong = self._lease.prolong
        # Each is told of every change to the app's state, in every term.
        self.state_listeners: list[StateListener] = []
        self.notifier: Notifier | None = None
        self._role: LeaderTerm | Standby | None = None
        # The present controller, and earlier ones with a round that has yet to end.
        self._controllers: list[Controller] = []
        self._listed = self._has_polled = False
        self._ticked_at: float | None = None
        self._dead_thread: str | None = None
        self._stopping = False
        self.reporter.metrics.leader.set_function(lambda: self._lease.held)

    def run(self) -> None:
        """Until `stop`. Raises if the first lists fail: credentials that never worked are not retried."""
        threading.excepthook = self._thread_died
        with ExitStack() as cleanup:
            for each in (self._app, self._poller, self._lease):
                cleanup.callback(each.close)
            self._app.load(NOTHING)
            self._listed = True
            self._poller.start()
            if self._settings.dry_run:
                self._lead(lambda: True)
                return
            self.reporter.events = events = Events(self._app.client, self._lease.identity, self._lease.seconds_left)
            cleanup.callback(events.close)
            cleanup.callback(self._lease.release)
            while self._stand_by():
                log.info("holding the Lease %s as %s", self._lease.name, self._lease.identity)
                self._lead(lambda: self._lease.held)
                if not self._stopping:
                    self.reporter.metrics.errors.labels("lease").inc()
                    log.warning("lost the Lease, and stopped writing%s", f": {why}" if (why := self.stuck()) else "")

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._stopping = True

    @property
    def state_publisher(self) -> StatePublisher | None:
        """None unless this replica leads."""
        role = self._role
        return role.state if isinstance(role, LeaderTerm) else None

    def look_if_leading(self) -> bool:
        """Has the source polled now. False on a standby, which does nothing."""
        is_leading = isinstance(self._role, LeaderTerm) and (self._lease.held or self._settings.dry_run)
        if is_leading:
            self._poller.poke()
        return is_leading

    def stuck(self) -> str | None:
        """What has taken longer than --stall-timeout, if anything."""
        if self._dead_thread:
            return f"the {self._dead_thread} thread has ended"
        now = time.monotonic()
        running = [each for controller in self._controllers for each in controller.running().items()]
        ages = {
            "a round for one cluster": max((age for key, age in running if key != SOURCE), default=0.0),
            "a look at the source": now - (self._poller.busy_since or now),
            "taking in the source": max((age for key, age in running if key == SOURCE), default=0.0),
            "restoring a watch": self._app.informers.seconds_behind(),
            "a request for the Lease": now - (self._ticked_at or now),
        }
        limit = self._settings.stall_timeout
        return next((f"{what} has taken {duration(age)}" for what, age in ages.items() if age > limit), None)

    def not_ready(self) -> str | None:
        if not self._listed:
            return "still listing"
        return "cut off from Kubernetes" if self._app.informers.seconds_behind() > 0 else None

    def _thread_died(self, death: threading.ExceptHookArgs) -> None:
        """A watch that died would leave a leader that looks healthy and heals nothing."""
        self._dead_thread = death.thread.name if death.thread else "unnamed"
        log.error("the %s thread has ended", self._dead_thread, exc_info=death.exc_value)

    def _goes_on(self) -> bool:
        """Every wait of the main thread asks this, which shows that the thread is alive."""
        self._ticked_at = time.monotonic()
        return not self._stopping

    def _become(self, role: LeaderTerm | Standby) -> "closing[LeaderTerm | Standby]":
        self._controllers = [*(each for each in self._controllers if each.running()), role.controller]
        self._role = role
        # The source may have been read since the controller asked for it.
        role.controller.check_source()
        return closing(role)

    def _stand_by(self) -> bool:
        """True once this process holds the Lease, and False if it is stopped first."""
        announced = None

        def standing_by(holder: str) -> None:
            nonlocal announced
            self.reporter.trouble("lease", ())
            if holder != announced:
                announced = holder
                log.info("standing by: %s holds the Lease", holder)

        def unfit() -> bool:
            return not self._goes_on() or bool(self.stuck())

        acquire = partial(self._lease.acquire, unfit, standing_by)
        with self._become(Standby(self._app, self._poller, self.reporter)):
            while self._goes_on():
                try:
                    if not unfit() and acquiring(self._app, acquire, log.info, self._source_for_namespace):
                        self.reporter.trouble("lease", ())
                        return True
                except Failure as failure:
                    self.reporter.trouble("lease", failure.problems)
                pause = time.monotonic() + min(1.0, self._settings.timing.retry_period)
                while self._goes_on() and time.monotonic() < pause:
                    time.sleep(_TICK_SECONDS)
        return False

    def _source_for_namespace(self) -> Desired | None:
        """Waits for the first poll, or --create-namespace would make a bare namespace where Git declares one."""
        if not is_among("v1", NAMESPACE_KIND, self._app.options.allowed_kinds):
            return None
        while not self._has_polled and self._goes_on():
            time.sleep(_TICK_SECONDS)
        return self._poller.since(0.0).desired

    def _lead(self, holding: Callable[[], bool]) -> None:
        guard = None if self._settings.dry_run else self._lease.seconds_left
        term = LeaderTerm(self._app, self._poller, self.reporter, guard, self.state_listeners, self.notifier)
        with self._become(term):
            self._poller.poke()
            try:
                while self._goes_on() and holding():
                    time.sleep(_TICK_SECONDS)
                if self._stopping:
                    term.history.store.flush(_TICK_SECONDS)
            finally:
                self._role = None
                self._lease.abandon()

    def _polled(self, reading: Reading | None, failure: Failure | None, seconds: float) -> None:
        self._has_polled = True
        self.reporter.polled(reading, failure, seconds)
        self._garbage.collect_if_due(is_busy=reading is not None)
        role = self._role
        # With its watches down no round runs, so none fails either.
        if isinstance(role, LeaderTerm) and role.loaded and not self.not_ready():
            self.reporter.note_success()
        if role:
            role.controller.check_source()
