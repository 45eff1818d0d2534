"""Health for programs. Keys may be added within a format version, and none is removed or changes its meaning."""

from raysync.document import Json
from raysync.health.model import Cause, Health, LeavingWorker, Status, Timeline
from raysync.report.plan_json import revision_json, target_json

FORMAT = 1


def status_json(status: Status) -> Json:
    leases = [
        {"app": each.owner.app, "stateNamespace": each.owner.state_namespace, "holder": each.identity or None}
        for each in status.leases
    ]
    return {
        "formatVersion": FORMAT,
        "time": status.at.isoformat(timespec="seconds"),
        "kubernetes": status.target and target_json(status.target),
        "clusters": list(map(_cluster, status.clusters)),
        "leases": leases,
        "notes": list(status.notes),
    }


def _cluster(health: Health) -> Json:
    blocked, head = health.blocked, health.leaving_head
    return {
        "namespace": health.key.namespace,
        "name": health.key.name,
        "app": health.owner and health.owner.app,
        "driver": health.driver,
        "state": health.state,
        "revision": health.revision and revision_json(health.revision),
        "paused": health.paused,
        "blocked": blocked
        and {
            "reason": blocked.code,
            "summary": blocked.summary,
            "changes": blocked.changes,
            "approved": health.approved,
        },
        "groups": [
            {"name": each.name, "wanted": each.wanted, "ready": each.ready, "outdated": each.outdated}
            for each in health.groups
        ],
        "causes": list(map(_cause, health.causes)),
        "leaving": list(map(_leaving, health.leaving)),
        "leavingHead": head and {"pod": head.pod, "cordonedNode": head.cordoned_node, "waitsFor": head.waits_for},
        "timeline": health.timeline and _timeline(health.timeline),
        "notes": list(health.notes),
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
        "cordonedAt": worker.cordoned_at and worker.cordoned_at.isoformat(timespec="seconds"),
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
