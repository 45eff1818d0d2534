"""Plans one key. The plan of a changed ConfigMap or Secret also depends on the clusters that read it."""

from functools import cache
from typing import Any

from raysync.engine.desired import DesiredState, WorkKey
from raysync.engine.handlers import handler_of
from raysync.engine.handlers.companion import DesiredCompanion
from raysync.engine.handlers.interface import Inputs
from raysync.engine.informers import Informers
from raysync.plan.desired import DesiredCluster
from raysync.plan.model import Action, CompanionPlan, ItemPlan
from raysync.spec.config import CONFIG_KINDS
from raysync.spec.model import Key
from raysync.values import replace


def plan_item(key: WorkKey, inputs: Inputs[Any, Any], desired: DesiredState, informers: Informers) -> ItemPlan:
    plan = handler_of(key).plan(inputs)
    if key.kind not in CONFIG_KINDS or not isinstance(plan, CompanionPlan):
        return plan
    if not isinstance(inputs.desired, DesiredCompanion) or plan.effect.action not in (Action.UPDATE, Action.ADOPT):
        return plan
    # Imported late, since most plans change no ConfigMap.
    from raysync.drivers.config_gate import ConfigGate

    near = {each: item for each, item in desired.items.items() if each.namespace == key.namespace}
    companions = {each: item.companion for each, item in near.items() if isinstance(item, DesiredCompanion)}

    def is_applicable(other: WorkKey) -> bool:
        handler, item = handler_of(other), near[other]
        return not handler.plan(replace(inputs, desired=item, observed=handler.observe(item, informers))).blocks

    @cache
    def applicable() -> dict[tuple[str, Key], bool]:
        return {(each.kind, each.place): is_applicable(each) for each in companions}

    clusters = [item for item in near.values() if isinstance(item, DesiredCluster)]
    gate = ConfigGate(
        clusters, list(companions.values()), applicable, informers.observe, inputs.options, inputs.lookups
    )
    return gate.check(plan, inputs.desired.companion, inputs.observed)
