"""Plans everything once and writes nothing. `plan` prints this, and `apply` shows it before it starts."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from raysync.engine.app import App
from raysync.engine.desired import DesiredState, WorkKey
from raysync.engine.handlers import handler_of
from raysync.engine.handlers.interface import Inputs
from raysync.plan.lookups import Forbidden, Lookups
from raysync.plan.model import ClusterPlan, CompanionPlan, Plan
from raysync.plan.preflight.quota import check_together
from raysync.problems import Failure, Problem
from raysync.spec.model import Key
from raysync.state.kinds import QUOTA


def preview(app: App, desired: DesiredState) -> Plan:
    companion_keys, workload_keys = _keys(desired)
    names = {name for key in workload_keys for name in (key.name, str(key.place))}
    if unknown := [name for name in app.options.clusters if name not in names]:
        raise Failure(f"neither the source nor the app has a cluster named {unknown[0]}", "Check --cluster.")
    lookups = app.lookups(desired)

    def plan(key: WorkKey, applied: Mapping[tuple[str, Key], bool]) -> Any:
        handler, item = handler_of(key), desired.items[key]
        return handler.plan(Inputs(item, handler.observe(item, app.informers), app.options, lookups, applied))

    with ThreadPoolExecutor(app.client.concurrency) as pool:
        companions = tuple(pool.map(lambda key: plan(key, {}), companion_keys))
        applied = {(key.kind, key.place): not each.blocks for key, each in zip(companion_keys, companions, strict=True)}
        clusters = tuple(pool.map(lambda key: plan(key, applied), workload_keys))
    warnings = tuple(_shared_quotas(clusters, lookups))
    return Plan(app.options, desired.revision, clusters, companions, warnings, app.client.target)


def plans_by_key(desired: DesiredState, plan: Plan) -> dict[WorkKey, ClusterPlan | CompanionPlan]:
    """The parts of a preview of `desired`."""
    companion_keys, workload_keys = _keys(desired)
    parts: list[ClusterPlan | CompanionPlan] = [*plan.companions, *plan.clusters]
    return dict(zip([*companion_keys, *workload_keys], parts, strict=True))


def _keys(desired: DesiredState) -> tuple[list[WorkKey], list[WorkKey]]:
    """Of the companions, and of the workloads."""
    companions = [key for key in desired.items if handler_of(key).is_companion]
    return companions, [key for key in desired.items if not handler_of(key).is_companion]


def _shared_quotas(clusters: Collection[ClusterPlan], lookups: Lookups) -> list[Problem]:
    problems = []
    for namespace in sorted({plan.key.namespace for plan in clusters if plan.growth}):
        growths = [plan.growth for plan in clusters if plan.key.namespace == namespace]
        with suppress(Forbidden):
            problems += check_together(namespace, lookups.listing(QUOTA, namespace), growths)
    return problems
