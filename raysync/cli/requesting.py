"""The work of `approve`, `pause`, `resume` and `release`."""

import sys
from contextlib import suppress
from datetime import UTC, datetime

import click

from raysync.apply.lock import holding_lease
from raysync.cli import console, inputs
from raysync.document import Json, Revision
from raysync.engine.listing import Lister, want
from raysync.engine.lookups import ApiLookups
from raysync.engine.planner import Planner
from raysync.health.assess import owner_of
from raysync.kube.client import Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.plan.model import APPROVABLE, Reason
from raysync.plan.ownership import not_ours
from raysync.plan.release import release_steps
from raysync.plan.work import Work
from raysync.problems import Failure
from raysync.report.lines import Line, Tone
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.kinds import POD, SECRET, SERVICE
from raysync.state.pod import pod_from
from raysync.state.record import Record
from raysync.status.query import StatusQuery
from raysync.status.records import annotate, find_record, resolve


def run_approve(given: Json) -> None:
    client, record = _record(given)
    request = record.blocked
    if not request:
        raise Failure(f"{record.key} has no blocked change", "If you have just pushed one, wait for sync to see it.")
    if request.code not in APPROVABLE:
        raise Failure(f"{record.key} is blocked by something that no approval lifts: {request.summary}")
    lines = [Line(f"{record.key} waits for consent to {request.summary}.", Tone.HEADING)]
    lines += [Line(f"    {change}") for change in request.changes]
    if request.code == Reason.HEAD:
        lines.append(Line("    a new head ends running jobs", Tone.CHANGE))
    console.show([*lines, Line(f"    {_running(client, record)}", Tone.CHANGE)])
    if not given["yes"]:
        if not sys.stdin.isatty():
            raise Failure("there is no terminal on which to confirm", "Pass --yes.")
        if not click.confirm("Approve?", err=True):
            raise Failure("not confirmed, so nothing was approved")
    # The id is that of the change shown. If Git has moved since, the approval matches nothing.
    annotate(client, record, labels.APPROVED, request.id)
    when = "It takes effect when the cluster is resumed." if record.paused else "Sync or the next apply acts on it."
    console.show([Line(f"Approved, once. {when}")])


def run_withdraw(given: Json) -> None:
    client, record = _record(given)
    if not record.approved:
        raise Failure(f"{record.key} has no approval to withdraw", "If it has been acted on, revert the change in Git.")
    annotate(client, record, labels.APPROVED, None)
    console.show([Line(f"The approval for {record.key} is withdrawn. A change that has already begun goes on.")])


def run_pause(given: Json, paused: bool) -> None:
    client, record = _record(given)
    if paused != bool(record.paused):
        annotate(client, record, labels.PAUSED, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if paused else None)
    state = "is paused: sync neither changes nor heals it" if paused else "is resumed"
    console.show([Line(f"{record.key} {state if paused or record.paused else 'was not paused'}.")])
    if not paused and (request := record.approved_request):
        console.show([Line(f"Sync has approval to {request.summary}.", Tone.CHANGE)])


def run_release(given: Json) -> None:
    client, name = inputs.connect(given), given["name"]
    options = inputs.options(given, client.namespace)
    planner = Planner(Lister(client, options))
    with holding_lease(planner, "release", given["lock_timeout"], console.say) as (_, executor):
        planner.load(None, Revision())
        namespace = name.rpartition("/")[0] or options.namespace
        planner.store.ensure(want(kind, [namespace]) for kind in (POD, SERVICE, SECRET))
        key = resolve(name, planner.store.clusters_of(options.owner), options.namespace)
        if not key:
            other = planner.store.live(Key(namespace, name.rpartition("/")[2])).record
            cause = not_ours(name, other.owner).problem.cause if other else f"{options.owner} has no cluster {name}"
            raise Failure(cause, "Check the name, --app and --state-namespace.")
        if failures := executor.run(release_steps(planner.store.live(key), options.owner)).failures:
            raise Failure(f"{key} is only partly released: {next(iter(failures.values()))}", "Run the command again.")
    console.show([Line(f"{key} is released, and keeps running. Remove it from the source, if it is still there.")])


def _record(given: Json) -> tuple[Client, Record]:
    client = inputs.connect(given)
    options = inputs.options(given, client.namespace)
    name, app, state_namespace = given["name"], given["app"], options.owner.state_namespace
    try:
        return client, find_record(client, name, options.namespace, state_namespace, app)
    except Failure as failure:
        if not given["state_namespace"] and not isinstance(failure, Unreachable):
            # The cluster's labels say where its record is, so a name that `status` takes works here too.
            with suppress(Failure):
                query = StatusQuery(client, options.namespace, state_namespace, app, name)
                (key,) = query.find()
                if owner := owner_of(query.store.live(key)):
                    return client, find_record(client, str(key), "", owner.state_namespace, app)
        raise


def _running(client: Client, record: Record) -> str:
    try:
        listed = client.list_of(POD, record.key.namespace, labelSelector=f"{labels.RAY_CLUSTER}={record.key.name}")
    except ApiError as error:
        return f"what is running is not known: {error.message}"
    pods = list(map(pod_from, listed))
    work = Work(
        ApiLookups(client), record.cluster, next((pod for pod in pods if pod.is_head and pod.alive), None), pods
    )
    if running := work.summary():
        return f"at stake: {running}"
    return "nothing is running" if work.confirmed else f"what is running is not known: {work.activity.reason}"
