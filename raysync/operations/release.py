"""Forgets a cluster and leaves it running, under the app's Lease."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from raysync.apply.lock import holding_lease
from raysync.engine.app import App
from raysync.engine.desired import NOTHING
from raysync.engine.executor import Executor
from raysync.engine.listing import Lister, want
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.plan.consent import not_ours
from raysync.plan.options import Options
from raysync.plan.protection import budget_left_behind
from raysync.plan.release import release_steps
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state.kinds import DISRUPTION_BUDGET, POD, SECRET, SERVICE
from raysync.status.names import resolve_name


@dataclass(frozen=True, slots=True)
class ReleaseRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str
    lock_timeout: float


def release(request: ReleaseRequest, say: Callable[[str], None]) -> Key:
    """Returns the cluster that was released."""
    client, name = request.connection.connect(), request.name
    options = Options(request.app.owner(client.namespace), request.app.working_namespace(client.namespace))
    app = App(Lister(client, options))
    with holding_lease(app, "release", request.lock_timeout, say) as (_, writer):
        app.load(NOTHING)
        namespace = name.rpartition("/")[0] or options.namespace
        app.informers.ensure(want(kind, [namespace]) for kind in (POD, SERVICE, SECRET))
        key = resolve_name(name, app.informers.clusters_of(options.owner), options.namespace)
        if not key:
            other = app.informers.observe(Key(namespace, name.rpartition("/")[2])).record
            cause = not_ours(name, other.owner).problem.cause if other else f"{options.owner} has no cluster {name}"
            raise Failure(cause, "Check the name, --app and --state-namespace.")
        observed = app.informers.observe(key)
        if DISRUPTION_BUDGET in observed.forbidden:
            say(f"warning: {budget_left_behind(key)}")
        with closing(Executor(writer.take, client.concurrency)) as executor:
            failures = executor.run(release_steps(observed, options.owner)).failures
        if failures:
            raise Failure(f"{key} is only partly released: {next(iter(failures.values()))}", "Run the command again.")
    return key
