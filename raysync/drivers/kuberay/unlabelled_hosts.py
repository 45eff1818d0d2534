"""Multi-host groups whose pods do not say which replica they belong to.

Through 1.5, or with RayMultiHostIndexing off, the operator keeps `replicas` times `numOfHosts` single pods. Planning
counts in replicas, so such pods are put together here. A later operator ignores them, and makes the group anew.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from raysync.plan.context import ClusterContext
from raysync.problems import Problem, warning
from raysync.state.pod import Pod
from raysync.values import replace

# No group of a manifest can end like this.
_LEFT_OVER = " (left over)"


def counts_single_pods(context: ClusterContext, group: str) -> bool:
    """Whether the operator that made the group's newest pod knows nothing of replicas."""
    pods = [pod for pod in context.observed.pods if pod.group == group]
    return bool(pods) and _is_unlabelled(max(pods, key=lambda pod: (pod.created_at, not _is_unlabelled(pod))))


def with_replicas(context: ClusterContext) -> ClusterContext:
    judged: dict[str, Pod] = {}
    for group in {pod.group for pod in context.pods if not pod.is_head and _is_unlabelled(pod)}:
        pods = [pod for pod in context.workers[group] if not pod.named_for_deletion]
        if (hosts := _hosts(context, group, pods)) == 1:
            continue
        if counts_single_pods(context, group):
            judged |= {pod.uid: pod for pod in _as_replicas(context, group, pods, hosts)}
        else:
            # The operator neither counts nor deletes them, so they leave as a removed group's pods do.
            judged |= {pod.uid: replace(pod, group=group + _LEFT_OVER) for pod in pods if _is_unlabelled(pod)}
    return replace(context, pods=tuple(judged.get(pod.uid, pod) for pod in context.pods)) if judged else context


def left_over(context: ClusterContext) -> Iterator[Problem]:
    for name, pods in context.workers.items():
        if name.endswith(_LEFT_OVER) and any(pod.alive for pod in pods):
            group = name.removesuffix(_LEFT_OVER)
            yield warning(
                f"the operator no longer counts the pods that an older one made for group {group}, so they go"
            )


def _is_unlabelled(pod: Pod) -> bool:
    return not pod.replica_name and pod.index < 0


def _hosts(context: ClusterContext, group: str, pods: Iterable[Pod]) -> int:
    if context.raycluster and group in context.raycluster.groups:
        return int(context.raycluster.groups[group].get("numOfHosts", 1))
    # The group was removed, and may be coming back.
    return next((template.hosts for template in map(context.template_of, pods) if template), 1)


def _as_replicas(context: ClusterContext, group: str, pods: Sequence[Pod], hosts: int) -> Iterator[Pod]:
    groups = context.wanted.workers if context.wanted else ()
    named_in_git = {name for each in groups if each.name == group for name in each.workers_to_delete}
    alive = [pod for pod in pods if pod.alive]
    # Naming a pod is consent to end that one, and not whichever is put beside it.
    yield from (replace(pod, replica_name="") for pod in alive if pod.name in named_in_git)
    others = [pod for pod in alive if pod.name not in named_in_git]
    for number, together in enumerate(_by_slice(others) or _by_age(context, group, others, hosts)):
        for host, pod in enumerate(together):
            yield replace(pod, replica_name=f"{group}/{number}", host=host)


def _by_slice(pods: Sequence[Pod]) -> list[list[Pod]] | None:
    """GKE's TPU webhook knows which hosts work together. None if it has not labelled them all."""
    if not all(pod.tpu_slice for pod in pods):
        return None
    slices = defaultdict(list)
    for pod in pods:
        slices[pod.tpu_slice].append(pod)
    return list(slices.values())


def _by_age(context: ClusterContext, group: str, pods: Sequence[Pod], hosts: int) -> list[list[Pod]]:
    """Pods that have to go come first, so that each keeps its companions from one round to the next."""
    mark = context.raycluster.mark(group) if context.raycluster else ""
    replacing = context.record.replacing if context.record else None

    def order(pod: Pod) -> tuple[bool, bool, bool, str, str]:
        goes_with_head = replacing is not None and pod.uid in replacing.uids
        return not goes_with_head, not pod.cordoned, pod.hash == mark, pod.created_at, pod.name

    ordered = sorted(pods, key=order)
    return [ordered[start : start + hosts] for start in range(0, len(ordered), hosts)]
