"""Forgets a cluster and leaves it running. Its pods keep their hashes, so adopting it again restarts none."""

from raysync.plan.steps import Stage, Step, Verb, key_of, relabel
from raysync.spec.model import Key
from raysync.state.kinds import POD, RECORD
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
    ours = ((kind, each) for kind, each in observed.objects if each.owner == owner and not each.is_companion)
    steps += [relabel(kind, key_of(each.body), each.uid, unowned, Stage.TIDY) for kind, each in ours]
    if observed.record and observed.record.owner == owner:
        key = Key(owner.state_namespace, record_name(observed.record.key))
        steps.append(Step(Verb.DELETE, RECORD, key, Stage.FORGET, uid=observed.record.uid))
    return steps
