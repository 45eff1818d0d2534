"""The pods of a service's clusters, and whether quotas and nodes can hold two of them at once.

The old cluster goes only once the new one serves, so an upgrade that finds no room waits for ever.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from raysync import render
from raysync.document import Json
from raysync.plan.lookups import Forbidden
from raysync.plan.model import GroupEffect, Peak
from raysync.plan.preflight.node_fit import allocatable, fitting_nodes
from raysync.plan.preflight.quota import Pods, charge, unused
from raysync.plan.preflight.surge import peak_of, too_few_places, too_little, total_of
from raysync.plan.workload.context import WorkloadContext
from raysync.plan.workload.service.view import Child, ServiceView, Strategy, strategy_of
from raysync.problems import Problem, warning
from raysync.render.identity import Identity
from raysync.spec import canonical, cluster_from, format_quantity
from raysync.spec.model import Cluster, Group, Workload
from raysync.spec.resources import pod_requests
from raysync.state.kinds import NODE, QUOTA
from raysync.text import group_title

_ZERO = Fraction(0)
_HANGS = "or the upgrade waits for ever while the old cluster serves."


class SecondCluster(NamedTuple):
    groups: tuple[GroupEffect, ...]
    peak: Peak
    warnings: list[Problem]


def new_pods(groups: Sequence[Group]) -> tuple[GroupEffect, ...]:
    sizes = {group.name: group.replicas * group.template.hosts for group in groups}
    return tuple(GroupEffect(name, wanted=size, create=size) for name, size in sizes.items())


def ending_pods(view: ServiceView) -> tuple[GroupEffect, ...]:
    names: dict[str, list[str]] = {}
    for pod in (pod for cluster in view.clusters.values() for pod in cluster.pods if pod.alive):
        names.setdefault(pod.group, []).append(pod.name)
    return tuple(GroupEffect(group, delete=tuple(sorted(pods))) for group, pods in names.items())


def second_cluster(context: WorkloadContext, view: ServiceView, goal: Workload, cluster: Cluster) -> SecondCluster:
    old = _pods_of(context, view.active)
    present = {each.group: each.number for each in old}
    new = [
        Pods(group.name, _spec(context, group), _size(goal, cluster, group, present.get(group.name, 0)))
        for group in cluster.groups
    ]
    both = [each for each in (*old, *new) if each.number]
    problems: list[Problem] = []
    # The checks that every new cluster gets say what may not be listed.
    with suppress(Forbidden):
        for quota in context.lookups.listing(QUOTA, context.key.namespace):
            problems += _over_quota(quota, new, freed=_passing_pods(context, view))
    with suppress(Forbidden):
        problems += _beyond_nodes(new, both, context.lookups.listing(NODE))
    groups = tuple(GroupEffect(each.group, wanted=each.number, create=each.number) for each in new)
    return SecondCluster(groups, peak_of(sum(each.number for each in both), total_of(both, pod_requests)), problems)


def _size(goal: Workload, cluster: Cluster, group: Group, present: int) -> int:
    """In pods. Under the autoscaler, the same applications will need as many as they have now."""
    hosts, spec = group.template.hosts, goal.manifest["spec"]
    if not cluster.autoscaling or group is cluster.head:
        return group.replicas * hosts
    least, share = group.replicas, Fraction(1)
    if strategy_of(spec) is Strategy.INCREMENTAL:
        # It starts at its minimum, and the old cluster shrinks each time that it has grown by this much.
        percent = spec["upgradeStrategy"].get("clusterUpgradeOptions", {}).get("maxSurgePercent", 100)
        least, share = group.min_replicas, Fraction(percent, 100)
    return max(least, min(math.ceil(present * share / hosts), group.max_replicas)) * hosts


def _spec(context: WorkloadContext, group: Group) -> Json:
    spec: Json = render.sample_pod(Identity(context.key, context.options.owner, ""), group.template)["spec"]
    return spec


def _pods_of(context: WorkloadContext, child: Child | None) -> list[Pods]:
    if not child:
        return []
    numbers = Counter(pod.group for pod in child.pods)
    groups = cluster_from(canonical(child.resource.body, "")).groups
    return [Pods(group.name, _spec(context, group), numbers[group.name]) for group in groups if numbers[group.name]]


def _passing_pods(context: WorkloadContext, view: ServiceView) -> list[Pods]:
    """Of the clusters that the operator will delete whether or not the upgrade succeeds."""
    active = view.live.active.name if view.live.active else None
    return [pods for name in view.clusters if name != active for pods in _pods_of(context, view.child(name))]


def _over_quota(quota: Json, new: Sequence[Pods], freed: Sequence[Pods]) -> Iterator[Problem]:
    needed, returned = (total_of(pods, partial(charge, quota)) for pods in (new, freed))
    for resource, free in unused(quota):
        available = max(_ZERO, free + returned.get(resource, _ZERO))
        if needed.get(resource, _ZERO) > available:
            cause = (
                f"the ResourceQuota {quota['metadata']['name']} cannot hold both clusters: "
                f"{format_quantity(needed[resource])} more {resource} needed, {format_quantity(available)} available"
            )
            yield warning(cause, f"Raise the quota, {_HANGS}")


def _beyond_nodes(new: Sequence[Pods], both: Sequence[Pods], nodes: list[Json]) -> Iterator[Problem]:
    """Other workloads' pods are not counted, so what this reports cannot fit whatever else ends."""
    places = [
        {node["metadata"]["name"]: allocatable(node) for node in fitting_nodes(each.spec, nodes)} for each in both
    ]
    reported = []
    for group, rooms in zip(both, places, strict=True):
        if group not in new or not rooms or rooms in reported:
            continue
        # Pods that fit no other node have to share these.
        confined = [each for each, theirs in zip(both, places, strict=True) if theirs and theirs.keys() <= rooms.keys()]
        alike = [each for each in confined if each.group == group.group]
        crowded = too_few_places(sum(each.number for each in alike), [each.spec for each in alike], rooms)
        if shortage := crowded or too_little(total_of(confined, pod_requests), rooms):
            reported.append(rooms)
            cause = f"the nodes that fit {group_title(group.group)} cannot hold both clusters: {shortage}"
            yield warning(cause, f"Add a node unless a node autoscaler will, {_HANGS}")
