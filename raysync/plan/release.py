"""Forgets a cluster and leaves it running. Its pods keep their hashes, so adopting it again restarts none."""

from raysync.plan.protection import own_budget, unmark
from raysync.plan.steps import MAIN, Stage, Step, Verb, delete, key_of, relabel
from raysync.spec.model import Key
from raysync.state.kinds import DISRUPTION_BUDGET, POD, RECORD
from raysync.state.labels import Owner
from raysync.state.record import record_name
from raysync.state.snapshot import ObservedCluster


def release_steps(observed: ObservedCluster, owner: Owner) -> list[Step]:
    """The head goes first: a cluster whose head is nobody's is left alone, so a run that dies half-way is harmless."""
    unowned = dict.fromkeys(owner.labels)
    steps = [
        relabel(
            POD, Key(pod.cluster.namespace, pod.name), pod.uid, unowned, Stage.HEAD if pod.is_head else Stage.WORKERS
        )
        for pod in observed.pods
        if pod.owner == owner and not pod.terminating
    ]
    steps += _end_protection(observed, owner)
    ours = ((kind, each) for kind, each in observed.objects if each.owner == owner and not each.is_companion)
    steps += [
        relabel(kind, key_of(each.body), each.uid, unowned, Stage.TIDY)
        for kind, each in ours
        if kind != DISRUPTION_BUDGET
    ]
    if observed.record and observed.record.owner == owner:
        key = Key(owner.state_namespace, record_name(observed.record.key))
        steps.append(Step(Verb.DELETE, RECORD, key, Stage.FORGET, uid=observed.record.uid))
    return steps


def _end_protection(observed: ObservedCluster, owner: Owner) -> list[Step]:
    """Nobody will move these pods off a cordoned node any more, so their protection would block its drain for ever."""
    operated = observed.raycluster is not None and observed.raycluster.owner == owner
    pods = (pod for pod in observed.pods if pod.owner == owner or (operated and pod.made_by_operator))
    # Before they are disowned, or a second run would pass them over.
    steps = unmark((pod for pod in pods if not pod.terminating), Stage.DISOWN, MAIN)
    if budget := own_budget(observed, owner):
        steps.append(delete(DISRUPTION_BUDGET, budget, Stage.TIDY))
    return steps
