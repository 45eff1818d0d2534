"""Narrows a source to the clusters that `--cluster` names."""

from raysync.problems import Failure, errors_in
from raysync.spec.model import Cluster, Desired


def selected_clusters(desired: Desired, names: tuple[str, ...]) -> list[Cluster]:
    known = {name: cluster.key for cluster in desired.clusters for name in (cluster.key.name, str(cluster.key))}
    if (unknown := [name for name in names if name not in known]) and not errors_in(desired.problems):
        raise Failure(f"the source has no cluster named {unknown[0]}", "Check --cluster.")
    return [each for each in desired.clusters if not names or each.key.name in names or str(each.key) in names]
