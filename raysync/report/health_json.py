"""Health for programs. Keys may be added within a format version, and none is removed or changes its meaning."""

from raysync.document import Json
from raysync.health.model import (
    ApplicationHealth,
    Cause,
    ChildHealth,
    Health,
    LeavingWorker,
    OldConfig,
    RunHealth,
    ServiceHealth,
    Status,
    Timeline,
    WorkloadHealth,
)
from raysync.report.app_json import app_json
from raysync.report.plan_json import revision_json, target_json
from raysync.report.times import time_json

FORMAT = 1


def status_json(status: Status) -> Json:
    leases = [
        {"app": each.owner.app, "stateNamespace": each.owner.state_namespace, "holder": each.identity or None}
        for each in status.leases
    ]
    return {
        "formatVersion": FORMAT,
        "time": time_json(status.at),
        "kubernetes": status.target and target_json(status.target),
        "apps": list(map(app_json, status.apps)),
        "clusters": list(map(_cluster, status.clusters)),
        "workloads": list(map(_workload, status.workloads)),
        "leases": leases,
        "notes": list(status.notes),
    }


def _cluster(health: Health) -> Json:
    head, dashboard = health.leaving_head, health.dashboard
    return {
        "namespace": health.key.namespace,
        "name": health.key.name,
        "app": health.owner and health.owner.app,
        "driver": health.driver,
        "state": health.state,
        "revision": health.revision and revision_json(health.revision),
        "paused": health.paused,
        "blocked": _blocked(health),
        "groups": [
            {"name": each.name, "wanted": each.wanted, "ready": each.ready, "outdated": each.outdated}
            for each in health.groups
        ],
        "causes": list(map(_cause, health.causes)),
        "leaving": list(map(_leaving, health.leaving)),
        "leavingHead": head and {"pod": head.pod, "cordonedNode": head.cordoned_node, "waitsFor": head.waits_for},
        "oldConfig": list(map(_old_config, health.old_configs)),
        "dashboard": dashboard and {"address": dashboard.address, "portForward": dashboard.port_forward},
        "timeline": health.timeline and _timeline(health.timeline),
        "notes": list(health.notes),
    }


def _old_config(old: OldConfig) -> Json:
    return {
        "kind": old.kind,
        "name": old.name,
        "writtenAt": time_json(old.written_at),
        "certain": old.is_certain,
        "use": old.use,
        "pods": list(old.pods),
    }


def _blocked(health: Health | WorkloadHealth) -> Json | None:
    if not (blocked := health.blocked):
        return None
    return {"reason": blocked.code, "summary": blocked.summary, "changes": blocked.changes, "approved": health.approved}


def _workload(health: WorkloadHealth) -> Json:
    return {
        "kind": health.kind,
        "namespace": health.key.namespace,
        "name": health.key.name,
        "app": health.owner and health.owner.app,
        "state": health.state,
        "revision": health.revision and revision_json(health.revision),
        "paused": health.paused,
        "blocked": _blocked(health),
        "service": health.service and _service(health.service),
        "run": health.run and _run(health.run),
        "causes": list(map(_cause, health.causes)),
        "clusters": list(map(_child, health.clusters)),
        "notes": list(health.notes),
    }


def _service(service: ServiceHealth) -> Json:
    not_live = [{"field": each.field or None, "summary": each.cause, "next": each.remedy} for each in service.not_live]
    return {"serving": service.serving, "upgrade": service.upgrade, "notLive": not_live}


def _run(run: RunHealth) -> Json:
    return {
        "outcome": run.outcome,
        "jobId": run.job_id,
        "cluster": run.cluster,
        "startedAt": time_json(run.started_at),
        "endedAt": time_json(run.ended_at),
        "fromRecord": run.from_record,
    }


def _child(child: ChildHealth) -> Json:
    return {
        "name": child.name,
        "role": child.role,
        "trafficPercent": child.traffic_percent,
        "applications": list(map(_application, child.applications)),
        "health": child.health and _cluster(child.health),
    }


def _application(application: ApplicationHealth) -> Json:
    return {
        "name": application.name,
        "status": application.status,
        "message": application.message,
        "deployments": [
            {"name": each.name, "status": each.status, "message": each.message} for each in application.deployments
        ],
    }


def _cause(cause: Cause) -> Json:
    return {
        "code": cause.code,
        "fault": cause.is_fault,
        "final": cause.final,
        "summary": cause.summary,
        "evidence": cause.evidence,
        "next": cause.next_step,
        "groups": cause.groups,
        "pods": cause.pods,
        "waitingWorkers": cause.waiting,
    }


def _leaving(worker: LeavingWorker) -> Json:
    return {
        "pod": worker.pod,
        "group": worker.group,
        "state": worker.state,
        "work": worker.work,
        "cordonedAt": time_json(worker.cordoned_at),
        "cordonedNode": worker.cordoned_node,
    }


def _timeline(timeline: Timeline) -> Json:
    rows = [
        {
            "group": row.group,
            "rank": row.rank or None,
            "pod": row.pod,
            "ready": row.ready,
            "spans": [{"phase": span.phase.name.lower(), "start": span.start, "end": span.end} for span in row.spans],
        }
        for row in timeline.rows
    ]
    return {"criticalPath": timeline.critical_path, "rows": rows, "notes": timeline.notes}
