"""The work of `sync`."""

import logging
import signal
from dataclasses import replace

import click
from click.core import ParameterSource

from raysync.apply.lock import HeldBySync, holding_lease
from raysync.apply.run import Run
from raysync.cli import inputs
from raysync.cli.applying import conclude
from raysync.cli.planning import show_plan
from raysync.document import Json
from raysync.engine.listing import Lister
from raysync.engine.planner import Planner
from raysync.kube.events import Events
from raysync.kube.lease import Timing
from raysync.problems import Failure, errors_in
from raysync.source import Follower, read_source
from raysync.sync import logs
from raysync.sync.daemon import Daemon, Settings
from raysync.sync.reporter import Reporter
from raysync.sync.server import serve
from raysync.sync.source_poller import NOTHING, confined

log = logging.getLogger(__name__)

_EVENT_SECONDS = 5.0


def run_sync(given: Json) -> int:
    timing = _timing(given)
    inputs.options(given, "default")
    location = inputs.location(given)
    if inputs.reads_stdin(given) and not given["once"]:
        raise click.UsageError("Standard input cannot be followed. Pass --once, or give a directory or a Git URL.")
    typed = click.get_current_context().get_parameter_source("or_report") is ParameterSource.COMMANDLINE
    if typed and not given["once"]:
        raise click.UsageError("--or-report needs --once.")
    logs.configure(given["log_format"])
    client = inputs.connect(given)
    options = inputs.options(given, client.namespace)
    options = replace(options, continuous=True, namespaces=frozenset({options.namespace, *given["allow_namespace"]}))
    planner = Planner(Lister(client, options))
    if given["once"]:
        return _once(planner, given, timing)

    settings = Settings(given["interval"], timing, given["stall_timeout"], given["include_kind"], given["dry_run"])
    replica = Daemon(planner, Follower(location), settings)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: replica.stop())
    log.info("serving /healthz, /readyz and /metrics on %s", _listen(replica, given["listen"]))
    log.info("following %s as %s", location.display, options.owner)
    replica.run()
    log.info("stopped")
    return 0


def _timing(given: Json) -> Timing:
    timing = Timing(given["lease_duration"], given["renew_deadline"], given["retry_period"])
    if not timing.duration > timing.renew_deadline > 1.2 * timing.retry_period > 0:
        raise click.UsageError("--lease-duration must exceed --renew-deadline, and that 1.2 times --retry-period.")
    if min(given["interval"], given["stall_timeout"]) <= 0:
        raise click.UsageError("--interval and --stall-timeout must be above zero.")
    return timing


def _listen(replica: Daemon, address: str) -> str:
    checks, registry = {"/healthz": replica.stuck, "/readyz": replica.not_ready}, replica.reporter.metrics.registry
    try:
        return serve(address, checks, registry)
    except Failure:
        if click.get_current_context().get_parameter_source("listen") is not ParameterSource.DEFAULT:
            raise
        # Another replica on this machine has the default port.
        return serve("127.0.0.1:0", checks, registry)


def _once(planner: Planner, given: Json, timing: Timing) -> int:
    if given["dry_run"]:
        return _report(planner, given)
    try:
        with holding_lease(planner, "once", given["lock_timeout"], log.info, timing) as (lease, executor):
            reporter = Reporter(dry_run=False)
            reporter.events = Events(planner.client, lease.identity, lease.seconds_left)
            # Read under the Lease: a commit read before the wait could be older than what the last holder applied.
            valid = _load(planner, given, reporter)
            plan = planner.plan_all()
            if given["output"] != "json":
                show_plan(plan, given["output"])
            run = Run(
                planner,
                executor,
                plan,
                lambda each, done: reporter.round(each, done, {}, False),
                reporter.found,
                wait=False,
            )
            result = run.carry_out(given["timeout"], lease.seconds_left, replan=False)
            reporter.events.flush(_EVENT_SECONDS)
    except HeldBySync as held:
        if not given["or_report"]:
            raise
        log.info("%s, so drift is only reported", held.problems[0].cause)
        return _report(planner, given)
    conclude(plan, result, given["output"])
    return 0 if valid and result.succeeded else 1


def _report(planner: Planner, given: Json) -> int:
    valid = _load(planner, given, Reporter(dry_run=True))
    show_plan(planner.plan_all(), given["output"])
    return 0 if valid else 1


def _load(planner: Planner, given: Json, reporter: Reporter) -> bool:
    """Whether the source is valid. If it is not, what is recorded is still healed."""
    reading, failure = NOTHING, None
    try:
        reading = confined(read_source(inputs.location(given)), planner.options, given["include_kind"])
    except Failure as error:
        failure = error
    reporter.polled(reading, failure, 0.0)
    planner.load(reading.desired, reading.revision)
    return reading.desired is not None and not errors_in(reading.desired.problems)
