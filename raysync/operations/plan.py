"""Works out what a source would change. It writes nothing and takes no Lease.

Planning is imported late, so that the server is already answering the first lists meanwhile.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from raysync.document import SYSTEM_NAMESPACE, Revision
from raysync.engine.listing import Lister
from raysync.kube.identity import identify
from raysync.operations.inputs import (
    AppOptions,
    ConnectionOptions,
    ConsentOptions,
    InvalidRequest,
    ScopeOptions,
    SourceOptions,
)
from raysync.plan.options import Options
from raysync.problems import Failure, Problem, errors_in
from raysync.spec.model import Desired
from raysync.state.target import ClusterIdentity
from raysync.values import replace

if TYPE_CHECKING:
    from raysync.engine.app import App
    from raysync.engine.desired import DesiredState
    from raysync.plan.model import Plan


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """What to plan. The requests of `apply` and `sync` hold one too."""

    connection: ConnectionOptions
    source: SourceOptions
    app: AppOptions
    scope: ScopeOptions
    consent: ConsentOptions = field(default_factory=ConsentOptions)

    def check(self) -> None:
        if self.scope.prune and not self.app.name:
            raise InvalidRequest("--prune needs --app, so that two sources never delete each other's clusters.")
        self.source.check()

    def options(self, default_namespace: str) -> Options:
        return Options(
            self.app.owner(default_namespace),
            self.app.working_namespace(default_namespace),
            driver=self.scope.driver,
            clusters=self.source.clusters,
            replace_head=self.consent.replace_head,
            interrupt=self.consent.interrupt,
            prune=self.scope.prune,
            allow_empty=self.scope.allow_empty,
            max_prune=self.scope.max_prune,
            adopt=self.scope.adopt,
            create_namespace=self.scope.create_namespace,
        )


@dataclass(frozen=True, slots=True)
class PlanResult:
    plan: "Plan"
    # A saved plan holds the manifests too.
    desired: Desired
    # Only of a plan that is to be saved, as it takes requests.
    made_for: ClusterIdentity | None = None


def plan(request: PlanRequest, to_save: bool = False) -> PlanResult:
    lister = connect_lister(request)
    lister.prefetch()
    from raysync.engine.app import App
    from raysync.engine.desired import Reading
    from raysync.plan.namespaces import with_namespace_warnings

    desired, revision = read_valid(request.source, lister.options.namespace)
    app, desired = App(lister), with_namespace_warnings(desired, lister.options)
    planned = checked_plan(app, app.load(Reading(desired, revision)), desired.problems)
    if not to_save:
        return PlanResult(planned, desired)
    namespaces = [SYSTEM_NAMESPACE, app.options.owner.state_namespace, *(pin.namespace for pin in desired.pins)]
    return PlanResult(planned, desired, identify(app.client, namespaces))


def connect_lister(request: PlanRequest) -> Lister:
    request.check()
    try:
        client = request.connection.connect()
    except Failure:
        # The source's errors come first: the user can mend a manifest without a cluster.
        read_valid(request.source, request.app.working_namespace())
        raise
    return Lister(client, request.options(client.namespace))


def read_valid(source: SourceOptions, namespace: str) -> tuple[Desired, Revision]:
    desired, revision = source.read(namespace)
    if errors_in(desired.problems):
        raise Failure(desired.problems)
    return desired, revision


def checked_plan(app: "App", desired: "DesiredState", warnings: Sequence[Problem]) -> "Plan":
    """Raises if the source asks for something that this Kubernetes, or the driver, cannot do."""
    from raysync.engine.preview import preview
    from raysync.plan.model import Reason

    plan = preview(app, desired)
    blocks = [block for each in plan.clusters for block in each.blocks]
    blocks += [block for each in plan.workloads for block in each.blocks]
    blocks += [block for each in plan.companions for block in each.blocks]
    if invalid := [block.problem for block in blocks if block.reason is Reason.INVALID]:
        raise Failure(invalid)
    return replace(plan, warnings=(*warnings, *plan.warnings))
