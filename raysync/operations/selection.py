"""Narrows a source to the clusters and workloads that `--cluster` names."""

from raysync.problems import Failure, errors_in
from raysync.spec.model import Cluster, Desired, Key, Workload


def selected_clusters(desired: Desired, names: tuple[str, ...]) -> list[Cluster]:
    """Fails for a name that no cluster or workload has."""
    keys = [each.key for each in desired.clusters] + [each.key for each in desired.workloads]
    known = {name for key in keys for name in (key.name, str(key))}
    if (unknown := [name for name in names if name not in known]) and not errors_in(desired.problems):
        what = "cluster or workload" if desired.workload_kinds else "cluster"
        raise Failure(f"the source has no {what} named {unknown[0]}", "Check --cluster.")
    return [each for each in desired.clusters if _is_selected(each.key, names)]


def selected_workloads(desired: Desired, names: tuple[str, ...]) -> list[Workload]:
    return [each for each in desired.workloads if _is_selected(each.key, names)]


def _is_selected(key: Key, names: tuple[str, ...]) -> bool:
    return not names or key.name in names or str(key) in names
