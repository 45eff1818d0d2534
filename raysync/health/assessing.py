"""A cluster's Health. It is judged from the pods, never from a RayCluster's status, which latches."""

from dataclasses import replace

from raysync.health.diagnosis import diagnose
from raysync.health.evidence import Evidence, Witness
from raysync.health.model import Code, GroupHealth, Health, State, cause
from raysync.health.timeline import timeline_of
from raysync.plan.cluster import situation_of
from raysync.plan.fleet import Intent
from raysync.plan.options import Options
from raysync.plan.situation import Situation
from raysync.plan.world import World
from raysync.spec.model import HEAD, Group, Key
from raysync.state.labels import Owner
from raysync.state.operated import Operated
from raysync.state.record import Record, UnreadableRecord
from raysync.state.snapshot import Live


def owner_of(live: Live) -> Owner | None:
    owners = (
        live.record and live.record.owner,
        live.raycluster and live.raycluster.owner,
        *(p.owner for p in live.pods),
    )
    return next((each for each in owners if isinstance(each, Owner)), None)


def assess(key: Key, live: Live, world: World, witness: Witness, *, ask_ray: bool, timeline: bool = False) -> Health:
    situation, owner = _situation(key, live, world), owner_of(live)
    record, cluster = situation.record, situation.recorded
    groups, missing = _groups(situation)
    evidence = Evidence(situation, witness)
    causes = diagnose(evidence, missing, ask_ray)
    if isinstance(live.record, UnreadableRecord):
        causes.insert(0, cause(Code.CONFLICT, live.record.problem.cause, (), live.record.problem.remedy))
    outdated = {pod.name for pod in situation.pods if _is_outdated(situation, pod.group, pod.hash)}
    # A pod that is about to be replaced is no reason to give up.
    causes = [replace(each, final=False) if each.pods and outdated.issuperset(each.pods) else each for each in causes]
    if any(each.is_fault for each in causes):
        state = State.DEGRADED
    elif cluster and cluster.suspended and not any(pod.alive for pod in situation.pods):
        state = State.SUSPENDED
    else:
        settled = all(each.ready >= each.wanted and not each.outdated for each in groups)
        state = State.READY if settled and not (cluster and cluster.suspended) else State.PROGRESSING
    drawn = timeline_of(evidence) if timeline else None
    notes = [f"not seen: {', '.join(evidence.unseen)}"] if evidence.unseen else []
    if not cluster:
        notes.append("no record was read, so the wanted numbers are those of the pods that exist")
    return Health(
        key,
        situation.driver,
        state,
        owner,
        revision=record.revision if record else None,
        paused=bool(record and record.paused),
        blocked=record.blocked if record else None,
        approved=bool(record and record.approved_request),
        groups=tuple(groups),
        causes=tuple(causes),
        timeline=drawn,
        notes=tuple(notes),
    )


def _situation(key: Key, live: Live, world: World) -> Situation:
    spec = live.record.cluster if isinstance(live.record, Record) else None
    if not spec and live.raycluster and not any(pod.direct for pod in live.pods):
        spec = Operated(live.raycluster).cluster
    options = Options(owner_of(live) or Owner("", ""), key.namespace)
    situation = situation_of(Intent(key, cluster=spec), live, options, world)
    return situation if spec else replace(situation, pods=tuple(pod for pod in live.pods if pod.group))


def _is_outdated(situation: Situation, group: str, pod_hash: str) -> bool:
    cluster = situation.recorded
    return cluster is not None and all((each.name, each.template.hash) != (group, pod_hash) for each in cluster.groups)


def _groups(situation: Situation) -> tuple[list[GroupHealth], dict[str, tuple[Group, int]]]:
    cluster = situation.recorded
    specs = {group.name: group for group in cluster.groups} if cluster else {}
    groups, missing = [], {}
    for name in dict.fromkeys([HEAD, *specs, *sorted(situation.workers)]):
        pods = [
            pod for pod in (situation.heads if name == HEAD else situation.workers.get(name, ())) if not pod.terminating
        ]
        wanted, spec = 0 if cluster else max(len(pods), name == HEAD), specs.get(name)
        outdated = len(pods) if cluster else 0
        if cluster and spec:
            wanted = spec.replicas if name == HEAD else situation.size_of(cluster, spec)[0] * spec.template.hosts
            outdated = sum(not pod.follows(spec.template) for pod in pods)
            if len(pods) < wanted:
                missing[name] = (spec, wanted - len(pods))
        if spec or pods or name == HEAD:
            groups.append(GroupHealth(name, wanted, sum(pod.ready for pod in pods), outdated))
    return groups, missing
