"""Which clusters a run concerns, and which may be pruned. Any doubt about the source prunes nothing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from raysync.document import Revision
from raysync.plan.options import Options
from raysync.problems import Problem, errors_in
from raysync.spec.model import Cluster, Desired, Key
from raysync.state.record import Record
from raysync.text import count


@dataclass(frozen=True, slots=True)
class DesiredCluster:
    key: Key
    revision: Revision = Revision()  # noqa: RUF009 (frozen)
    cluster: Cluster | None = None
    # True only if the whole source was read, and this cluster is not in it.
    departed: bool = False
    # Why --prune does not reach it.
    refusal: Problem | None = None
    # The kind and key of each companion, and whether it is or will be as the source says.
    companions: Mapping[tuple[str, Key], bool] | None = None


def desired_clusters(
    desired: Desired | None,
    revision: Revision,
    owned: Collection[Key],
    records: Mapping[Key, Record],
    options: Options,
    companions: Mapping[tuple[str, Key], bool],
) -> dict[Key, DesiredCluster]:
    """`desired` is None if the source could not be read at all."""
    present = {cluster.key: cluster for cluster in desired.clusters} if desired else {}
    absent = sorted(key for key in owned if key not in present and options.selects(key))
    found = {
        key: DesiredCluster(key, revision, cluster, companions=companions)
        for key, cluster in sorted(present.items())
        if options.selects(key)
    }
    if not desired or errors_in(desired.problems):
        return found | {key: DesiredCluster(key) for key in absent}
    prunable = sum(key not in records or records[key].cluster.policy.prune for key in absent)
    refusal = _refusal(bool(present), prunable, options)
    return found | {key: DesiredCluster(key, revision, departed=True, refusal=refusal) for key in absent}


def _refusal(has_clusters: bool, prunable: int, options: Options) -> Problem | None:
    if not has_clusters and not options.allow_empty:
        return Problem("the source is empty: it holds no cluster", "If that is intended, pass --allow-empty.")
    if prunable > options.max_prune:
        cause = f"{count(prunable, 'cluster')} would be deleted at once, and the limit is {options.max_prune}"
        return Problem(cause, f"If that is intended, pass --max-prune {prunable}.")
    return None
