"""Which clusters a run concerns, and which may be pruned. Any doubt about the source prunes nothing."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from raysync.document import Revision, hold_on
from raysync.plan.config.data import config_named
from raysync.plan.options import Options
from raysync.plan.references import references
from raysync.problems import Problem, errors_in
from raysync.spec.config import Config, configs_of
from raysync.spec.model import NAMESPACE_KIND, Cluster, Companion, Desired, Key, Workload
from raysync.state.kinds import SECRET
from raysync.state.record import Record
from raysync.text import count


@dataclass(frozen=True, slots=True)
class DesiredCluster:
    key: Key
    # A new commit that says the same of this cluster asks for nothing new.
    revision: Revision = field(default=Revision(), compare=False)
    cluster: Cluster | None = None
    # True only if the whole source was read, and this cluster is not in it.
    departed: bool = False
    # Why --prune does not reach it.
    refusal: Problem | None = None
    # Part of the source is invalid, so a companion that seems to be missing from it may be in that part.
    source_has_errors: bool = False
    # By kind and key, whether each companion is, or will be, as the source says.
    companions: Mapping[tuple[str, Key], bool] = field(default_factory=dict)
    # The source's ConfigMaps and Secrets in its namespace. None unless it restarts when they change.
    configs: Mapping[Config, Companion] | None = None


def desired_clusters(
    desired: Desired | None,
    revision: Revision,
    owned: Collection[Key],
    records: Mapping[Key, Record],
    options: Options,
    already_deleted: Callable[[Key], bool] = lambda _key: False,
    prunable_workloads: int = 0,
) -> dict[Key, DesiredCluster]:
    """`desired` is None if the source could not be read at all."""
    present = {cluster.key: cluster for cluster in desired.clusters} if desired else {}
    absent = sorted(key for key in owned if key not in present and options.selects(key))
    has_errors = not desired or bool(errors_in(desired.problems))
    configs = _configs_by_namespace(desired, options)
    found = {
        key: DesiredCluster(
            key,
            revision,
            cluster,
            source_has_errors=has_errors,
            configs=configs.get(key.namespace, {}) if cluster.policy.restarts_on_config else None,
        )
        for key, cluster in sorted(present.items())
        if options.selects(key)
    }
    if has_errors or not desired:
        return found | {key: DesiredCluster(key) for key in absent}
    prunable = sum(
        key not in records or records[key].cluster.policy.prune for key in absent if not already_deleted(key)
    )
    refusal = prune_refusal(desired, prunable, prunable_workloads, options)
    refusals = {key: hold_on(*key, desired.prune_holds) or refusal for key in absent}
    return found | {key: DesiredCluster(key, revision, departed=True, refusal=refusals[key]) for key in absent}


def _configs_by_namespace(desired: Desired | None, options: Options) -> dict[str, dict[Config, Companion]]:
    found: dict[str, dict[Config, Companion]] = {}
    for companion in selected_companions(desired, options):
        if config := config_named(companion):
            found.setdefault(companion.key.namespace, {})[config] = companion
    return found


def selected_companions(desired: Desired | None, options: Options) -> list[Companion]:
    """With --cluster, only those that the chosen clusters and workloads use."""
    if not desired:
        return []
    if not options.clusters:
        return list(desired.companions)
    clusters = [each for each in desired.clusters if options.selects(each.key)]
    workloads = [each for each in desired.workloads if options.selects_workload(each.kind, each.key)]
    return used_by(clusters, desired.companions, workloads)


def used_by(
    clusters: Collection[Cluster], companions: Iterable[Companion], workloads: Collection[Workload] = ()
) -> list[Companion]:
    used, pods = set(), []
    for cluster in (*clusters, *(each.cluster for each in workloads if each.cluster)):
        used.add((SECRET.name, Key(cluster.key.namespace, cluster.token_secret)))
        pods += [(cluster.key.namespace, group.template.pod_spec) for group in cluster.groups]
    for workload in workloads:
        if submitter := workload.manifest["spec"].get("submitterPodTemplate", {}).get("spec"):
            pods.append((workload.key.namespace, submitter))
    used |= {(NAMESPACE_KIND, Key("", each.key.namespace)) for each in workloads}
    for cluster in clusters:
        if cluster.policy.restarts_on_config:
            read = (config for group in cluster.groups for config in configs_of(group.template))
            used |= {(config.kind, Key(cluster.key.namespace, config.name)) for config in read}
    for namespace, pod in pods:
        used.add((NAMESPACE_KIND, Key("", namespace)))
        used |= {(kind.name, Key(namespace, name)) for kind, name in references(pod, optional_too=True)}
    return [companion for companion in companions if (companion.kind, companion.key) in used]


def prune_refusal(desired: Desired, clusters: int, workloads: int, options: Options) -> Problem | None:
    """`clusters` and `workloads` are how many of each would be deleted."""
    if not desired.clusters and not desired.workloads and not options.allow_empty:
        lacking = " or ".join(["cluster", *sorted(desired.workload_kinds)])
        return Problem(f"the source is empty: it holds no {lacking}", "If that is intended, pass --allow-empty.")
    if clusters + workloads > options.max_prune:
        numbers = {"cluster": clusters, "workload": workloads}
        what = " and ".join(count(number, noun) for noun, number in numbers.items() if number)
        cause = f"{what} would be deleted at once, and the limit is {options.max_prune}"
        return Problem(cause, f"If that is intended, pass --max-prune {clusters + workloads}.")
    return None
