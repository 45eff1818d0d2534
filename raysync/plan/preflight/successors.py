"""Which running pods a plan deletes in order to make them again, and whether a quota would let their successors in."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.preflight.quota import Pods, charge, unused
from raysync.plan.rollout.head import why_workers_go
from raysync.spec import format_quantity
from raysync.spec.model import HEAD, Cluster, Group
from raysync.state.pod import Pod

_ZERO = Fraction(0)


def running_pods(context: ClusterContext, group: Group) -> list[Pod]:
    members = context.heads if group.name == HEAD else context.workers.get(group.name, ())
    return [pod for pod in members if pod.alive]


def replaced_by_change(context: ClusterContext, cluster: Cluster) -> list[Group]:
    """The groups whose pods go because of a change that is not recorded yet, and so has not begun."""
    recorded = context.recorded
    if not recorded or recorded is cluster or cluster.suspended:
        return []
    groups = [group for group in cluster.groups if running_pods(context, group)]
    new_head = context.head and cluster.head.template.hash not in (context.head.hash, recorded.head.template.hash)
    if (new_head and why_workers_go(recorded, cluster)) or context.driver.full_restart_reason(context, cluster):
        return groups
    known = {group.template.hash for group in recorded.groups}
    return [group for group in groups if group.template.hash not in known]


def replaced_unchanged(context: ClusterContext, cluster: Cluster) -> list[Group]:
    """The groups with a pod that goes although its template stays: it was edited, is restarted, or leaves its node."""
    evacuates = cluster.policy.protects_work and bool(context.observed.cordoned_nodes)
    if not evacuates and not any(pod.edited_images or pod.needs_fresh_start for pod in context.pods):
        return []

    def goes(pod: Pod, group: Group) -> bool:
        moves = evacuates and not pod.is_head and context.must_leave_its_node(pod)
        return moves or bool(pod.needs_fresh_start or pod.image_drift(group.template))

    return [group for group in cluster.groups if any(goes(pod, group) for pod in running_pods(context, group))]


def quota_shortfalls(
    quotas: Sequence[Json], after: Sequence[Pods], present: Sequence[Pods], replaced: Iterable[str]
) -> Iterator[str]:
    """`after` holds the pods that stay and the successors, but none that are added. `replaced` names groups."""
    names = set(replaced)
    for quota in quotas:
        for resource, free in unused(quota):
            needed, held = _total(quota, resource, after), _total(quota, resource, present)
            for_successors = _total(quota, resource, [each for each in after if each.group in names])
            if for_successors and needed > free + held:
                yield (
                    f"the ResourceQuota {quota['metadata']['name']} is too small for {resource}: "
                    f"{format_quantity(needed)} needed, {format_quantity(max(_ZERO, free + held))} available"
                )


def _total(quota: Json, resource: str, groups: Iterable[Pods]) -> Fraction:
    return sum((charge(quota, each.spec).get(resource, _ZERO) * each.number for each in groups), _ZERO)
