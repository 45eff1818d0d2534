"""Finds a Service name that the operator gives to a workload, and that something else in the source has too.

The operator points any Service of that name at the workload's cluster, whoever made it.
"""

from collections.abc import Iterator, Mapping, Sequence

from raysync.document import Json
from raysync.spec.cluster import service_name
from raysync.spec.findings import Findings, quoted
from raysync.spec.model import Companion, Key, Workload, WorkloadKind

_NAME = ("metadata", "name")


def check_shared_services(
    workloads: Sequence[tuple[Workload, Findings]], clusters: Sequence[Json], companions: Sequence[Companion]
) -> None:
    """`clusters` are canonical manifests."""
    heads = {Key(each["metadata"]["namespace"], service_name(each)): each["metadata"]["name"] for each in clusters}
    given = {each.key: each for each in companions if (each.api_version, each.kind) == ("v1", "Service")}
    first: dict[Key, Workload] = {}
    for workload, findings in workloads:
        for service in _services_of(workload):
            _check_against_others(service, heads, given, findings)
            if (other := first.setdefault(service, workload)) is not workload:
                cause = (
                    f"the operator gives the {other.kind} {quoted(other.key.name)} the Service {quoted(service.name)} "
                    "too, so that Service may lead to either's cluster"
                )
                findings.warning(_NAME, cause, "Rename one of them if anything uses that Service.")


def _check_against_others(
    service: Key, heads: Mapping[Key, str], given: Mapping[Key, Companion], findings: Findings
) -> None:
    taken = f"the operator will point the Service {quoted(service.name)} at this workload's cluster"
    if service in heads:
        cause = f"{taken}, but the workers of the RayCluster {quoted(heads[service])} find their head through it"
        remedy = "Rename one of them, or set another spec.headGroupSpec.headService.metadata.name in the RayCluster."
        findings.warning(_NAME, cause, remedy)
    if service in given:
        findings.error(_NAME, f"{taken}, but {given[service].file} defines it too", "Rename or remove that Service.")


def _services_of(workload: Workload) -> Iterator[Key]:
    namespace, name = workload.key
    if workload.cluster:
        yield Key(namespace, f"{name}-head-svc")
    if workload.kind is WorkloadKind.SERVICE:
        custom = workload.manifest["spec"].get("serveService", {}).get("metadata", {}).get("name")
        yield Key(namespace, custom or f"{name}-serve-svc")
