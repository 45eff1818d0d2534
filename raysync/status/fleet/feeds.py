"""Starts the lists and watches that a fleet needs, as it turns out to need them, and knows when they are behind."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from raysync.engine.informers import Informers, Listener, Outage, Want
from raysync.engine.listing import want
from raysync.health.app import LeaseSighting
from raysync.health.masked import masked
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.problems import Failure, Problem
from raysync.state import history
from raysync.state.app_state import STATE_LABEL
from raysync.state.kinds import (
    LEASE,
    NODE,
    POD,
    RAYCLUSTER,
    RAYJOB,
    RAYSERVICE,
    RECORD,
    REQUESTS,
    SERVICE,
    WORKLOAD_RECORD,
    Kind,
    api_root,
)
from raysync.state.labels import Owner
from raysync.status.apps import read_lease
from raysync.status.fleet.denials import denial_of
from raysync.status.fleet.scope import Scope
from raysync.status.query import EVERYWHERE

log = logging.getLogger(__name__)

APP_STATE = Kind("v1", "App state", "configmaps")
HISTORY = Kind("v1", "History", "configmaps")

_SELECTORS = {APP_STATE: STATE_LABEL, HISTORY: history.LABEL}
_OF_APPS = (LEASE, APP_STATE, HISTORY)
# Records come first, so that their secrets are known before any other text is masked.
_IN_STATE_NAMESPACE = (RECORD, WORKLOAD_RECORD, REQUESTS, *_OF_APPS)
_OF_KUBERAY = (RAYCLUSTER, RAYSERVICE, RAYJOB)
_POLL_SECONDS = 1.0
# A connection that has gone silent breaks no watch for over a minute, so one small request tests it this often.
_PROBE_SECONDS = 4.0
_LEASE_SECONDS = 2.0
_DENIAL_SECONDS = 30.0
# A watch that is back within this time is not worth a warning.
_GRACE_SECONDS = 1.0


class Trouble(NamedTuple):
    problem: Problem
    since: datetime


class Feeds:
    def __init__(self, client: Client, scope: Scope, listener: Listener, widened: Callable[[], None]) -> None:
        """`widened` is called when more can be seen than before."""
        self._client, self._scope, self._widened = client, scope, widened
        self.informers = Informers(client, _POLL_SECONDS)
        # Apart from the others, since each renewal of a Lease would have its namespace's objects copied.
        self.of_apps = Informers(client, _POLL_SECONDS)
        self.informers.watch(listener)
        self.of_apps.watch(lambda _change: None)
        # The Leases that may be read, but not listed.
        self.polled_leases: dict[Owner, LeaseSighting | None] = {}
        self._namespaces = frozenset(scope.namespaces or [EVERYWHERE])
        self._owners: frozenset[Owner] = frozenset()
        self._needs_nodes = False
        self._served: set[str] = set()
        self._done: object = None
        self._ready_namespaces: frozenset[str] = frozenset()
        # When each was refused.
        self._denied: dict[tuple[Kind, str], float] = {}
        self._failure: tuple[float, Failure] | None = None
        self._probe_at = self._leases_at = 0.0
        self._wake, self._closed = threading.Event(), threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True, name="fleet-lists").start()

    def close(self) -> None:
        self._closed.set()
        self._wake.set()
        self.informers.close()
        self.of_apps.close()

    def need(self, namespace: str | None, owner: Owner, *, nodes: bool = False) -> None:
        """For one thread only."""
        before = self._needs
        if self._scope.namespaces and namespace and namespace not in self._namespaces:
            self._namespaces |= {namespace}
        if owner.state_namespace and owner not in self._owners:
            self._owners |= {owner}
        self._needs_nodes |= nodes
        if self._needs != before:
            self._wake.set()

    @property
    def has_begun(self) -> bool:
        return self._done is not None

    @property
    def is_complete(self) -> bool:
        """Everything that is needed has been listed, or refused."""
        return self._done == self._needs

    def shows(self, namespace: str) -> bool:
        """If not, what runs there would seem to have no pods."""
        return bool({namespace, EVERYWHERE} & self._ready_namespaces) and self.informers.lists(POD, namespace)

    def is_denied(self, kind: Kind, namespace: str) -> bool:
        return (kind, namespace) in self._denied

    def denials(self) -> list[Problem]:
        revoked = [(each.kind, each.namespace) for each in self._outages() if _is_denial(each.error)]
        unlisted = [(kind, namespace) for kind, namespace in self._denied.copy() if kind != LEASE]
        unread = [(LEASE, owner.state_namespace) for owner, lease in self.polled_leases.items() if not lease]
        refused = {*unlisted, *unread, *revoked}
        return [
            denial_of(kind, namespace)
            for kind, namespace in sorted(refused)
            if not namespace or (kind, EVERYWHERE) not in refused
        ]

    def refusal(self) -> Problem | None:
        """Why there is nothing at all to show."""
        asked = self._scope.namespaces or (EVERYWHERE,)
        if not all(self.is_denied(POD, each) for each in asked):
            return None
        found = denial_of(POD, asked[0])
        return Problem(found.cause, found.remedy)

    def trouble(self) -> Trouble | None:
        """Why what is known may be out of date."""
        now = time.monotonic()
        failures = [
            (each.since, each.error)
            for each in self._outages()
            if now - each.since > _GRACE_SECONDS and not _is_expiry(each.error)
            if each.kind == POD or not _is_denial(each.error)
        ]
        if failure := self._failure:
            failures.append(failure)
        if not failures:
            return None
        since, error = min(failures, key=lambda each: each[0])
        problem = Problem(masked(error.problems[0].cause), masked(error.problems[0].remedy))
        return Trouble(problem, datetime.now(UTC) - timedelta(seconds=now - since))

    def _outages(self) -> list[Outage]:
        return [*self.informers.outages(), *self.of_apps.outages()]

    @property
    def _needs(self) -> tuple[frozenset[str], frozenset[Owner], bool]:
        return self._namespaces, self._owners, self._needs_nodes

    def _run(self) -> None:
        while not self._closed.is_set():
            self._wake.clear()
            started = time.monotonic()
            try:
                self._probe()
                self._list()
                self._failure = None
            except Exception as error:
                if not isinstance(error, Failure):
                    log.exception("unexpected error")
                failure = error if isinstance(error, Failure) else Failure("unexpected error", "See raysync's log.")
                self._failure = (self._failure[0] if self._failure else started, failure)
                self._probe_at = 0.0
            self._wake.wait(_POLL_SECONDS)

    def _probe(self) -> None:
        """It also tells when KubeRay's CRDs appear."""
        if time.monotonic() < self._probe_at:
            return
        try:
            reply = self._client.json("GET", api_root(RAYCLUSTER.api_version), timeout=_PROBE_SECONDS, attempts=1)
        except ApiError as error:
            if error.status != 404:
                raise
            reply = {}
        self._served = {each["kind"] for each in reply.get("resources", ())}
        self._probe_at = time.monotonic() + _PROBE_SECONDS

    def _list(self) -> None:
        needs = namespaces, owners, needs_nodes = self._needs
        homes = {self._scope.state_namespace, *(each.state_namespace for each in owners)}
        everywhere = [] if self._scope.namespaces else [EVERYWHERE]
        # Few may list Leases everywhere, and only those of known apps are of use.
        wanted = [(kind, each) for kind in _IN_STATE_NAMESPACE if kind != LEASE for each in everywhere]
        wanted += [(kind, each) for kind in _IN_STATE_NAMESPACE for each in sorted(homes)]
        kinds = (POD, SERVICE, *(kind for kind in _OF_KUBERAY if kind.name in self._served))
        wanted += [(kind, each) for kind in kinds for each in sorted(namespaces)]
        if needs_nodes:
            wanted.append((NODE, EVERYWHERE))
        added = [each for each in wanted if self._try(*each)]
        self._poll_leases(owners)
        if added or namespaces != self._ready_namespaces:
            self._ready_namespaces = namespaces
            self._widened()
        self._done = needs

    def _try(self, kind: Kind, namespace: str) -> bool:
        """Whether it has now been listed for the first time."""
        informers = self.of_apps if kind in _OF_APPS else self.informers
        if informers.lists(kind, namespace):
            self._denied.pop((kind, namespace), None)
            return False
        refused_at = self._denied.get((kind, namespace), float("-inf"))
        if self._closed.is_set() or time.monotonic() - refused_at < _DENIAL_SECONDS:
            return False
        selector = _SELECTORS.get(kind)
        try:
            informers.ensure([Want(kind, selector, frozenset([namespace])) if selector else want(kind, [namespace])])
        except ApiError as error:
            if error.denied:
                self._denied[kind, namespace] = time.monotonic()
            elif error.status != 404 or kind not in _OF_KUBERAY:
                raise
            return False
        self._denied.pop((kind, namespace), None)
        return True

    def _poll_leases(self, owners: frozenset[Owner]) -> None:
        unlisted = {each for each in owners if not self.of_apps.lists(LEASE, each.state_namespace)}
        if time.monotonic() >= self._leases_at or unlisted != self.polled_leases.keys():
            self.polled_leases = {each: read_lease(self._client, each) for each in unlisted}
            is_allowed = any(self.polled_leases.values())
            self._leases_at = time.monotonic() + (_LEASE_SECONDS if is_allowed else _DENIAL_SECONDS)


def _is_denial(error: Failure) -> bool:
    return isinstance(error, ApiError) and error.denied


def _is_expiry(error: Failure) -> bool:
    """Kubernetes has answered, and the list that follows may take a while."""
    return isinstance(error, ApiError) and error.status == 410
