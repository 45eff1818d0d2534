"""Keeps the clusters as the source says: until stopped, or once. What happens goes to the log."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from raysync.apply.lock import HeldBySync, holding_lease
from raysync.apply.run import RunSettings, carry_out
from raysync.document import CommitRefused
from raysync.engine.app import App
from raysync.engine.desired import UNREADABLE, DesiredState, Reading
from raysync.engine.listing import Lister
from raysync.engine.preview import preview
from raysync.kube.events import Events
from raysync.kube.lease import Timing
from raysync.kube.push_signal import PushSignal
from raysync.masking.known import remember_secret
from raysync.operations.inputs import InvalidRequest, SourceOptions, UiOptions
from raysync.operations.plan import PlanRequest
from raysync.operations.sync_ui import ViewRequest, serving_beside_sync
from raysync.plan.model import Plan, Result
from raysync.problems import Failure, errors_in
from raysync.source import Follower, read_source
from raysync.spec.kinds import is_among
from raysync.spec.model import NAMESPACE_KIND, Desired
from raysync.sync.daemon import Daemon, Settings
from raysync.sync.notify.notifier import Notifier
from raysync.sync.notify.receivers import receivers_at
from raysync.sync.pushes import Pushes
from raysync.sync.reporter import Reporter
from raysync.sync.server import Listening, serve
from raysync.sync.source_poller import confined
from raysync.sync.webhook import Webhook, read_secret
from raysync.values import replace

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
    allowed_kinds: tuple[str, ...] = ()
    webhook_secret_file: str | None = None
    notify_urls: tuple[str, ...] = field(default=(), repr=False)
    ui: UiOptions | None = None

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
    webhook_secret = read_secret(request.webhook_secret_file)
    receivers = () if request.dry_run else receivers_at(request.notify_urls)
    app, source = _connect(request), request.subject.source
    location = source.location()
    settings = Settings(
        request.interval,
        request.lease_timing,
        request.stall_timeout,
        source.include_kinds,
        request.dry_run,
        source.manage,
    )
    daemon = Daemon(app, Follower(location, app.options.namespace), settings)
    on_start(daemon.stop)
    with ExitStack() as cleanup:
        if receivers:
            daemon.notifier = Notifier(receivers, app.options.owner, daemon.reporter.metrics.notifications)
            cleanup.callback(daemon.notifier.close)
            log.info("notifying %s", ", ".join(each.name for each in receivers))
        webhook = _start_webhook(app, daemon, webhook_secret, cleanup) if webhook_secret else None
        server = cleanup.enter_context(closing(_listen(daemon, request, webhook)))
        log.info("serving /healthz, /readyz and /metrics on %s", server.address)
        if webhook:
            log.info("taking push webhooks at /webhook")
        if request.ui:
            cleanup.enter_context(serving_beside_sync(_view_of(app, request, request.ui)))
        log.info("following %s as %s", location.display, app.options.owner)
        daemon.run()
    log.info("stopped")


def sync_once(request: SyncRequest, before_acting: Callable[[Plan], None]) -> SyncResult:
    with closing(_connect(request)) as app:
        if request.dry_run:
            return _report_drift(app, request.subject.source)
        try:
            return _converge(app, request, before_acting)
        except HeldBySync as held:
            if not request.or_report:
                raise
            log.info("%s, so drift is only reported", held.problems[0].cause)
            return _report_drift(app, request.subject.source)


def _connect(request: SyncRequest) -> App:
    client = request.subject.connection.connect()
    log.info("using %s", client.target)
    options = request.subject.options(client.namespace)
    namespaces = frozenset({options.namespace, *request.allowed_namespaces})
    kinds = frozenset({*request.allowed_kinds, *request.subject.source.include_kinds})
    options = replace(options, continuous=True, namespaces=namespaces, allowed_kinds=kinds)
    return App(Lister(client, options, request.subject.source.manage))


def _view_of(app: App, request: SyncRequest, ui: UiOptions) -> ViewRequest:
    owner, namespaces = app.options.owner, tuple(sorted({app.options.namespace, *request.allowed_namespaces}))
    # The kubeconfig's current context may have changed by the time that the view starts again.
    context = request.subject.connection.context or app.client.target.context or ""
    connection = replace(request.subject.connection, context=context)
    return ViewRequest(ui, connection, namespaces, owner.state_namespace, owner.app)


def _start_webhook(app: App, daemon: Daemon, secret: bytes, cleanup: ExitStack) -> Webhook:
    remember_secret(secret.decode(errors="replace"))
    pushes = cleanup.enter_context(closing(Pushes(PushSignal(app.client, app.options.owner), daemon.look_if_leading)))
    pushes.start()
    return Webhook(secret, pushes.arrived, daemon.reporter.metrics.registry)


def _listen(daemon: Daemon, request: SyncRequest, webhook: Webhook | None) -> Listening:
    checks, registry = {"/healthz": daemon.stuck, "/readyz": daemon.not_ready}, daemon.reporter.metrics.registry
    try:
        return serve(request.listen, checks, registry, webhook)
    except Failure:
        if not request.any_port_if_taken:
            raise
        return serve("127.0.0.1:0", checks, registry, webhook)


def _converge(app: App, request: SyncRequest, before_acting: Callable[[Plan], None]) -> SyncResult:
    def for_its_namespace() -> Desired | None:
        if not is_among("v1", NAMESPACE_KIND, app.options.allowed_kinds):
            return None
        return _read(app, request.subject.source).desired

    holding = holding_lease(app, "once", request.lock_timeout, log.info, request.lease_timing, source=for_its_namespace)
    with holding as (lease, writer):
        reporter = Reporter(dry_run=False)
        with closing(Events(app.client, lease.identity, lease.seconds_left)) as events:
            reporter.events = events
            # Read under the Lease: a commit read before the wait could be older than what the last holder applied.
            desired, is_valid = _load(app, request.subject.source, reporter)
            plan = preview(app, desired)
            before_acting(plan)
            settings = RunSettings(False, request.timeout, reporter.hear, reporter.found)
            result = carry_out(app, desired, plan, writer, lease.seconds_left, settings)
            events.flush(_EVENT_SECONDS)
    return SyncResult(plan, result, is_valid)


def _report_drift(app: App, source: SourceOptions) -> SyncResult:
    desired, is_valid = _load(app, source, Reporter(dry_run=True))
    return SyncResult(preview(app, desired), None, is_valid)


def _load(app: App, source: SourceOptions, reporter: Reporter) -> tuple[DesiredState, bool]:
    """Also says whether the source is valid. If it is not, what is recorded is still healed."""
    failure = None
    try:
        reading = _read(app, source)
    except Failure as error:
        refused = error.revision if isinstance(error, CommitRefused) else None
        reading, failure = replace(UNREADABLE, refused=refused), error
    reporter.polled(reading, failure, 0.0)
    return app.load(reading), reading.desired is not None and not errors_in(reading.desired.problems)


def _read(app: App, source: SourceOptions) -> Reading:
    found = read_source(source.location(), app.options.namespace)
    return confined(found, app.options, source.include_kinds, source.manage)
