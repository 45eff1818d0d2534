"""Forgets a cluster or workload and leaves it running. Pods keep their hashes, so adopting it again restarts none."""

from raysync.plan.protection import own_budget, unmark
from raysync.plan.requests.steps import forget_requests
from raysync.plan.steps import MAIN, Stage, Step, Verb, delete, key_of, relabel
from raysync.spec.model import Key, WorkloadKind
from raysync.state import labels, rayjob
from raysync.state.kinds import DISRUPTION_BUDGET, POD, RAYCLUSTER, RECORD, WORKLOAD_KINDS, WORKLOAD_RECORD, Kind
from raysync.state.labels import Owner
from raysync.state.record import record_name
from raysync.state.snapshot import Object, ObservedCluster, ObservedWorkload
from raysync.state.workload_record import workload_record_name

_WORKLOAD_ANNOTATIONS = (labels.COMPANION, labels.APPLIED, labels.DERIVED, labels.OWN_ENTRIES, rayjob.RUN, rayjob.HELD)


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
    steps += forget_requests(observed.requests)
    if observed.record and observed.record.owner == owner:
        key = Key(owner.state_namespace, record_name(observed.record.key))
        steps.append(Step(Verb.DELETE, RECORD, key, Stage.FORGET, uid=observed.record.uid))
    return steps


def workload_release_steps(kind: WorkloadKind, key: Key, observed: ObservedWorkload, owner: Owner) -> list[Step]:
    """The record goes last, so that a run that dies half-way can be repeated. No step touches a spec."""
    children = (child.raycluster for child in observed.children.values())
    # The operator has copied the workload's marks to them.
    steps = [_unmarked(RAYCLUSTER, each, owner, Stage.DISOWN) for each in children if each and each.owner == owner]
    if observed.live and observed.live.owner == owner:
        steps.append(_unmarked(WORKLOAD_KINDS[kind], observed.live, owner, Stage.TIDY))
    steps += forget_requests(observed.requests)
    if observed.record and observed.record.owner == owner:
        secret = Key(owner.state_namespace, workload_record_name(kind, key))
        steps.append(Step(Verb.DELETE, WORKLOAD_RECORD, secret, Stage.FORGET, uid=observed.record.uid))
    return steps


def _unmarked(kind: Kind, live: Object, owner: Owner, stage: Stage) -> Step:
    removed = {"labels": dict.fromkeys(owner.labels), "annotations": dict.fromkeys(_WORKLOAD_ANNOTATIONS)}
    return Step(Verb.PATCH, kind, key_of(live.body), stage, {"metadata": {"uid": live.uid, **removed}})


def _end_protection(observed: ObservedCluster, owner: Owner) -> list[Step]:
    """Nobody will move these pods off a cordoned node any more, so their protection would block its drain for ever."""
    operated = observed.raycluster is not None and observed.raycluster.owner == owner
    pods = (pod for pod in observed.pods if pod.owner == owner or (operated and pod.made_by_operator))
    # Before they are disowned, or a second run would pass them over.
    steps = unmark((pod for pod in pods if not pod.terminating), Stage.DISOWN, MAIN)
    if budget := own_budget(observed, owner):
        steps.append(delete(DISRUPTION_BUDGET, budget, Stage.TIDY))
    return steps
