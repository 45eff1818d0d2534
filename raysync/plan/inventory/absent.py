"""The companions of the inventory that the source does not have.

If the source is whole and valid, they have left it, and are reported or pruned. If not, they may still be in Git, and
one that has been deleted is restored.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from raysync.document import hold_on
from raysync.plan.authority import refusal_of
from raysync.plan.companions import plan_companion
from raysync.plan.desired import prune_refusal
from raysync.plan.inventory.recording import forget
from raysync.plan.inventory.use import Use, User, has_work_left
from raysync.plan.lookups import Forbidden, Lookups
from raysync.plan.model import Action, Block, CompanionPlan, InventoryPlan, ObjectEffect, Reason
from raysync.plan.options import Options
from raysync.plan.steps import Stage, Step, Verb
from raysync.problems import Failure, Problem, errors_in
from raysync.spec.annotations import PRUNE, policy_from
from raysync.spec.findings import nearest
from raysync.spec.ignored_fields import listed_in
from raysync.spec.kinds import group_of, is_always_companion, is_among, runs_once
from raysync.spec.model import Desired, Key, ObjectId
from raysync.state import labels
from raysync.state.inventory import Entry, Inventory
from raysync.state.kinds import CLAIM, NAMESPACE, RAYCLUSTER, Kind
from raysync.state.labels import Owner
from raysync.state.record import digest
from raysync.state.snapshot import Object
from raysync.text import count
from raysync.values import replace

# The annotations with which Helm, Flux and Argo CD are told to keep an object, each with the word that says so.
_KEPT_BY_OTHER_TOOLS = {
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "argocd.argoproj.io/sync-options": "Prune=false",
}


class Absent(NamedTuple):
    entry: Entry
    # None if Kubernetes no longer has that kind.
    kind: Kind | None


class DesiredAbsent(Struct, frozen=True):
    objects: tuple[Absent, ...]
    # What they have left. None if they are to be restored.
    source: Desired | None = None
    # How many clusters and workloads would be pruned too.
    other_deletions: int = 0
    # Each deletion that a plan has shown, with its `before`. None if no plan bounds this run.
    shown: frozenset[tuple[ObjectId, str]] | None = None


class ObservedAbsent(Struct, frozen=True):
    inventory: Inventory
    # Of those whose kind is listed. The others are asked for.
    listed: Mapping[ObjectId, Object | None]
    records: Sequence[User] = ()
    # The clusters and workloads that have a record, each with its app.
    recorded: Sequence[tuple[Owner, Key]] = ()
    # By kind and key, whether each companion of the source is, or will be, applied.
    applied: Mapping[tuple[str, Key], bool] = {}


def departed_from(source: Desired | None, inventory: Inventory, options: Options) -> list[Entry]:
    """None has left a source that is in doubt, or of which --cluster shows only a part."""
    if not source or errors_in(source.problems) or options.clusters:
        return []
    absent = _not_in(source, inventory)
    if options.only is not None:
        absent = [each for each in absent if each.id in options.only_departed]
    return [each for each in absent if options.namespaces is None or each.companion.namespace in options.namespaces]


def restorable(source: Desired | None, inventory: Inventory, options: Options) -> list[Entry]:
    """For a source that cannot be read, or is invalid."""
    absent = _not_in(source or Desired(), inventory) if options.continuous and not options.clusters else []
    return [
        each for each in absent if each.body and not runs_once(each.kind) and not refusal_of(each.companion, options)
    ]


def _not_in(source: Desired, inventory: Inventory) -> list[Entry]:
    present = {ObjectId.of(each.api_version, each.kind, each.key) for each in source.companions}
    return [entry for each, entry in sorted(inventory.entries.items()) if each not in present]


def plan_absent(desired: DesiredAbsent, observed: ObservedAbsent, options: Options, lookups: Lookups) -> InventoryPlan:
    objects = [each for each in desired.objects if each.entry.id in observed.inventory.entries]
    if desired.source is None:
        return _plan_restoring(objects, observed, options, lookups)
    return _Pruning(desired, desired.source, observed, options, lookups).plan(objects)


def _plan_restoring(
    objects: Sequence[Absent], observed: ObservedAbsent, options: Options, lookups: Lookups
) -> InventoryPlan:
    """It only creates. An object that differs from its entry may have been applied by another release since."""
    plans = {}
    warnings: list[Problem] = []
    for entry, kind in objects:
        if not kind or observed.listed.get(entry.id):
            continue
        try:
            plan = plan_companion(entry.companion, kind, None, options, lookups)
        except Failure as failure:
            warnings += failure.problems
            continue
        if plan.effect.action is Action.CREATE:
            steps = tuple(
                replace(step, stage=Stage.RECORD if kind == NAMESPACE else Stage.PREPARE) for step in plan.steps
            )
            plans[entry.id] = replace(plan, steps=steps, note=Problem("restored from the inventory"))
    return InventoryPlan(
        steps=tuple(step for plan in plans.values() for step in plan.steps),
        objects=plans,
        warnings=tuple(warnings),
        waits=bool(warnings) or any(each.entry.id not in observed.listed for each in objects),
    )


class _Pruning:
    def __init__(
        self, desired: DesiredAbsent, source: Desired, observed: ObservedAbsent, options: Options, lookups: Lookups
    ) -> None:
        self._desired, self._source, self._observed = desired, source, observed
        self._options, self._lookups = options, lookups
        in_source = {each.key for each in source.clusters} | {each.key for each in source.workloads}
        leaving = [key for owner, key in observed.recorded if owner == options.owner and key not in in_source]
        self._use = Use([*observed.records, *_users_in(source)], leaving, lookups)
        self._waits = False

    def plan(self, objects: Sequence[Absent]) -> InventoryPlan:
        plans = {each.entry.id: plan for each in objects if (plan := self._plan_one(each))}
        doomed = [each for each, plan in plans.items() if plan.steps]
        if doomed and (refusal := self._refusal(len(doomed))):
            for each in doomed:
                effect = replace(plans[each].effect, action=Action.ORPHAN)
                plans[each] = CompanionPlan(effect, blocks=(Block(Reason.PRUNE, refusal),))
        # A MAIN step follows only if every delete was accepted.
        gone = {each.entry.id for each in objects if each.entry.id not in plans or plans[each.entry.id].steps}
        deletes = [step for plan in plans.values() for step in plan.steps]
        steps = (*deletes, *forget(self._observed.inventory, gone, self._options.owner))
        return InventoryPlan(steps, plans, waits=self._waits, is_needed=self._source.prunes_companions)

    def _plan_one(self, absent: Absent) -> CompanionPlan | None:
        """None if there is nothing of this app's left, and the entry can be forgotten."""
        entry, kind = absent
        if not kind or self._is_managed_workload(entry):
            return None
        effect = ObjectEffect(Action.ORPHAN, entry.kind, entry.key)
        try:
            # An entry that is forgotten is never pruned, so a list's word that the object has gone is not enough.
            live = self._observed.listed.get(entry.id) or self._lookups.get(kind, entry.key)
            if not live or not self._is_ours(live):
                return None
            if (
                note := self._why_never(entry, kind, live)
                or self._why_not_asked(entry)
                or self._why_not_now(entry, live)
            ):
                return CompanionPlan(effect, note=note)
        except Forbidden:
            remedy = f"Grant get on {kind.plural}, secrets and configmaps, and list on pods and rolebindings."
            return CompanionPlan(effect, note=_stays("there is no permission to see it, or what uses it", remedy))
        except Failure as failure:
            self._waits = True
            return CompanionPlan(effect, note=_stays(failure.problems[0].cause))
        # With the version, the delete fails if the object has been protected or given away since it was read.
        lane = f"{kind.name} {entry.key}"
        step = Step(Verb.DELETE, kind, entry.key, Stage.TEARDOWN, lane=lane, uid=live.uid, version=live.version)
        return CompanionPlan(replace(effect, action=Action.DELETE), (step,), before=_fingerprint(live))

    def _is_managed_workload(self, entry: Entry) -> bool:
        return _is_ray(entry) and any(
            (each.kind, each.key) == (entry.kind, entry.key) for each in self._source.workloads
        )

    def _is_ours(self, live: Object) -> bool:
        is_companion = live.is_companion and live.annotations[labels.COMPANION] != labels.AS_WORKLOAD
        return is_companion and live.owner == self._options.owner and not live.terminating

    def _why_never(self, entry: Entry, kind: Kind, live: Object) -> Problem | None:
        group, where = group_of(entry.api_version), f" -n {entry.key.namespace}" if entry.key.namespace else ""
        label = f"kubectl label {kind.plural}{'.' + group if group else ''} {entry.key.name}{where} {labels.APP}-"
        remedy = f"Delete it yourself, or have raysync forget it: {label}"
        if kind in (CLAIM, NAMESPACE) or _is_ray(entry):
            return _stays(f"a {entry.kind} that was applied as a companion is never pruned", remedy)
        if not policy_from(live.annotations).prune:
            return _stays(f'it has {PRUNE}: "false"', remedy)
        for key, word in _KEPT_BY_OTHER_TOOLS.items():
            if word.lower() in listed_in(live.annotations.get(key, "").lower()):
                return _stays(f"it has {key}: {word}", remedy)
        is_always_on = is_always_companion(entry.api_version, entry.kind)
        if not is_always_on and not is_among(entry.api_version, entry.kind, self._source.companion_kinds):
            return Problem("its kind is no longer switched on, so it is left alone", remedy)
        return None

    def _why_not_asked(self, entry: Entry) -> Problem | None:
        if not self._source.prunes_companions:
            remedy = 'To delete it, add the line "pruneCompanions: true" to raysync.yaml, and pass --prune.'
            return Problem("it is no longer in the source, and stays", remedy)
        if not self._options.prune:
            return Problem("it is no longer in the source, and stays", "To delete it, pass --prune.")
        if refusal := refusal_of(entry.companion, self._options):
            return _stays(refusal.cause, refusal.remedy)
        return None

    def _why_not_now(self, entry: Entry, live: Object) -> Problem | None:
        if held := hold_on(*entry.key, self._source.prune_holds):
            return _stays(held.cause, held.remedy)
        for each in self._source.left_alone:
            if each.name == entry.key.name and nearest(each.kind, [entry.kind], 0.8):
                return _stays(f"{each.file} may hold it with a misspelt kind", "Correct that document, or remove it.")
        if successor := self._unapplied_like(entry):
            return _stays(
                f"the {entry.kind} {successor.name}, which may replace it, is not applied", "Settle that first."
            )
        if has_work_left(entry, live.body):
            self._waits = True
            return _stays("it has not ended", "The first run that finds it ended deletes it.")
        if user := self._use.user_of(entry, live.body):
            self._waits = True
            return _stays(f"{user} uses it", "The first run that finds it unused deletes it.")
        if self._desired.shown is not None and (entry.id, _fingerprint(live)) not in self._desired.shown:
            return _stays("the plan did not show its deletion as it is now", "Make a new plan.")
        return None

    def _unapplied_like(self, entry: Entry) -> Key | None:
        """One of its kind, in any API group, and of its namespace. It may have been renamed or misspelt."""
        for (kind, key), is_applied in sorted(self._observed.applied.items()):
            if not is_applied and (kind.partition(".")[0], key.namespace) == (entry.kind, entry.key.namespace):
                return key
        return None

    def _refusal(self, companions: int) -> Problem | None:
        others, limit = self._desired.other_deletions, self._options.max_prune
        refusal = prune_refusal(self._source, 0, 0, self._options)
        if not refusal and companions + others > limit:
            beside = f", with {others} of the app's clusters and workloads," if others else ""
            cause = f"{count(companions, 'companion')}{beside} would be deleted at once, and the limit is {limit}"
            refusal = Problem(cause, f"If that is intended, pass --max-prune {companions + others}.")
        return refusal and replace(refusal, cause=f"it left the source, but {refusal.cause}")


def _stays(because: str, remedy: str = "") -> Problem:
    return Problem(f"it is no longer in the source, and stays: {because}", remedy)


def _is_ray(entry: Entry) -> bool:
    return group_of(entry.api_version) == group_of(RAYCLUSTER.api_version)


def _fingerprint(live: Object) -> str:
    content = {
        key: value for key, value in live.body.items() if key not in ("apiVersion", "kind", "metadata", "status")
    }
    return digest([live.uid, content])


def _users_in(source: Desired) -> list[User]:
    users = [User(f"the cluster {each.key.name}", each.key.namespace, each.manifest) for each in source.clusters]
    users += [User(f"the {each.kind} {each.key.name}", each.key.namespace, each.manifest) for each in source.workloads]
    users += [User(f"the {each.kind} {each.key.name}", each.key.namespace, each.body) for each in source.companions]
    return users
