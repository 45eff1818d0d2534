"""Tells the health of each cluster, RayService and RayJob: once, or again whenever it changes. It needs no source."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

from raysync.health.model import Cause, Health, State, Status, WorkloadHealth
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.problems import Failure
from raysync.status.query import EVERYWHERE, StatusQuery
from raysync.values import replace

# Logs and Ray's nodes change with no event to tell of it.
_REFRESH_SECONDS = 10.0
_CALM_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class StatusRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str | None = None
    all_namespaces: bool = False
    timeline: bool = False


def status(request: StatusRequest) -> Status:
    with closing(_query(request)) as query:
        return query.status(request.timeline)


def watch_status(request: StatusRequest, on_failure: Callable[[Failure], None]) -> Iterator[Status]:
    """The status now and after each change, without end. Only a failure of the first look is raised, by this call."""
    query = _query(request)
    return _closing_after(query, _changes(query, query.status(request.timeline), request.timeline, on_failure))


def all_ready(status: Status) -> bool:
    """With nothing at all, the namespace is more likely wrong than everything fine."""
    passed = [each.state is State.READY for each in status.clusters]
    passed += [each.state.is_good for each in status.workloads]
    return bool(passed) and all(passed)


def passes_check(status: Status, *, strict: bool) -> bool:
    return all_ready(status) and (not strict or all(app.is_sound for app in status.apps))


def _query(request: StatusRequest) -> StatusQuery:
    client, app = request.connection.connect(), request.app
    namespace = EVERYWHERE if request.all_namespaces else app.working_namespace(client.namespace)
    return StatusQuery(client, namespace, app.owner(client.namespace).state_namespace, app.name, request.name)


def _closing_after(query: StatusQuery, statuses: Iterator[Status]) -> Iterator[Status]:
    with closing(query):
        yield from statuses


def _changes(
    query: StatusQuery, first: Status, timeline: bool, on_failure: Callable[[Failure], None]
) -> Iterator[Status]:
    changed = threading.Event()
    query.informers.watch(lambda *_: changed.set())
    yield first
    last_told: object = _gist(first)
    while True:
        time.sleep(_CALM_SECONDS)
        changed.wait(_REFRESH_SECONDS)
        changed.clear()
        try:
            current = query.status(timeline)
        except Failure as failure:
            on_failure(failure)
            # Or the error would stay the last word until something changes.
            last_told = None
            continue
        if _gist(current) != last_told:
            last_told = _gist(current)
            yield current


def _gist(status: Status) -> object:
    """A status without what differs at every look: the time, the evidence, the work and the age of each Lease."""
    clusters, workloads = map(_cluster_gist, status.clusters), map(_workload_gist, status.workloads)
    return [*clusters, *workloads], [each.identity for each in status.leases], status.apps


def _cluster_gist(health: Health) -> Health:
    leaving = tuple(replace(worker, work=()) for worker in health.leaving)
    return replace(health, causes=_without_evidence(health.causes), leaving=leaving)


def _workload_gist(health: WorkloadHealth) -> WorkloadHealth:
    clusters = tuple(replace(each, health=each.health and _cluster_gist(each.health)) for each in health.clusters)
    return replace(health, causes=_without_evidence(health.causes), clusters=clusters)


def _without_evidence(causes: tuple[Cause, ...]) -> tuple[Cause, ...]:
    return tuple(replace(cause, evidence=()) for cause in causes)
