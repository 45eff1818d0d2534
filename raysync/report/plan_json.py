"""A plan for programs. Keys may be added within a format version, and none is removed or changes its meaning."""

from collections.abc import Iterable

from raysync.document import Json, Revision
from raysync.plan.model import (
    Block,
    ClusterPlan,
    CompanionPlan,
    FieldChange,
    GroupEffect,
    ObjectEffect,
    Peak,
    PinEffect,
    Plan,
    Result,
    WorkloadEffect,
    WorkloadPlan,
    WorkloadResult,
)
from raysync.problems import Problem
from raysync.report.plan_text import pod_totals
from raysync.state.requests import stamp
from raysync.state.target import Target

FORMAT = 1


def plan_json(plan: Plan) -> Json:
    return {
        "formatVersion": FORMAT,
        "app": plan.options.owner.app,
        "stateNamespace": plan.options.owner.state_namespace,
        "kubernetes": plan.target and target_json(plan.target),
        "revision": revision_json(plan.revision),
        "changed": plan.changed,
        "pods": pod_totals(plan),
        "clusters": list(map(_cluster, plan.clusters)),
        "workloads": list(map(_workload, plan.workloads)),
        "companions": list(map(_companion, (*plan.companions, *plan.absent.objects.values()))),
        "warnings": problems_json(plan.warnings),
    }


def result_json(result: Result) -> Json:
    clusters = [
        {
            "namespace": each.key.namespace,
            "name": each.key.name,
            "created": each.created,
            "deleted": each.deleted,
            "blocked": _blocks(each.blocks),
            "errors": problems_json(each.problems),
        }
        for each in result.clusters
    ]
    return {
        "succeeded": result.succeeded,
        "clusters": clusters,
        "workloads": list(map(_workload_result, result.workloads)),
        "errors": problems_json(result.problems),
    }


def target_json(target: Target) -> Json:
    return {"context": target.context, "server": target.server}


def revision_json(revision: Revision) -> Json:
    return {"commit": revision.commit, "subject": revision.subject, "uncommitted": revision.uncommitted}


def problems_json(problems: Iterable[Problem]) -> list[Json]:
    return [
        {
            "severity": each.severity,
            "file": each.file,
            "line": each.line,
            "field": each.field,
            "cause": each.cause,
            "remedy": each.remedy,
        }
        for each in problems
    ]


def _cluster(plan: ClusterPlan) -> Json:
    return {
        "namespace": plan.key.namespace,
        "name": plan.key.name,
        "driver": plan.driver,
        "action": plan.action,
        "file": plan.file,
        "changes": _changes(plan.changes),
        "groups": list(map(_group, plan.groups)),
        "objects": list(map(_object, plan.objects)),
        "gang": plan.gang
        and {
            "scheduler": plan.gang.scheduler,
            "queue": plan.gang.queue,
            "pods": plan.gang.pods,
            "resources": dict(plan.gang.resources),
        },
        "peak": plan.peak and _peak(plan.peak),
        "blocked": _blocks(plan.blocks),
        "endsJobs": list(plan.ends_jobs.values()),
        "pin": plan.pin and _pin(plan.pin),
        "notes": list(plan.notes),
        "warnings": problems_json(plan.warnings),
    }


def _workload(plan: WorkloadPlan) -> Json:
    return {
        "kind": plan.kind,
        "namespace": plan.key.namespace,
        "name": plan.key.name,
        "action": plan.action,
        "file": plan.file,
        "changes": _changes(plan.changes),
        "effect": plan.effect and _effect(plan.effect),
        "notLive": problems_json(plan.not_live),
        "ends": list(plan.ends.values()),
        "blocked": _blocks(plan.blocks),
        "pin": plan.pin and _pin(plan.pin),
        "notes": list(plan.notes),
        "warnings": problems_json(plan.warnings),
    }


def _pin(pin: PinEffect) -> Json:
    return {
        "revision": revision_json(pin.revision),
        "by": pin.by,
        "at": stamp(pin.at),
        "holdsEdits": pin.holds_edits,
        "endsBecause": pin.ends_because,
    }


def _effect(effect: WorkloadEffect) -> Json:
    deployments = [
        {
            "application": each.application,
            "deployment": each.deployment,
            "action": each.action,
            "restartsReplicas": each.restarts_replicas,
        }
        for each in effect.deployments
    ]
    return {
        "consequence": effect.consequence,
        "summary": effect.summary,
        "deployments": deployments,
        "groups": list(map(_group, effect.groups)),
        "peak": effect.peak and _peak(effect.peak),
    }


def _workload_result(result: WorkloadResult) -> Json:
    return {
        "kind": result.kind,
        "namespace": result.key.namespace,
        "name": result.key.name,
        "written": result.written,
        "blocked": _blocks(result.blocks),
        "errors": problems_json(result.problems),
        "log": list(result.log),
    }


def _peak(peak: Peak) -> Json:
    return {"pods": peak.pods, "cpus": float(peak.cpus), "gpus": float(peak.gpus)}


def _group(group: GroupEffect) -> Json:
    return {
        "name": group.name,
        "wanted": group.wanted,
        "keep": group.kept,
        "create": group.create,
        "replace": list(group.replace),
        "delete": list(group.delete),
        "batch": group.batch,
        "surge": group.surge,
        "held": dict(group.held),
        "draining": dict(group.draining),
        "interrupted": dict(group.interrupted),
        "notes": list(group.notes),
    }


def _companion(plan: CompanionPlan) -> Json:
    return _object(plan.effect) | {"blocked": _blocks(plan.blocks), "notes": [str(plan.note)] if plan.note else []}


def _object(effect: ObjectEffect) -> Json:
    place = {"kind": effect.kind, "namespace": effect.key.namespace, "name": effect.key.name}
    return place | {"action": effect.action, "recreate": effect.recreate, "changes": _changes(effect.changes)}


def _changes(changes: Iterable[FieldChange]) -> list[Json]:
    return [{"group": each.group, "path": each.path, "before": each.before, "after": each.after} for each in changes]


def _blocks(blocks: Iterable[Block]) -> list[Json]:
    return [
        {"reason": each.reason, "cause": each.problem.cause, "remedy": each.problem.remedy, "waits": each.waits}
        for each in blocks
    ]
