"""What a RayService asks for that the operator has accepted and will never carry out, each with a remedy."""

from collections.abc import Iterator

from raysync.document import Json
from raysync.plan.diff import field_changes
from raysync.plan.workload.diff import group_changes
from raysync.plan.workload.service.made_once import FindService, unmet_by_services
from raysync.plan.workload.service.shape import COUNTS, PLACEMENT, Fit, canonical_config, fit, groups_in, shape_of
from raysync.plan.workload.service.unheeded import leftovers_after
from raysync.plan.workload.service.view import CLUSTER, Child, ServiceView, Strategy, strategy_of
from raysync.problems import Problem, warning
from raysync.spec import annotations
from raysync.spec.canonical_form import pod_of
from raysync.spec.groups import without_groups
from raysync.spec.kueue.marks import queue_of
from raysync.spec.model import HEAD, Workload
from raysync.text import group_title, one_line, some

# The operator copies labels and annotations to a cluster when it makes it. These ones decide what the pods are like.
_SHAPING = {
    "labels": annotations.SCHEDULING_LABELS,
    "annotations": (annotations.OVERWRITE_COMMAND, annotations.FAULT_TOLERANCE, annotations.STORAGE_NAMESPACE),
}
_NEW_CLUSTER = "change an annotation in the head's template too, which starts a second cluster that has the edit"


def not_live(view: ServiceView, find_service: FindService, wanted: Workload | None = None) -> list[Problem]:
    """Without `wanted`, of the RayService as it is. Its groups must be in the order in which they are written."""
    wanted = wanted or view.workload
    spec, cluster = wanted.manifest["spec"], view.newest
    if spec.get("suspend") or not cluster:
        return []
    found = fit(spec.get(CLUSTER, {}), cluster.origin)
    is_replaced = found is Fit.DIFFERENT and view.makes_new_clusters(spec)
    problems = unmet_by_services(view, wanted, find_service, traffic_moves=is_replaced or bool(view.live.pending))
    if is_replaced:
        return problems
    problems += _unheeded_by_serve(view, wanted, cluster)
    if found is Fit.DIFFERENT:
        return [_needs_new_cluster(spec, cluster), *problems]
    outdated = set(view.memory.outdated_pods)
    if found is Fit.ADDS_GROUPS:
        # The operator then writes the cluster's whole spec again, but replaces no pod.
        outdated |= set(pods_placed_otherwise(spec[CLUSTER], cluster))
    else:
        problems += _unhashed_edits(view, wanted, cluster)
    if pods := sorted(pod.name for pod in cluster.pods if pod.uid in outdated):
        cause = f"the operator leaves running pods with their old tolerations and scheduling gates: {some(pods)}"
        problems.append(warning(cause, _remedy(view, spec, "Delete those pods, and the operator makes them again")))
    return problems


def pods_placed_otherwise(config: Json, cluster: Child) -> list[str]:
    """The UIDs of the pods whose tolerations or scheduling gates `config` changes."""
    groups = {name for name, _ in _placement_edits(config, cluster)}
    return [pod.uid for pod in cluster.pods if pod.group in groups]


def _needs_new_cluster(spec: Json, cluster: Child) -> Problem:
    before, after = shape_of(cluster.origin), shape_of(spec.get(CLUSTER, {}))
    changes = field_changes(without_groups(before), without_groups(after)) + group_changes(before, after)
    places = [group_title(each.group) if each.group else each.path for each in changes]
    why = "upgradeStrategy.type is None"
    if strategy_of(spec) is Strategy.UNSET:
        why = "it seems to run with ENABLE_ZERO_DOWNTIME=false"
    return warning(
        f"the edit to {some(list(dict.fromkeys(places))) or 'the order of groups'} needs a new cluster, "
        f"and the operator starts none because {why}",
        f"Set upgradeStrategy.type to {Strategy.NEW_CLUSTER}. Or delete the RayCluster {cluster.name}, "
        "which answers no request until the operator has started its successor.",
    )


def _unhashed_edits(view: ServiceView, wanted: Workload, cluster: Child) -> Iterator[Problem]:
    spec = wanted.manifest["spec"]
    config, ignores = spec.get(CLUSTER, {}), "the operator ignores an edit to"
    by_hand = _remedy(view, spec, f"Make the same edit to the RayCluster {cluster.name} with kubectl")
    present = groups_in(cluster.spec)
    # Where the autoscaler moves `replicas`, Git only says how many a new cluster starts with.
    counts = [each for each in COUNTS if each != "replicas" or not config.get("enableInTreeAutoscaling")]
    for name, group in groups_in(config).items():
        if name == HEAD or name not in present:
            continue
        for field in (each for each in counts if group[each] != present[name][each]):
            values = f"Git has {group[field]} and the cluster {present[name][field]}"
            yield warning(f"{ignores} {field} of {group_title(name)}: {values}", by_hand)
    for name, field in _placement_edits(config, cluster):
        yield warning(f"{ignores} {field} of {group_title(name)}", _remedy(view, spec))
    if not queue_of(wanted.manifest) and config.get("suspend") != cluster.spec.get("suspend"):
        remedy = f"Use spec.suspend, or make the same edit to the RayCluster {cluster.name} with kubectl."
        yield warning(f"{ignores} {CLUSTER}.suspend", remedy)
    for section, keys in _SHAPING.items():
        given, actual = (each["metadata"].get(section) or {} for each in (wanted.manifest, cluster.resource.body))
        for key in (each for each in keys if given.get(each) != actual.get(each)):
            yield warning(f"{ignores} {key} in metadata.{section}", _remedy(view, spec))


def _unheeded_by_serve(view: ServiceView, wanted: Workload, cluster: Child) -> Iterator[Problem]:
    if not (left := leftovers_after(view, wanted, cluster)):
        return
    for key in left.settings:
        cause = f"Ray Serve reads {key} only when it starts, and ignores the edit to it"
        yield warning(cause, _remedy(view, wanted.manifest["spec"]))
    for application, deployment, option in left.options:
        cause = f"Ray Serve keeps the last {option} of {application}/{deployment}, although Git no longer sets it"
        remedy = "Give it the value that you want. Or edit the application's runtime_env, which restarts its replicas."
        yield warning(one_line(cause), remedy)


def _placement_edits(config: Json, cluster: Child) -> Iterator[tuple[str, str]]:
    """By group and field. An entry that only the cluster has, and not its origin, is Kueue's or admission's."""
    present, origin = groups_in(cluster.spec), groups_in(canonical_config(cluster.origin))
    for name, group in groups_in(config).items():
        if name not in present:
            continue
        for field in PLACEMENT:
            wanted, has, had = (pod_of(each).get(field, []) for each in (group, present[name], origin.get(name, {})))
            lacks_one = any(entry not in has for entry in wanted)
            keeps_one = any(entry in had and entry not in wanted for entry in has)
            if lacks_one or keeps_one:
                yield name, field


def _remedy(view: ServiceView, spec: Json, quicker: str | None = None) -> str:
    steps = _NEW_CLUSTER
    if not view.makes_new_clusters(spec):
        steps = f"set upgradeStrategy.type to {Strategy.NEW_CLUSTER} and {steps}"
    return f"{quicker}. Or {steps}." if quicker else f"{steps[0].upper()}{steps[1:]}."
