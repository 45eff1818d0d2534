"""Checks manifests, with no cluster."""

from dataclasses import dataclass

from raysync.operations.inputs import SourceOptions
from raysync.operations.selection import selected_clusters, selected_workloads
from raysync.problems import Failure, Problem, errors_in
from raysync.spec import refusals
from raysync.spec.checks.cautions import cautions
from raysync.spec.checks.exposure import misplaced_annotations
from raysync.spec.model import Cluster, Companion, Desired, Workload
from raysync.values import replace


@dataclass(frozen=True, slots=True)
class ValidateRequest:
    # Each takes the place of `source.address` in turn.
    addresses: tuple[str, ...]
    source: SourceOptions
    namespace: str | None = None
    driver: str = "auto"


@dataclass(frozen=True, slots=True)
class ValidateResult:
    clusters: tuple[Cluster, ...]
    companions: tuple[Companion, ...]
    problems: tuple[Problem, ...]
    workloads: tuple[Workload, ...] = ()

    @property
    def is_valid(self) -> bool:
        return not errors_in(self.problems)


def validate(request: ValidateRequest) -> ValidateResult:
    desired = _read_every_source(request)
    clusters, problems = selected_clusters(desired, request.source.clusters), list(desired.problems)
    if request.driver != "auto":
        problems += [problem for cluster in clusters for problem in refusals(cluster, request.driver)]
        problems += [problem for cluster in clusters for problem in cautions(cluster, request.driver)]
    problems += [problem for cluster in clusters for problem in misplaced_annotations(cluster, request.driver)]
    workloads = selected_workloads(desired, request.source.clusters)
    return ValidateResult(tuple(clusters), desired.companions, tuple(problems), tuple(workloads))


def _read_every_source(request: ValidateRequest) -> Desired:
    """Each is loaded alone: two overlays may well give one name to clusters that never meet."""
    parts = []
    for address in dict.fromkeys(request.addresses):
        try:
            desired, _ = replace(request.source, address=address).read(request.namespace or "default")
        except Failure as failure:
            desired = Desired(problems=failure.problems)
        parts.append(desired)
    return Desired(
        tuple(each for part in parts for each in part.clusters),
        tuple(each for part in parts for each in part.companions),
        tuple(dict.fromkeys(each for part in parts for each in part.problems)),
        workloads=tuple(each for part in parts for each in part.workloads),
        workload_kinds=frozenset(kind for part in parts for kind in part.workload_kinds),
    )
