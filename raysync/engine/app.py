"""One app's view of Kubernetes: what every plan of it shares, however many controllers come and go."""

import threading
from collections.abc import Iterable
from typing import Any

from raysync.document import Pin
from raysync.engine.answer_cache import AnswerCache
from raysync.engine.desired import ABSENT, DesiredState, Reading, WorkKey
from raysync.engine.handlers import HANDLERS
from raysync.engine.listing import Lister
from raysync.engine.lookups import ApiLookups, AskRay, at_once
from raysync.engine.ray_memory import RayMemory
from raysync.engine.writer import Writer
from raysync.kube.client import Guard
from raysync.kube.identity import check_pin
from raysync.masking import remember_secrets_in
from raysync.plan.lookups import Lookups
from raysync.spec.model import Desired
from raysync.state.kinds import INVENTORY


class App:
    def __init__(self, lister: Lister) -> None:
        self._lister = lister
        self.client, self.options, self.informers = lister.client, lister.options, lister.informers
        self.answers, self.ray_memory = AnswerCache(), RayMemory()
        self._loading = threading.Lock()
        self._pins_that_hold: set[Pin] = set()

    def check_pins(self, pins: Iterable[Pin]) -> None:
        """Raises unless this is the Kubernetes cluster that the source is meant for."""
        for pin in pins:
            if pin not in self._pins_that_hold:
                check_pin(self.client, pin)
                self._pins_that_hold.add(pin)

    def load(self, reading: Reading, *, discover: bool = False) -> DesiredState:
        """Raises if any list fails, so that nothing is planned, least of all pruned, on a partial view."""
        if reading.desired:
            _remember_secrets(reading.desired)
        with self._loading:
            if reading.desired:
                self.check_pins(reading.desired.pins)
            self._lister.list_for(reading.desired, discover=discover)
            items: dict[WorkKey, Any] = {}
            for handler in HANDLERS:
                items |= handler.load(reading, self._lister)
            if (reading.desired and reading.desired.companions) or self.informers.objects(INVENTORY):
                from raysync.engine.inventory import load_inventory

                items |= load_inventory(reading, self._lister)
            absent = items[ABSENT].objects if ABSENT in items else ()
            keys = frozenset(WorkKey(*each.entry.id) for each in absent)
            return DesiredState(reading.revision, items, frozenset(self._lister.served), keys, reading)

    def lookups(self, desired: DesiredState, ask_ray: AskRay = at_once) -> Lookups:
        return ApiLookups(self.client, desired.served, self.answers, self.ray_memory, ask_ray)

    def writer(self, guard: Guard) -> Writer:
        return Writer(self.client, self.informers, self.ray_memory, guard, self.options.create_namespace)

    def close(self) -> None:
        self.informers.close()
        self.client.close()


def _remember_secrets(desired: Desired) -> None:
    for cluster in desired.clusters:
        remember_secrets_in(("source", cluster.key), cluster.manifest)
    for workload in desired.workloads:
        remember_secrets_in(("source", workload.kind, workload.key), workload.manifest)
    for companion in desired.companions:
        remember_secrets_in(("source", companion.kind, companion.key), companion.body)
