"""Plans everything once and writes nothing. `plan` prints this, and `apply` shows it before it starts."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from raysync.engine.app import App
from raysync.engine.desired import ABSENT, INVENTORY_KEYS, RECORDING, DesiredState, WorkKey
from raysync.engine.handlers import handler_of
from raysync.engine.handlers.interface import Inputs
from raysync.engine.handlers.workload import KEY_KINDS
from raysync.engine.planning import plan_item
from raysync.plan.lookups import Forbidden, Lookups, Stale
from raysync.plan.model import ClusterPlan, InventoryPlan, ItemPlan, Plan, WorkloadPlan
from raysync.plan.options import is_name_of
from raysync.plan.preflight.quota import check_together
from raysync.problems import Failure, Problem
from raysync.spec.model import Key
from raysync.state.kinds import QUOTA, RAYCLUSTER


def preview(app: App, desired: DesiredState) -> Plan:
    companion_keys, cluster_keys, workload_keys = _keys(desired)
    known = [(KEY_KINDS.get(key.kind, RAYCLUSTER.name), key.place) for key in (*cluster_keys, *workload_keys)]
    if unknown := [name for name in app.options.clusters if not any(is_name_of(name, *each) for each in known)]:
        raise Failure(f"neither the source nor the app has a cluster named {unknown[0]}", "Check --cluster.")
    lookups = app.lookups(desired)

    def plan(key: WorkKey, applied: Mapping[tuple[str, Key], bool]) -> Any:
        try:
            return plan_as_listed(key, applied)
        except Stale:
            handler_of(key).reread(desired.items[key], app.informers)
            return plan_as_listed(key, applied)

    def plan_as_listed(key: WorkKey, applied: Mapping[tuple[str, Key], bool]) -> Any:
        handler, item = handler_of(key), desired.items[key]
        inputs = Inputs(item, handler.observe(item, app.informers), app.options, lookups, applied)
        return plan_item(key, inputs, desired, app.informers)

    with ThreadPoolExecutor(app.client.concurrency) as pool:
        companions = tuple(pool.map(lambda key: plan(key, {}), companion_keys))
        applied = {(key.kind, key.place): not each.blocks for key, each in zip(companion_keys, companions, strict=True)}
        clusters = tuple(pool.map(lambda key: plan(key, applied), cluster_keys))
        workloads = tuple(pool.map(lambda key: plan(key, applied), workload_keys))
    recording, absent = (plan(key, applied) if key in desired.items else InventoryPlan() for key in INVENTORY_KEYS)
    warnings = (*_shared_quotas([*clusters, *workloads], lookups), *recording.warnings, *absent.warnings)
    return Plan(
        app.options, desired.revision, clusters, companions, warnings, app.client.target, workloads, recording, absent
    )


def plans_by_key(desired: DesiredState, plan: Plan) -> dict[WorkKey, ItemPlan]:
    """The parts of a preview of `desired`."""
    parts: list[ItemPlan] = [*plan.companions, *plan.clusters, *plan.workloads]
    found = dict(zip([key for keys in _keys(desired) for key in keys], parts, strict=True))
    return found | {
        key: part for key, part in ((RECORDING, plan.recording), (ABSENT, plan.absent)) if key in desired.items
    }


def _keys(desired: DesiredState) -> tuple[list[WorkKey], list[WorkKey], list[WorkKey]]:
    """Of the companions, of the clusters, and of the RayServices and RayJobs."""
    keys = [key for key in desired.items if key not in INVENTORY_KEYS]
    companions = [key for key in keys if handler_of(key).is_companion]
    workloads = [key for key in keys if key.kind in KEY_KINDS]
    clusters = [key for key in keys if not handler_of(key).is_companion and key.kind not in KEY_KINDS]
    return companions, clusters, workloads


def _shared_quotas(plans: Collection[ClusterPlan | WorkloadPlan], lookups: Lookups) -> list[Problem]:
    problems = []
    for namespace in sorted({plan.key.namespace for plan in plans if plan.growth}):
        growths = [plan.growth for plan in plans if plan.key.namespace == namespace]
        with suppress(Forbidden):
            problems += check_together(namespace, lookups.listing(QUOTA, namespace), growths)
    return problems
