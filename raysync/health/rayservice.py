"""A RayService's health. Its applications decide it, since a RayCluster says ready whether or not they deploy."""

from collections.abc import Iterator

from raysync.health.causes import workload
from raysync.health.model import (
    ApplicationHealth,
    Cause,
    ChildHealth,
    Code,
    DeploymentHealth,
    Health,
    Role,
    ServiceHealth,
    State,
    Upgrade,
    WorkloadHealth,
    WorkloadState,
    cause,
    safe_ends,
    safe_line,
    telling_lines,
)
from raysync.health.workload_evidence import WorkloadEvidence, without_final_causes
from raysync.plan.workload.service.made_once import read_service
from raysync.plan.workload.service.not_live import not_live
from raysync.plan.workload.service.view import CLUSTER, ServiceView, Strategy, strategy_of
from raysync.problems import Problem
from raysync.spec.kueue import marks
from raysync.spec.model import HEAD
from raysync.state.kinds import SERVICE
from raysync.state.rayservice import Application, LiveRayService, ServeCluster, ServeState
from raysync.state.snapshot import Object, ObservedCluster
from raysync.values import replace

_MOST_DEPLOYMENTS = 3


def service_health(evidence: WorkloadEvidence, service: LiveRayService) -> WorkloadHealth:
    children = tuple(_children(evidence, service))
    is_queued = _is_queued(service, children)
    is_serving = service.is_ready or service.endpoints > 0
    causes = _operator_causes(evidence, service)
    if is_queued:
        causes.append(workload.why_queued(evidence, service.resource))
    causes += _application_causes(service)
    about = ServiceHealth(is_serving, _upgrade(service), _not_live(evidence, service))
    health = WorkloadHealth(
        evidence.kind, evidence.key, WorkloadState.PROGRESSING, service=about, causes=tuple(causes), clusters=children
    )
    if any(each.is_fault for each in health.all_causes):
        return replace(health, state=WorkloadState.DEGRADED)
    if service.is_suspended:
        return replace(health, state=WorkloadState.SUSPENDED)
    if service.is_suspending:
        return replace(health, causes=(cause(Code.STARTING, "the operator is suspending it"),))
    if is_serving:
        return replace(health, state=WorkloadState.SERVING)
    if is_queued:
        return replace(health, state=WorkloadState.QUEUED)
    if service.spec.get(CLUSTER, {}).get("suspend"):
        return replace(health, state=WorkloadState.SUSPENDED)
    if health.all_causes:
        return health
    if service.active:
        step = "Check that an application has a replica, and that the operator reaches the head's dashboard."
        idle = cause(Code.NOT_SERVING, "no pod takes requests", (), step)
        return replace(health, state=WorkloadState.DEGRADED, causes=(idle,))
    step = "If this lasts, check that the operator reaches the head's dashboard."
    return replace(health, causes=(cause(Code.STARTING, "waiting for the operator to deploy it", (), step),))


def _is_queued(service: LiveRayService, children: tuple[ChildHealth, ...]) -> bool:
    """Kueue suspends the nested cluster, and not the RayService."""
    is_held = service.spec.get(CLUSTER, {}).get("suspend") or any(
        each.health and each.health.state is State.QUEUED for each in children
    )
    return bool(marks.queue_of(service.resource.body) and is_held and not service.spec.get("suspend"))


def _upgrade(service: LiveRayService) -> Upgrade | None:
    if service.is_rolling_back:
        return Upgrade.ROLLING_BACK
    if not service.is_upgrading:
        return None
    return Upgrade.INCREMENTAL if strategy_of(service.spec) is Strategy.INCREMENTAL else Upgrade.SECOND_CLUSTER


