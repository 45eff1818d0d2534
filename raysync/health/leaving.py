"""The pods that have to go and are still here, by the decision that planning makes from the record.

A decision only lists steps. None of them is taken here, so nothing is drained or written.
"""

from raysync.health.model import Leaving, LeavingHead, LeavingWorker, safe_line
from raysync.plan.context import ClusterContext
from raysync.plan.model import GroupEffect
from raysync.plan.protection import why_head_stays
from raysync.plan.rollout.decision import decide
from raysync.plan.rollout.head import HeadDecision
from raysync.spec.model import Cluster
from raysync.state.pod import Pod


def leaving_workers(context: ClusterContext) -> list[LeavingWorker]:
    """Held ones come first, then those that drain."""
    record, cluster = context.record, context.recorded
    if not record or not cluster or not _some_worker_has_to_go(context, cluster):
        return []
    head_decision = HeadDecision(replacing=record.replacing)
    leaving = []
    for roll in decide(context, cluster, head_decision, may_roll=True, frozen=False).rolls:
        going = {*roll.effect.replace, *roll.effect.delete}
        for pod in context.workers.get(roll.goal.name, ()):
            if pod.alive and pod.name in going and pod.uid not in head_decision.replaced_with_head:
                leaving.append(_described(context, pod, roll.effect))
    return sorted(leaving, key=lambda each: (list(Leaving).index(each.state), each.pod))


def leaving_head(context: ClusterContext) -> LeavingHead | None:
    """The head of a protected cluster, if its Kubernetes node is cordoned."""
    head, cluster, cordoned_nodes = context.head, context.recorded, context.observed.cordoned_nodes
    if not (head and head.alive and cluster and cluster.policy.protects_work and head.node in cordoned_nodes):
        return None
    awaited = why_head_stays(head, context.pods, cordoned_nodes, context.work)
    if not awaited and not head.evictable:
        awaited = "sync or an apply to let it go"
    return LeavingHead(head.name, head.node, awaited and safe_line(awaited))


def is_being_moved(context: ClusterContext, pod: Pod) -> bool:
    """It has to go whatever its template is: Ray has cordoned it, or its Kubernetes node is being emptied."""
    return not pod.is_head and (pod.cordoned or _is_evacuated(context, pod))


def _is_evacuated(context: ClusterContext, pod: Pod) -> bool:
    return bool(context.recorded and context.recorded.policy.protects_work) and context.must_leave_its_node(pod)


def _some_worker_has_to_go(context: ClusterContext, cluster: Cluster) -> bool:
    """Spares a cluster at rest the decision, and the questions to Ray that it takes."""
    specs = {group.name: group for group in cluster.workers}
    for name, pods in context.workers.items():
        alive, spec = [pod for pod in pods if pod.alive], specs.get(name)
        wanted = context.size_of(cluster, spec).replicas * spec.template.hosts if spec else 0
        if len(alive) > wanted:
            return True
        if spec and any(is_being_moved(context, pod) or not pod.follows(spec.template) for pod in alive):
            return True
    return False


def _described(context: ClusterContext, pod: Pod, effect: GroupEffect) -> LeavingWorker:
    work = effect.held.get(pod.name) or effect.draining.get(pod.name) or effect.interrupted.get(pod.name)
    if pod.name in effect.held:
        state = Leaving.HELD
    elif pod.cordoned:
        state = Leaving.DRAINING
    else:
        state = Leaving.WAITING
        # Planning leaves what the lists cannot tell to the raylet, but a reader must not take that for idle.
        work = work or context.work.on(pod)
    return LeavingWorker(
        pod.name,
        pod.group,
        state,
        work=tuple(map(safe_line, work or ())),
        cordoned_at=pod.drain.since if pod.drain and pod.cordoned else None,
        cordoned_node=pod.node if _is_evacuated(context, pod) else None,
    )
