"""The most that a cluster takes while it surges, and whether quotas and nodes can hold that.

Old workers go only after their successors have joined, so a roll that finds no room for those waits for ever.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Forbidden
from raysync.plan.model import GroupEffect, Peak
from raysync.plan.preflight.checks import Preflight, present_pods, sample_pod
from raysync.plan.preflight.node_fit import allocatable, fitting_nodes
from raysync.plan.preflight.quota import Pods, charge, unused
from raysync.problems import Problem, warning
from raysync.spec import format_quantity
from raysync.spec.annotations import MAX_SURGE
from raysync.spec.model import Cluster, Template
from raysync.spec.resources import Amounts, pod_requests
from raysync.state.kinds import NODE, QUOTA
from raysync.text import count, group_title

_ZERO = Fraction(0)
_OR_LESS = f"or lower or remove {MAX_SURGE}, since the roll can wait for ever."


class _Group(NamedTuple):
    effect: GroupEffect
    # The pod specs before and after the roll.
    old: Json
    new: Json

    @property
    def pods(self) -> int:
        return self.effect.wanted + self.effect.surge

    def peak(self, charge_of: Callable[[Json], Amounts]) -> Amounts:
        """Of each resource. It comes at the roll's start if the old pods take more, and else at its end."""
        old, new = charge_of(self.old), charge_of(self.new)
        most_old = min(len(self.effect.replace), self.effect.wanted) if self.effect.surge else 0
        return {
            name: max(
                old.get(name, _ZERO) * number + new.get(name, _ZERO) * (self.pods - number)
                for number in (most_old, self.effect.surge)
            )
            for name in sorted({*old, *new})
        }


def check_surge(
    context: ClusterContext, cluster: Cluster, effects: Sequence[GroupEffect], checked: Preflight
) -> tuple[Peak | None, list[Problem]]:
    """No peak and no request unless a group surges."""
    if not any(effect.surge for effect in effects):
        return None, []
    specs = dict(checked.admitted_specs)

    def spec_of(template: Template) -> Json:
        if template.hash not in specs:
            specs[template.hash] = sample_pod(context, template)["spec"]
        return specs[template.hash]

    groups = list(_groups(context, cluster, effects, spec_of))
    problems: list[Problem] = []
    # The other checks have said what may not be listed.
    with suppress(Forbidden):
        for quota in context.lookups.listing(QUOTA, cluster.key.namespace):
            problems += _over_quota(quota, groups, present_pods(context, cluster, spec_of))
    with suppress(Forbidden):
        problems += _beyond_nodes(groups, context.lookups.listing(NODE))
    total = _sum(group.peak(pod_requests) for group in groups)
    return peak_of(sum(group.pods for group in groups), total), problems


def peak_of(pods: int, requests: Amounts) -> Peak:
    gpus = sum((amount for name, amount in requests.items() if name.endswith("/gpu")), _ZERO)
    return Peak(pods, requests.get("cpu", _ZERO), gpus)


def _groups(
    context: ClusterContext, cluster: Cluster, effects: Sequence[GroupEffect], spec_of: Callable[[Template], Json]
) -> Iterator[_Group]:
    targets = {group.name: group.template for group in cluster.groups}
    for effect in effects:
        if effect.wanted and (target := targets.get(effect.name)):
            replaced = set(effect.replace)
            known = (context.template_of(pod) for pod in context.workers.get(effect.name, ()) if pod.name in replaced)
            yield _Group(effect, spec_of(next(filter(None, known), target)), spec_of(target))


def _over_quota(quota: Json, groups: Sequence[_Group], present: Sequence[Pods]) -> Iterator[Problem]:
    charge_of = partial(charge, quota)
    peak = _sum(group.peak(charge_of) for group in groups)
    finished = _sum(_times(charge_of(group.new), group.effect.wanted) for group in groups)
    held = total_of(present, charge_of)
    for resource, free in unused(quota):
        available = max(_ZERO, free + held.get(resource, _ZERO))
        # A quota that is too small even without the surge has its own warning.
        if finished.get(resource, _ZERO) <= available < peak.get(resource, _ZERO):
            cause = (
                f"the ResourceQuota {quota['metadata']['name']} is too small for the surge: "
                f"{format_quantity(peak[resource])} {resource} needed at its peak, "
                f"{format_quantity(available)} available"
            )
            yield warning(cause, f"Raise the quota, {_OR_LESS}")


def _beyond_nodes(groups: Sequence[_Group], nodes: list[Json]) -> Iterator[Problem]:
    """Other clusters' pods are not counted, so what this reports cannot fit whatever else ends."""
    places = {
        group.effect.name: {
            node["metadata"]["name"]: allocatable(node)
            for spec in (group.old, group.new)
            for node in fitting_nodes(spec, nodes)
        }
        for group in groups
    }
    for group in groups:
        rooms = places[group.effect.name]
        if not group.effect.surge or not rooms:
            continue
        # A group that fits no other node has to share these.
        confined = [each for each in groups if (theirs := places[each.effect.name]) and theirs.keys() <= rooms.keys()]
        needed = _sum(each.peak(pod_requests) for each in confined)
        if shortage := too_few_places(group.pods, (group.old, group.new), rooms) or too_little(needed, rooms):
            cause = f"the nodes that fit {group_title(group.effect.name)} cannot hold its surge: {shortage}"
            yield warning(cause, f"Add a node unless a node autoscaler will, {_OR_LESS}")


def too_few_places(pods: int, specs: Sequence[Json], rooms: Mapping[str, Amounts]) -> str | None:
    """For that many pods, each with one of these specs. `rooms` is what each node has allocatable."""
    requests = [pod_requests(spec) for spec in specs]
    shared = [name for name in requests[0] if all(name in each for each in requests)]
    least = {name: min(each[name] for each in requests) for name in shared}
    places = sum(
        min((room.get(name, _ZERO) // amount for name, amount in least.items()), default=pods)
        for room in rooms.values()
    )
    return f"{count(pods, 'pod')} at its peak, room for {places}" if places < pods else None


def too_little(peak: Amounts, rooms: Mapping[str, Amounts]) -> str | None:
    total = _sum(rooms.values())
    for name, needed in peak.items():
        if needed > (there := total.get(name, _ZERO)):
            return f"{format_quantity(needed)} {name} needed at its peak, {format_quantity(there)} allocatable"
    return None


def total_of(pods: Iterable[Pods], charge_of: Callable[[Json], Amounts]) -> Amounts:
    return _sum(_times(charge_of(each.spec), each.number) for each in pods)


def _times(each: Amounts, number: int) -> Amounts:
    return {name: amount * number for name, amount in each.items()}


def _sum(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, _ZERO) + amount
    return total
