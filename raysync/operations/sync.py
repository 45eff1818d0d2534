"""Keeps the clusters as the source says: until stopped, or once. What happens goes to the log."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from raysync.apply.lock import HeldBySync, holding_lease
from raysync.apply.run import Run
from raysync.engine.listing import Lister
from raysync.engine.planner import Planner
from raysync.kube.events import Events
from raysync.kube.lease import Timing
from raysync.operations.inputs import InvalidRequest, SourceOptions
from raysync.operations.plan import PlanRequest
from raysync.plan.model import Plan, Result
from raysync.problems import Failure, errors_in
from raysync.source import Follower, read_source
from raysync.sync.daemon import Daemon, Settings
from raysync.sync.reporter import Reporter
from raysync.sync.server import serve
from raysync.sync.source_poller import NOTHING, confined

log = logging.getLogger(__name__)

_EVENT_SECONDS = 5.0

Stop = Callable[[], None]


@dataclass(frozen=True, slots=True)
class SyncRequest:
    subject: PlanRequest
    allowed_namespaces: tuple[str, ...]
    dry_run: bool
    lease_timing: Timing
    # For `sync_until_stopped`.
    interval: float
    stall_timeout: float
    listen: str
    any_port_if_taken: bool
    # For `sync_once`.
    or_report: bool
    timeout: float
    lock_timeout: float

    def __post_init__(self) -> None:
        timing = self.lease_timing
        if not timing.duration > timing.renew_deadline > 1.2 * timing.retry_period > 0:
            raise InvalidRequest("--lease-duration must exceed --renew-deadline, and that 1.2 times --retry-period.")
        if min(self.interval, self.stall_timeout) <= 0:
            raise InvalidRequest("--interval and --stall-timeout must be above zero.")
        self.subject.check()


@dataclass(frozen=True, slots=True)
class SyncResult:
    plan: Plan
    # None if drift was only reported.
    result: Result | None
    source_is_valid: bool

    @property
    def succeeded(self) -> bool:
        return self.source_is_valid and (self.result is None or self.result.succeeded)


def sync_until_stopped(request: SyncRequest, on_start: Callable[[Stop], None]) -> None:
    """`on_start` is handed the function that makes this one return. That is safe to call from a signal handler."""
    planner, source = _planner(request), request.subject.source
    location = source.location()
    settings = Settings(
        request.interval, request.lease_timing, request.stall_timeout, source.include_kinds, request.dry_run
    )
    daemon = Daemon(planner, Follower(location), settings)
    on_start(daemon.stop)
    log.info("serving /healthz, /readyz and /metrics on %s", _listen(daemon, request))
    log.info("following %s as %s", location.display, planner.options.owner)
    daemon.run()
    log.info("stopped")


def sync_once(request: SyncRequest, before_acting: Callable[[Plan], None]) -> SyncResult:
    planner = _planner(request)
    if request.dry_run:
        return _report_drift(planner, request.subject.source)
    try:
        return _converge(planner, request, before_acting)
    except HeldBySync as held:
        if not request.or_report:
            raise
        log.info("%s, so drift is only reported", held.problems[0].cause)
        return _report_drift(planner, request.subject.source)


def _planner(request: SyncRequest) -> Planner:
    client = request.subject.connection.connect()
    options = request.subject.options(client.namespace)
    namespaces = frozenset({options.namespace, *request.allowed_namespaces})
    return Planner(Lister(client, replace(options, continuous=True, namespaces=namespaces)))


def _listen(daemon: Daemon, request: SyncRequest) -> str:
    checks, registry = {"/healthz": daemon.stuck, "/readyz": daemon.not_ready}, daemon.reporter.metrics.registry
    try:
        return serve(request.listen, checks, registry)
    except Failure:
        if not request.any_port_if_taken:
            raise
        return serve("127.0.0.1:0", checks, registry)


def _converge(planner: Planner, request: SyncRequest, before_acting: Callable[[Plan], None]) -> SyncResult:
    with holding_lease(planner, "once", request.lock_timeout, log.info, request.lease_timing) as (lease, executor):
        reporter = Reporter(dry_run=False)
        reporter.events = Events(planner.client, lease.identity, lease.seconds_left)
        # Read under the Lease: a commit read before the wait could be older than what the last holder applied.
        is_valid = _load(planner, request.subject.source, reporter)
        plan = planner.plan_all()
        before_acting(plan)
        run = Run(
            planner,
            executor,
            plan,
            lambda each, done: reporter.round(each, done, {}, False),
            reporter.found,
            wait=False,
        )
        result = run.carry_out(request.timeout, lease.seconds_left, replan=False)
        reporter.events.flush(_EVENT_SECONDS)
    return SyncResult(plan, result, is_valid)


def _report_drift(planner: Planner, source: SourceOptions) -> SyncResult:
    is_valid = _load(planner, source, Reporter(dry_run=True))
    return SyncResult(planner.plan_all(), None, is_valid)


def _load(planner: Planner, source: SourceOptions, reporter: Reporter) -> bool:
    """Whether the source is valid. If it is not, what is recorded is still healed."""
    reading, failure = NOTHING, None
    try:
        reading = confined(read_source(source.location()), planner.options, source.include_kinds)
    except Failure as error:
        failure = error
    reporter.polled(reading, failure, 0.0)
    planner.load(reading.desired, reading.revision)
    return reading.desired is not None and not errors_in(reading.desired.problems)
