"""A cluster's Health. It is judged from the pods, never from a RayCluster's status, which latches."""

from raysync.drivers.planning import context_of
from raysync.health.causes.deletion import deletion_cause
from raysync.health.causes.queueing import why_queued
from raysync.health.dashboard import dashboard_of
from raysync.health.diagnosis import diagnose
from raysync.health.evidence import Evidence, PodLookups
from raysync.health.leaving import is_being_moved, leaving_head, leaving_workers
from raysync.health.model import Code, GroupHealth, Health, State, cause
from raysync.health.old_config import old_configs
from raysync.health.timeline import timeline_of
from raysync.plan.config.noticing import with_config
from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.lookups import Lookups
from raysync.plan.options import Options
from raysync.plan.requests.describing import standing_requests
from raysync.plan.requests.pausing import PauseState
from raysync.spec.model import HEAD, Group, Key
from raysync.state.labels import Owner
from raysync.state.raycluster import LiveRayCluster
from raysync.state.record import Record, UnreadableRecord
from raysync.state.snapshot import ObservedCluster
from raysync.values import replace


def owner_of(observed: ObservedCluster) -> Owner | None:
    owners = (
        observed.record and observed.record.owner,
        observed.raycluster and observed.raycluster.owner,
        *(p.owner for p in observed.pods),
        *(each.owner for each in observed.services if each.terminating and not each.is_companion),
    )
    return next((each for each in owners if isinstance(each, Owner)), None)


def assess(
    key: Key,
    observed: ObservedCluster,
    lookups: Lookups,
    pod_lookups: PodLookups,
    *,
    ask_ray: bool,
    timeline: bool = False,
) -> Health:
    return assess_in(recorded_context(key, observed, lookups), pod_lookups, ask_ray=ask_ray, timeline=timeline)


def assess_in(context: ClusterContext, pod_lookups: PodLookups, *, ask_ray: bool, timeline: bool = False) -> Health:
    key, observed, lookups = context.key, context.observed, context.lookups
    owner = owner_of(observed)
    if owner and (deletion := deletion_cause(observed, owner, lookups.now())):
        state = State.DEGRADED if deletion.is_fault else State.PROGRESSING
        return Health(key, context.driver.name, state, owner, causes=(deletion,))
    record, cluster = context.record, context.recorded
    groups, missing = _groups(context)
    evidence = Evidence(context, pod_lookups)
    suspension = context.driver.suspension(context)
    causes = diagnose(evidence, {} if suspension else missing, ask_ray)
    if suspension and suspension.queue:
        causes.append(why_queued(evidence, suspension))
    if isinstance(observed.record, UnreadableRecord):
        causes.insert(0, cause(Code.CONFLICT, observed.record.problem.cause, (), observed.record.problem.remedy))
    moving = {pod.name for pod in context.pods if not pod.terminating and is_being_moved(context, pod)}
    going = moving | {pod.name for pod in context.pods if _is_outdated(context, pod.group, pod.hash)}
    # A pod that is about to be replaced is no reason to give up.
    causes = [replace(each, final=False) if each.pods and going.issuperset(each.pods) else each for each in causes]
    if any(each.is_fault for each in causes):
        state = State.DEGRADED
    elif suspension:
        state = State.QUEUED if suspension.queue else State.SUSPENDED
    elif cluster and cluster.suspended and not any(pod.alive for pod in context.pods):
        state = State.SUSPENDED
    else:
        settled = not moving and all(each.ready >= each.wanted and not each.outdated for each in groups)
        state = State.READY if settled and not (cluster and cluster.suspended) else State.PROGRESSING
    drawn = timeline_of(evidence) if timeline else None
    behind = old_configs(evidence) if ask_ray else []
    notes = [f"not seen: {', '.join(evidence.unseen)}"] if evidence.unseen else []
    if suspension and not suspension.queue:
        notes.append(str(suspension))
    if not cluster:
        notes.append("no record was read, so the wanted numbers are those of the pods that exist")
    return Health(
        key,
        context.driver.name,
        state,
        owner,
        revision=record.revision if record else None,
        paused=bool(PauseState.of(observed, lookups.now()).annotation),
        blocked=record.blocked if record else None,
        approved=bool(record and record.approved_request),
        groups=tuple(groups),
        causes=tuple(causes),
        leaving=tuple(leaving_workers(context)) if ask_ray else (),
        leaving_head=leaving_head(context) if ask_ray else None,
        timeline=drawn,
        notes=(*standing_requests(observed, cluster, lookups.now()), *notes),
        old_configs=tuple(behind),
        dashboard=dashboard_of(observed),
    )


def recorded_context(key: Key, observed: ObservedCluster, lookups: Lookups) -> ClusterContext:
    """The cluster as planning would find it if Git said what the record does."""
    spec = observed.record.cluster if isinstance(observed.record, Record) else None
    if not spec and observed.raycluster and not any(pod.direct for pod in observed.pods):
        spec = LiveRayCluster(observed.raycluster).cluster
    options = Options(owner_of(observed) or Owner("", ""), key.namespace)
    desired = DesiredCluster(key, cluster=spec)
    context = with_config(context_of(desired, observed, options, lookups), desired)
    return context if spec else replace(context, pods=tuple(pod for pod in observed.pods if pod.group))


def _is_outdated(context: ClusterContext, group: str, pod_hash: str) -> bool:
    cluster = context.recorded
    return cluster is not None and all((each.name, each.template.hash) != (group, pod_hash) for each in cluster.groups)


def _groups(context: ClusterContext) -> tuple[list[GroupHealth], dict[str, tuple[Group, int]]]:
    cluster = context.recorded
    specs = {group.name: group for group in cluster.groups} if cluster else {}
    groups, missing = [], {}
    for name in dict.fromkeys([HEAD, *specs, *sorted(context.workers)]):
        pods = [
            pod for pod in (context.heads if name == HEAD else context.workers.get(name, ())) if not pod.terminating
        ]
        wanted, spec = 0 if cluster else max(len(pods), name == HEAD), specs.get(name)
        outdated = len(pods) if cluster else 0
        if cluster and spec:
            wanted = spec.replicas if name == HEAD else context.size_of(cluster, spec).replicas * spec.template.hosts
            outdated = sum(not pod.follows(spec.template) for pod in pods)
            if len(pods) < wanted:
                missing[name] = (spec, wanted - len(pods))
        if spec or pods or name == HEAD:
            groups.append(GroupHealth(name, wanted, sum(pod.ready for pod in pods), outdated))
    return groups, missing
