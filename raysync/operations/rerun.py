"""Asks for one more run of a RayJob, and starts it unless the Lease holder does."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from raysync.apply.lock import LeaseHeld
from raysync.drivers.rayjob.progress import failure_of
from raysync.drivers.rayjob.spec import wants_suspension
from raysync.drivers.rayjob.starting import reused_job_id
from raysync.engine.app import App
from raysync.engine.desired import DesiredState, Reading
from raysync.engine.listing import Lister
from raysync.history.requests import note_request
from raysync.kube.client import Client
from raysync.kube.user import who_am_i
from raysync.operations.annotate_record import annotate_record
from raysync.operations.apply import ApplyCallbacks
from raysync.operations.carrying_out import Waiting, load_recorded, run_under_lease
from raysync.operations.find_record import find_workload_record, named_by
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.operations.pause_check import refuse_if_paused
from raysync.operations.requesting import read_requests
from raysync.plan.model import Result, WorkloadResult
from raysync.plan.options import Options
from raysync.problems import Failure, Problem
from raysync.spec.model import Desired, Key, WorkloadKind
from raysync.spec.workload import workload_from
from raysync.state import labels
from raysync.state.history import EntryKind
from raysync.state.kinds import RAYJOB, SECRET
from raysync.state.rayjob import Phase, Rerun, Run, job_status, run_in
from raysync.state.workload_record import WorkloadRecord, workload_record_from, workload_record_name
from raysync.status.collector import HealthCollector
from raysync.status.job_log import JobLogs

_JOB = WorkloadKind.JOB
_POLL_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class RerunRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str
    interrupt: bool
    wait: bool
    timeout: float
    lock_timeout: float


@dataclass(frozen=True, slots=True)
class RerunResult:
    key: Key
    result: Result


def rerun(request: RerunRequest, callbacks: ApplyCallbacks) -> RerunResult:
    client = request.connection.connect()
    record = find_workload_record(client, _JOB, request.name, request.app)
    asked = _ask(client, record, request.interrupt)
    only_this = frozenset({(_JOB, record.key)})
    options = Options(record.owner, record.key.namespace, only=frozenset(), only_workloads=only_this)

    def has_started() -> bool:
        run = _run_for(asked, _read_again(client, record))
        return run is not None and run.phase in (Phase.RELEASED, Phase.ENDED)

    with closing(App(Lister(client, options, manage=[_JOB]))) as app:
        try:
            return RerunResult(record.key, _start_it(app, record, request, callbacks, has_started))
        except LeaseHeld as held:
            if not has_started():
                cause = f"the request is recorded, but {held.holder} holds the Lease and has not started the run yet"
                remedy = f"The request stands. See why it waits with: raysync status rayjob/{record.key}"
                raise Failure(cause, remedy) from None
        followed = _follow(app, record, asked, request.timeout) if request.wait else WorkloadResult(_JOB, record.key)
        return RerunResult(record.key, Result((), workloads=(followed,)))


def _ask(client: Client, record: WorkloadRecord, interrupt: bool) -> Rerun:
    """A request that is still open is repeated, so that trying again after a failure adds no run."""
    title, run = f"{_JOB} {record.key}", run_in(record.memory)
    standing = Rerun.read(record.rerun)
    answered = run is not None and standing is not None and run.rerun == standing.id
    is_open = standing is not None and (not answered or (run is not None and _is_unborn(record, run)))
    refuse_if_paused(client, record)
    if wants_suspension(workload_from(record.manifest)):
        raise Failure(f"{title} is suspended", "Remove spec.suspend from its manifest.")
    if reused := reused_job_id(record.manifest, run):
        raise Failure([reused])
    # The RayJob of an answered request is the new run itself, which must not be interrupted.
    running = None if is_open and answered else _unfinished_uid(client, record)
    if running and not interrupt:
        raise Failure(f"{title} has not ended", "Wait for it, or pass --interrupt to stop it and start afresh.")
    asked = Rerun(standing.id if standing and is_open else secrets.token_hex(8), running)
    user = who_am_i(client)
    annotate_record(client, record, labels.RERUN, asked.text, by=user)
    if asked != standing:
        summary = "asked for one more run, and to stop the present one" if running else "asked for one more run"
        note_request(client, record.owner, EntryKind.RERUN, named_by(record), summary, by=user)
    return asked


def _is_unborn(record: WorkloadRecord, run: Run) -> bool:
    return run.phase is Phase.HELD or run.id in record.not_created


def _unfinished_uid(client: Client, record: WorkloadRecord) -> str | None:
    live = client.get(RAYJOB, *record.key)
    if not live or "deletionTimestamp" in live["metadata"]:
        return None
    status = job_status(live)
    return live["metadata"]["uid"] if status.active or not (status.outcome or status.suspend) else None


def _start_it(
    app: App, record: WorkloadRecord, request: RerunRequest, callbacks: ApplyCallbacks, has_started: Callable[[], bool]
) -> Result:
    def load() -> DesiredState:
        # The last holder may have accepted another spec meanwhile.
        latest = _read_again(app.client, record)
        if read_requests(app.client, record.owner, named_by(record)).pin:
            # Given as the source, the pinned spec would pass for a revert in Git, which ends the pin.
            return load_recorded(app)
        return app.load(_as_source(latest))

    waiting = Waiting(request.wait, request.timeout, request.lock_timeout)
    return run_under_lease(app, "rerun", load, waiting, callbacks, has_started)


def _follow(app: App, record: WorkloadRecord, asked: Rerun, timeout: float) -> WorkloadResult:
    """Until the Lease holder has recorded the outcome. It writes nothing."""
    key, deadline = record.key, time.monotonic() + timeout
    app.load(_as_source(record))
    app.informers.watch(lambda _change: None)
    with closing(JobLogs(app.client, app.informers, HealthCollector(app.client, app.informers))) as logs:
        while True:
            logs.note(key)
            latest = app.informers.observe_workload(_JOB, key).record
            run = _run_for(asked, latest) if isinstance(latest, WorkloadRecord) else None
            if not run:
                return WorkloadResult(_JOB, key, problems=(Problem("it was pruned, or another run took its place"),))
            if run.outcome:
                failure = failure_of(run, record.key, record.owner)
                return WorkloadResult(_JOB, key, problems=(failure,) if failure else (), log=logs.end_of(key))
            if time.monotonic() > deadline:
                late = Problem("timed out: it has not ended", f"Follow it with: raysync status rayjob/{key}")
                return WorkloadResult(_JOB, key, problems=(late,))
            time.sleep(_POLL_SECONDS)


def _run_for(asked: Rerun, record: WorkloadRecord) -> Run | None:
    run = run_in(record.memory)
    return run if run and run.rerun == asked.id else None


def _as_source(record: WorkloadRecord) -> Reading:
    job = workload_from(record.manifest)
    return Reading(Desired(workloads=(job,), workload_kinds=frozenset({_JOB})), record.revision)


def _read_again(client: Client, record: WorkloadRecord) -> WorkloadRecord:
    secret = client.get(SECRET, record.owner.state_namespace, workload_record_name(_JOB, record.key))
    latest = workload_record_from(secret) if secret else None
    if not isinstance(latest, WorkloadRecord) or (latest.uid, latest.owner) != (record.uid, record.owner):
        raise Failure(f"the record of the {_JOB} {record.key} was removed or replaced meanwhile")
    return latest
