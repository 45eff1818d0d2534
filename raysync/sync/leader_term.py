"""The policies of `sync`: a leader tends everything for ever, and a standby only keeps its lists warm."""

import time
from collections.abc import Collection, Sequence

from raysync.backoff import Backoff
from raysync.engine.app import App
from raysync.engine.controller import Controller
from raysync.engine.desired import WorkKey
from raysync.engine.events import Event, Forgotten, RoundFinished, SourceLoaded
from raysync.history.of_term import TermHistory
from raysync.kube.client import Guard
from raysync.kube.errors import LeaseLost
from raysync.plan.model import ClusterPlan, ItemPlan, WorkloadPlan
from raysync.state.app_state import AppState
from raysync.status.collector import HealthCollector
from raysync.status.monitor import HealthMonitor
from raysync.sync.notify.notifier import Notifier
from raysync.sync.reporter import Reporter
from raysync.sync.source_poller import SourcePoller
from raysync.sync.state_metrics import StateMetrics
from raysync.sync.state_publisher import StateListener, StatePublisher

_EXAMINING = Backoff(first=5.0, longest=300.0, factor=1.5, jitter=0.0)


class LeaderTerm:
    """One unbroken spell of holding the Lease. What was planned in one term is never written in another."""

    round_seconds: float | None = 2.0

    def __init__(
        self,
        app: App,
        poller: SourcePoller,
        reporter: Reporter,
        lease: Guard | None,
        state_listeners: Sequence[StateListener] = (),
        notifier: Notifier | None = None,
    ) -> None:
        """With no `lease` it only reports, and keeps no state."""
        self._reporter, self._lease = reporter, lease
        # False until the lists are known to be no older than the term.
        self.loaded = False
        self._over = False
        self._writer = app.writer(self._guard)
        self._poller = poller
        self._notifier, self._metrics = notifier, StateMetrics(app.informers)
        reporter.metrics.registry.register(self._metrics)
        self.history = TermHistory(app, self._guard)
        listeners = [*state_listeners, self.history.state_changed, self._metrics.state_changed, self._notify]
        self.state = StatePublisher(app.client, app.options.owner, self._guard, listeners)
        collector = HealthCollector(app.client, app.informers)
        self._monitor = HealthMonitor(collector, _EXAMINING, reporter.found, self.state.examined)
        self.controller = Controller(app, self, self._writer.take if lease else None)
        began = time.monotonic()
        self.controller.follow(lambda: poller.since(began), relist=True)
        self.controller.start()

    def tends(self, key: WorkKey) -> bool:
        return True

    def forbidden_lanes(self, key: WorkKey, plan: ItemPlan) -> Collection[str]:
        return ()

    def hear(self, event: Event) -> None:
        if self._over:
            return
        self._reporter.hear(event)
        if self._lease:
            self.history.hear(event)
            self.state.tracker.source_failed(self._poller.last_failure)
            self._metrics.hear(event)
            self.state.hear(event)
        match event:
            case SourceLoaded(failure=None):
                self.loaded = True
            case RoundFinished(plan=ClusterPlan() | WorkloadPlan() as plan) if self._lease:
                self._monitor.note(event.key, plan)
            case Forgotten(key=key):
                self._monitor.forget(key)

    def close(self) -> None:
        """Returns when no write is in flight."""
        self._over = True
        self._reporter.metrics.registry.unregister(self._metrics)
        self.controller.close()
        self._monitor.close()
        self.state.close()
        self.history.store.close()
        self._writer.wait_until_quiet()
        self._reporter.forget_all()

    def _notify(self, before: AppState, after: AppState) -> None:
        if not self._notifier:
            return
        try:
            self._guard()
        except LeaseLost:
            # The change may not be stored, and then the next leader tells of it.
            return
        if (notified := self._notifier.tell(before, after)) != after.notified:
            self.state.remember_notified(notified)

    def _guard(self) -> float:
        if self._over or not self._lease:
            raise LeaseLost("this replica no longer holds the Lease")
        return self._lease()


class Standby:
    """Lists whatever the source concerns, so that a takeover is quick, and plans nothing."""

    round_seconds: float | None = None

    def __init__(self, app: App, poller: SourcePoller, reporter: Reporter) -> None:
        self._reporter = reporter
        self.controller = Controller(app, self, None)
        self.controller.follow(lambda: poller.since(0.0), relist=False)
        self.controller.start()

    def tends(self, key: WorkKey) -> bool:
        return False

    def forbidden_lanes(self, key: WorkKey, plan: ItemPlan) -> Collection[str]:
        return ()

    def hear(self, event: Event) -> None:
        self._reporter.hear(event)

    def close(self) -> None:
        self.controller.close()
