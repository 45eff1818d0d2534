"""Builds the objects that a source would create, with no cluster."""

from dataclasses import dataclass

from raysync.document import Json
from raysync.operations.inputs import AppOptions, SourceOptions
from raysync.operations.selection import selected_clusters, selected_workloads
from raysync.plan.desired import used_by
from raysync.problems import Failure, Problem, errors_in
from raysync.render import Identity, cluster_objects
from raysync.render.raycluster import for_operator
from raysync.spec import refusals


@dataclass(frozen=True, slots=True)
class RenderRequest:
    source: SourceOptions
    app: AppOptions
    driver: str = "auto"


@dataclass(frozen=True, slots=True)
class RenderResult:
    objects: tuple[Json, ...]
    warnings: tuple[Problem, ...]


def render(request: RenderRequest) -> RenderResult:
    desired, _ = request.source.read(request.app.working_namespace())
    driver = "kuberay" if request.driver == "kuberay" else "direct"
    clusters = selected_clusters(desired, request.source.clusters)
    problems = [*desired.problems, *(problem for cluster in clusters for problem in refusals(cluster, driver))]
    if errors_in(problems):
        raise Failure(problems)
    workloads = selected_workloads(desired, request.source.clusters)
    companions = used_by(clusters, desired.companions, workloads) if request.source.clusters else desired.companions
    objects = [each.body for each in companions]
    for cluster in clusters:
        # The real id is drawn when the cluster is first applied.
        identity = Identity(cluster.key, request.app.owner(), f"{cluster.key.namespace}-{cluster.key.name}")
        objects += [for_operator(cluster.manifest)] if driver == "kuberay" else cluster_objects(identity, cluster)
    objects += [each.manifest for each in workloads]
    return RenderResult(tuple(objects), tuple(problems))
