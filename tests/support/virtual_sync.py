"""The real controller under sync's policy, on a virtual clock and Kubernetes in memory."""

import copy
from functools import partial
from types import SimpleNamespace

from raysync.document import Revision
from raysync.engine.answer_cache import AnswerCache
from raysync.engine.controller import Controller
from raysync.engine.desired import DesiredState, Reading
from raysync.engine.handlers import HANDLERS
from raysync.engine.informers import Change
from raysync.state.kinds import COMPANION_KINDS, POD
from raysync.state.snapshot import cluster_of
from raysync.values import replace
from tests.support.simulator import OPTIONS, Simulator


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


class _Informers:
    """Shows the simulator's snapshot, and tells of each change to it."""

    def __init__(self, snapshot):
        self.down = set()  # The namespaces whose watches are.
        self._snapshot, self._listener = snapshot, lambda change: None
        snapshot.remove = partial(self._remove, snapshot.remove)
        snapshot.put = partial(self._put, snapshot.put)

    def __getattr__(self, name):
        return getattr(self._snapshot, name)

    def watch(self, listener):
        self._listener = listener

    def is_current(self, *namespaces):
        return self.down.isdisjoint(namespaces)

    def refresh(self, cluster):
        """The snapshot is never behind."""

    def workloads_of(self, owner):
        return set()

    def _put(self, put, kind, key, item):
        listener, self._listener = self._listener, lambda change: None
        put(kind, key, item)
        self._listener = listener
        listener(Change(kind, key, cluster_of(kind, key, item)))

    def _remove(self, remove, kind, key):
        item = self._snapshot.get(kind, key)
        remove(kind, key)
        if item:
            self._listener(Change(kind, key, cluster_of(kind, key, item), is_loss=kind == POD and item.alive))


class VirtualSync:
    """It is the controller's App, its policy and its writer. Each write takes `write_seconds`."""

    round_seconds = 2.0

    def __init__(self, driver="direct"):
        self.sim, self.clock = Simulator(driver), Clock()
        self.options = replace(OPTIONS, continuous=True)
        self.informers, self.answers = _Informers(self.sim.kubernetes.snapshot), AnswerCache()
        self.client = SimpleNamespace(concurrency=1)
        self.events, self.writes, self.asked_at = [], [], []
        self.write_seconds, self.before_write = 0.0, lambda step: None
        self._reading = Reading(None, Revision())
        self.controller = Controller(self, self, self._take, self.clock)
        self.controller.follow(lambda: self._reading, relist=False)

    def push(self, *manifests):
        self._reading = Reading(self.sim.commit(*manifests).desired, Revision())
        self.controller.check_source()
        return self

    def run(self, seconds, each_second=lambda: None):
        """Pods start and end once a second."""
        for _ in range(seconds):
            end = self.clock.now + 1
            while (due := self.controller.run_due()) is not None and due < end:
                self.clock.now = max(self.clock.now, due)
            self.clock.now = max(self.clock.now, end)
            self.sim.tick()
            each_second()

    # The App.

    def load(self, reading, discover=False):
        def records():
            return {each.key: each for each in self.informers.records()}

        def kind_of(companion):
            return COMPANION_KINDS[companion.kind]

        lister = SimpleNamespace(options=self.options, informers=self.informers, records=records, kind_of=kind_of)
        lister.workload_kinds, lister.unlisted = frozenset(), {}
        return DesiredState(items={key: item for each in HANDLERS for key, item in each.load(reading, lister).items()})

    def lookups(self, desired, ask_ray):
        def activity(*arguments):
            self.asked_at.append(self.clock.now)
            return self.sim.activity(*arguments)

        lookups = copy.copy(self.sim)
        lookups.activity = lambda *arguments: ask_ray("activity", partial(activity, *arguments))
        return lookups

    # The policy.

    def tends(self, key):
        return True

    def forbidden_lanes(self, key, plan):
        return ()

    def hear(self, event):
        if error := getattr(event, "error", None):
            raise error
        self.events.append(event)

    def _take(self, step):
        self.clock.now += self.write_seconds
        self.writes.append((self.clock.now, step))
        self.before_write(step)
        self.sim.take(step)
