"""Forgets a cluster, RayService or RayJob and leaves it running, under the app's Lease."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from raysync.apply.lock import holding_lease
from raysync.engine.app import App
from raysync.engine.desired import NOTHING
from raysync.engine.executor import Executor
from raysync.engine.listing import Lister, want
from raysync.kube.errors import ApiError
from raysync.operations.find_record import live_workloads
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.plan.consent import not_ours
from raysync.plan.options import Options
from raysync.plan.protection import budget_left_behind
from raysync.plan.release import release_steps, workload_release_steps
from raysync.plan.steps import Step
from raysync.problems import Failure
from raysync.spec.model import Key, WorkloadKind
from raysync.state.kinds import DISRUPTION_BUDGET, POD, RAYCLUSTER, SECRET, SERVICE, WORKLOAD_KINDS, WORKLOAD_RECORD
from raysync.state.rayjob import HELD, job_status
from raysync.status.names import CLUSTER, Named, could_mean, namespaces_meant, patterns_of, resolve

_CHECK = "Check the name, --app and --state-namespace."


@dataclass(frozen=True, slots=True)
class ReleaseRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str
    lock_timeout: float


@dataclass(frozen=True, slots=True)
class ReleaseResult:
    named: Named
    # False for a workload of which only the record was left.
    exists: bool


def release(request: ReleaseRequest, say: Callable[[str], None]) -> ReleaseResult:
    client = request.connection.connect()
    options = Options(request.app.owner(client.namespace), request.app.working_namespace(client.namespace))
    app = App(Lister(client, options))
    with holding_lease(app, "release", request.lock_timeout, say) as (_, writer):
        app.load(NOTHING)
        named = _find_cluster(app, request.name) or _find_workload(app, request.name)
        if named.is_cluster:
            steps, exists = _cluster_steps(app, named.key, say), True
        else:
            kind = WorkloadKind(named.kind)
            steps = _workload_steps(app, kind, named.key, say)
            exists = app.informers.observe_workload(kind, named.key).live is not None
        with closing(Executor(writer.take, client.concurrency)) as executor:
            failures = executor.run(steps).failures
        if failures:
            cause = f"{named} is only partly released: {next(iter(failures.values()))}"
            raise Failure(cause, "Run the command again.")
    return ReleaseResult(named, exists)


def _find_cluster(app: App, name: str) -> Named | None:
    """None only if no cluster has the name. Otherwise, releasing one twice could release a workload too."""
    options = app.options
    for namespace in sorted(namespaces_meant(name, options.namespace)):
        try:
            app.informers.ensure(want(kind, [namespace]) for kind in (POD, SERVICE, SECRET))
        except ApiError as error:
            # The first word of rayjob/NAME is most likely no namespace.
            if not error.denied or not patterns_of(name)[0].kind:
                raise
    ours = [Named(CLUSTER, key) for key in app.informers.clusters_of(options.owner)]
    if named := resolve(name, ours, options.namespace):
        return named
    for key in sorted(app.informers.clusters()):
        observed = app.informers.observe(key)
        if not could_mean(name, Named(CLUSTER, key)):
            continue
        if observed.record:
            raise Failure(not_ours(name, observed.record.owner).problem.cause, _CHECK)
        if observed.raycluster or observed.pods:
            remedy = f"{_CHECK} For a RayService or RayJob, write rayservice/{key} or rayjob/{key}."
            raise Failure(f"{options.owner} has no cluster {name}", remedy)
    return None


def _find_workload(app: App, name: str) -> Named:
    options = app.options
    app.informers.ensure([want(WORKLOAD_RECORD, [options.owner.state_namespace])])
    recorded = {Named(each.kind, each.key): each.owner for each in app.informers.workload_records() if each.kind}
    marked = {named: live.owner for named, live in live_workloads(app.client, name, options.namespace).items()}
    owners = marked | recorded
    if named := resolve(name, [each for each in owners if owners[each] == options.owner], options.namespace):
        return named
    for named, owner in owners.items():
        if owner and could_mean(name, named):
            raise Failure(not_ours(str(named), owner).problem.cause, _CHECK)
    kind = patterns_of(name)[0].kind
    what = f"{kind} {name.partition('/')[2]}" if kind else f"cluster {name}"
    raise Failure(f"{options.owner} has no {what}", _CHECK)


def _cluster_steps(app: App, key: Key, say: Callable[[str], None]) -> list[Step]:
    # Marks must not stay on what could not be listed.
    app.informers.ensure(want(kind, [key.namespace]) for kind in (POD, SERVICE, SECRET))
    observed = app.informers.observe(key)
    if DISRUPTION_BUDGET in observed.forbidden:
        say(f"warning: {budget_left_behind(key)}")
    return release_steps(observed, app.options.owner)


def _workload_steps(app: App, kind: WorkloadKind, key: Key, say: Callable[[str], None]) -> list[Step]:
    served = (each for each in (WORKLOAD_KINDS[kind], RAYCLUSTER) if app.client.discover(each.api_version, each.name))
    app.informers.ensure(want(each, [key.namespace]) for each in served)
    observed = app.informers.observe_workload(kind, key)
    if observed.live and HELD in observed.live.annotations and job_status(observed.live.body).suspend:
        say(f"warning: {kind} {key} is suspended, and stays so until someone sets spec.suspend to false")
    return workload_release_steps(kind, key, observed, app.options.owner)
