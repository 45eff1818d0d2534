"""`raysync sync`: keeps the clusters as the source says."""

from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from raysync.cli import options
from raysync.cli.usage import Command, origin_of
from raysync.operations.inputs import AppOptions, ConnectionOptions, ScopeOptions, SourceOptions, UiOptions

if TYPE_CHECKING:
    from raysync.operations.sync import SyncRequest


@click.command(cls=Command)
@options.source()
@options.app
@options.scope
@options.option(
    "--allow-namespace", type=options.Name(), multiple=True, help="Also write here, besides the working namespace."
)
@options.option(
    "--allow-kind",
    type=options.SwitchableKind(),
    multiple=True,
    help="Let the source switch on this kind, if it is one that grants power, such as Namespace or Role.",
)
@options.option("--interval", type=options.Duration(), default="15s", help="How often to ask Git for the ref.")
@options.flag("--dry-run", help="Only report drift. Takes no Lease.")
@options.flag("--once", help="Converge and exit, as a scheduled job does.")
@options.flag("--or-report", help="With --once: if a running sync holds the Lease, only report drift.")
@options.timeout
@options.lock_timeout
@options.output("text", "json", "markdown")
@options.option("--listen", default="127.0.0.1:9465", metavar="HOST:PORT", help="For /healthz, /readyz and /metrics.")
@options.option(
    "--webhook-secret-file",
    metavar="FILE",
    help="Take push webhooks at /webhook, with the secret in this file. RAYSYNC_WEBHOOK_SECRET may hold it instead.",
)
@options.option(
    "--notify",
    metavar="URL",
    multiple=True,
    help="Tell this Apprise URL how each commit fares. It is a password, so prefer RAYSYNC_NOTIFY.",
)
@options.flag("--ui", help="Also serve the read-only web view, which has no login.")
@options.option("--ui-listen", default="127.0.0.1:8270", metavar="HOST:PORT", help="Where --ui serves.")
@options.option(
    "--ui-allow-host", multiple=True, metavar="NAME", help="Let --ui answer to this name, such as a proxy's."
)
@options.option("--log-format", type=click.Choice(["text", "json"]), default="text", help="The form of the log.")
@options.option("--lease-duration", type=options.Duration(), default="15s", help="How long standbys wait for a leader.")
@options.option("--renew-deadline", type=options.Duration(), default="10s", help="How long a renewal lets it write.")
@options.option("--retry-period", type=options.Duration(), default="2s", help="How often the Lease is renewed.")
@options.option("--stall-timeout", type=options.Duration(), default="5m", help="When the loop counts as stuck.")
@options.connection
def sync(
    source: SourceOptions,
    app: AppOptions,
    scope: ScopeOptions,
    allow_namespace: tuple[str, ...],
    allow_kind: tuple[str, ...],
    interval: float,
    dry_run: bool,
    once: bool,
    or_report: bool,
    timeout: float,
    lock_timeout: float,
    output: str,
    listen: str,
    webhook_secret_file: str | None,
    notify: tuple[str, ...],
    ui: bool,
    ui_listen: str,
    ui_allow_host: tuple[str, ...],
    log_format: str,
    lease_duration: float,
    renew_deadline: float,
    retry_period: float,
    stall_timeout: float,
    connection: ConnectionOptions,
) -> int:
    """Keep the clusters as the source says, continuously.

    Run several replicas: only the holder of the app's Lease acts. Replacing a head or ending running work needs
    `raysync approve`, or a policy in Git. --timeout, --lock-timeout and --output are for --once.
    """
    import logging

    from raysync.cli import signals
    from raysync.kube.lease import Timing
    from raysync.operations.plan import PlanRequest
    from raysync.operations.sync import SyncRequest, sync_until_stopped
    from raysync.sync import logs

    request = SyncRequest(
        PlanRequest(connection, source, app, scope),
        allowed_namespaces=allow_namespace,
        allowed_kinds=allow_kind,
        dry_run=dry_run,
        lease_timing=Timing(lease_duration, renew_deadline, retry_period),
        interval=interval,
        stall_timeout=stall_timeout,
        listen=listen,
        notify_urls=notify,
        webhook_secret_file=webhook_secret_file,
        ui=UiOptions(ui_listen, ui_allow_host, log_format) if ui else None,
        # Another replica on this machine may have the default port.
        any_port_if_taken=origin_of("listen") is ParameterSource.DEFAULT,
        or_report=or_report,
        timeout=timeout,
        lock_timeout=lock_timeout,
    )
    if source.reads_stdin and not once:
        raise click.UsageError("Standard input cannot be followed. Pass --once, or give a directory or a Git URL.")
    if origin_of("or_report") is ParameterSource.COMMANDLINE and not once:
        raise click.UsageError("--or-report needs --once.")
    if ui and once and origin_of("ui") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--ui needs a sync that keeps running. Drop --once, or run `raysync ui`.")
    if not ui and ParameterSource.COMMANDLINE in (origin_of("ui_listen"), origin_of("ui_allow_host")):
        raise click.UsageError("--ui-listen and --ui-allow-host need --ui.")
    logs.configure(log_format)
    if ui and once:
        logging.getLogger(__name__).warning("RAYSYNC_UI is not used with --once")
    if notify and (once or dry_run):
        if origin_of("notify") is ParameterSource.COMMANDLINE:
            raise click.UsageError("--notify needs a sync that keeps running and writes. Drop --once and --dry-run.")
        logging.getLogger(__name__).warning("RAYSYNC_NOTIFY is not used with --once or --dry-run")
    if once:
        return _once(request, output)
    sync_until_stopped(request, on_start=signals.stop_on_signal)
    return 0


def _once(request: "SyncRequest", output: str) -> int:
    from raysync.cli import signals
    from raysync.cli.plan_output import show_plan, show_plan_before_acting, show_result
    from raysync.operations.sync import sync_once

    if not request.dry_run:
        signals.interrupt_on_sigterm()
    synced = sync_once(request, lambda plan: show_plan_before_acting(plan, output))
    if synced.result is None:
        show_plan(synced.plan, output)
    else:
        show_result(synced.plan, synced.result, output)
    return 0 if synced.succeeded else 1
