"""Forgets a cluster and leaves it running, under the app's Lease."""

from collections.abc import Callable
from dataclasses import dataclass

from raysync.apply.lock import holding_lease
from raysync.document import Revision
from raysync.engine.listing import Lister, want
from raysync.engine.planner import Planner
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.plan.consent import not_ours
from raysync.plan.options import Options
from raysync.plan.release import release_steps
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state.kinds import POD, SECRET, SERVICE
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
    planner = Planner(Lister(client, options))
    with holding_lease(planner, "release", request.lock_timeout, say) as (_, executor):
        planner.load(None, Revision())
        namespace = name.rpartition("/")[0] or options.namespace
        planner.store.ensure(want(kind, [namespace]) for kind in (POD, SERVICE, SECRET))
        key = resolve_name(name, planner.store.clusters_of(options.owner), options.namespace)
        if not key:
            other = planner.store.live(Key(namespace, name.rpartition("/")[2])).record
            cause = not_ours(name, other.owner).problem.cause if other else f"{options.owner} has no cluster {name}"
            raise Failure(cause, "Check the name, --app and --state-namespace.")
        if failures := executor.run(release_steps(planner.store.live(key), options.owner)).failures:
            raise Failure(f"{key} is only partly released: {next(iter(failures.values()))}", "Run the command again.")
    return key