def _not_live(evidence: WorkloadEvidence, service: LiveRayService) -> tuple[Problem, ...]:
    memory = evidence.record.memory if evidence.record else {}
    view = ServiceView.of(service.resource, evidence.observed.children, memory)
    neighbours = next(iter(evidence.observed.children.values()), ObservedCluster())

    def find_service(name: str) -> Object | None:
        # That none was listed may only mean that Services are not listed there.
        return neighbours.find(SERVICE, name) or read_service(evidence.lookups, evidence.key.namespace, name)

    edits = not_live(view, find_service)
    return tuple(replace(each, cause=safe_line(each.cause)) for each in edits)


def _children(evidence: WorkloadEvidence, service: LiveRayService) -> Iterator[ChildHealth]:
    if active := service.active:
        # The applications may deploy without a broken worker, and an upgrade needs nothing of this cluster.
        needed = HEAD if service.is_seen_by_operator and not service.pending else None
        health = without_final_causes(evidence.child(active.name), but_of=needed)
        yield _child(active, Role.ACTIVE, health, usual_percent=100)
    if pending := service.pending:
        health = evidence.child(pending.name)
        # Once the operator has read the last edit, it may replace this cluster.
        health = health if service.is_seen_by_operator else without_final_causes(health)
        yield _child(pending, Role.PENDING, health, usual_percent=0)
    in_use = {each.name for each in (active, pending) if each}
    yield from (ChildHealth(name, Role.RETIRED) for name in evidence.observed.children if name not in in_use)


def _child(cluster: ServeCluster, role: Role, health: Health | None, usual_percent: int) -> ChildHealth:
    percent = usual_percent if cluster.traffic_percent is None else cluster.traffic_percent
    applications = tuple(map(_application, cluster.applications.values()))
    return ChildHealth(cluster.name, role, health and _as_part_of_service(health), percent, applications)


def _as_part_of_service(health: Health) -> Health:
    if health.state is State.QUEUED:
        # The service tells of its queue, with a command that finds the right Workload.
        return replace(health, causes=tuple(each for each in health.causes if each.code is not Code.QUEUED))
    if health.causes and all(each.code is Code.NO_REPLICA for each in health.causes):
        return replace(health, state=State.READY)
    return health


def _application(application: Application) -> ApplicationHealth:
    deployments = (
        DeploymentHealth(safe_line(each.name), safe_line(each.state), safe_ends(each.message))
        for each in application.deployments
    )
    name, state = safe_line(application.name), safe_line(application.state)
    return ApplicationHealth(name, state, safe_ends(application.message), tuple(deployments))


def _operator_causes(evidence: WorkloadEvidence, service: LiveRayService) -> list[Cause]:
    if service.timeout:
        step = (
            "No edit revives it. Mend what kept it from starting, and delete the RayService so that it is made again."
        )
        return [cause(Code.NOT_SERVING, "the operator has given up on it", [service.timeout], step, final=True)]
    # The condition outlives a corrected spec, but the operator notes a generation only when that is valid.
    if service.rejection and not service.is_seen_by_operator:
        return [workload.invalid(evidence, service.rejection)]
    return workload.operator_trouble(evidence, service.resource)


def _application_causes(service: LiveRayService) -> Iterator[Cause]:
    for cluster in filter(None, (service.active, service.pending)):
        where = f" on cluster {cluster.name}" if service.is_upgrading else ""
        for application in cluster.applications.values():
            subject, said = f"application {application.name}", telling_lines(application.explanation)
            if application.cannot_deploy:
                step = "Correct serveConfigV2, or the code that it names."
                yield cause(Code.DEPLOY_FAILED, f"{subject} cannot deploy{where}", said, step)
            elif application.state == ServeState.UNHEALTHY:
                step = "Look at its replicas' logs in Ray's dashboard."
                yield cause(Code.APPLICATION_UNHEALTHY, f"{subject} is unhealthy{where}", said, step)
            elif not application.is_running:
                # A deployment says so when no node has room for its replicas.
                waits = [each.message for each in application.deployments if each.state != ServeState.HEALTHY]
                doing = "being deleted" if application.state == "DELETING" else "deploying"
                yield cause(Code.DEPLOYING, f"{subject} is {doing}{where}", waits[:_MOST_DEPLOYMENTS])
