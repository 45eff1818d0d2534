"""Plans one RayService or RayJob: whose it is, what may change, and the steps for that.

The record is written first and the object second. The record is deleted last.
"""

from collections.abc import Sequence

from msgspec import Struct

from raysync.document import Json
from raysync.merge_patch import patched
from raysync.plan.consent import not_ours
from raysync.plan.driver import ClusterDriver
from raysync.plan.model import Action, Block, Consequence, FieldChange, Reason, WorkloadPlan
from raysync.plan.preflight.checks import Preflight
from raysync.plan.record import RecordTooLarge
from raysync.plan.replaced_spec import replacing_workload_spec
from raysync.plan.steps import Step, Verb
from raysync.plan.workload import consent
from raysync.plan.workload.context import Decision, Rules, WorkloadContext
from raysync.plan.workload.deciding import decide
from raysync.plan.workload.desired import DesiredWorkload
from raysync.plan.workload.others import suspension
from raysync.plan.workload.preflight import preflight
from raysync.plan.workload.writing import delete_step, forget, object_step, write_record
from raysync.problems import Problem, warning
from raysync.spec import manifest_digest
from raysync.spec.model import Workload, WorkloadKind
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state import labels
from raysync.state.rayjob import HELD, RUN, has_unfinished_rerun
from raysync.state.record import Request
from raysync.state.snapshot import Object
from raysync.state.workload_record import WorkloadRecord
from raysync.values import replace

_REPAIR_LANE = "repair"
_NOTES = (labels.COMPANION, RUN, HELD)


class Planner(Struct, frozen=True):
    context: WorkloadContext
    desired: DesiredWorkload
    rules: Rules
    # It answers preflight's questions about the cluster that the operator will make.
    driver: ClusterDriver

    def plan(self) -> WorkloadPlan:
        record, wanted = self.context.record, self.desired.workload
        if record and record.paused and self.context.options.continuous:
            return replace(self._unchanged(), paused=True)
        if not wanted:
            return self._departed() if self.desired.departed else self._heal(record.blocked if record else None)
        if obstacle := self._controller_block() or (not self.context.options.adopt and self._foreign_part()):
            return replace(self._unchanged(), blocks=(obstacle,))
        try:
            return self._tend(wanted)
        except RecordTooLarge as error:
            block = Block(Reason.INVALID, replace(error.problems[0], file=wanted.file))
            return replace(self._heal(None), blocks=(block,))

    def repair(self) -> list[Step]:
        """Makes a lost object again from the record, and notes what became of a job. It undoes no edit."""
        record = self.context.record
        if not record or record.paused or not self.context.options.continuous:
            return []
        if self.desired.departed and self._may_be_pruned():
            return []
        steps = self._heal(record.blocked).steps
        if any(step.key == self.context.key and step.verb is not Verb.CREATE for step in steps):
            return []
        return [replace(step, lane=_REPAIR_LANE) for step in steps]

    # A workload that is in the source.

    def _tend(self, wanted: Workload) -> WorkloadPlan:
        context, recorded = self.context, self.context.recorded
        decision = decide(context, self.rules, wanted)
        step = object_step(context, wanted, decision)
        changes = self._changes(wanted, step)
        checked = Preflight() if decision.blocks else preflight(context, self.desired, wanted, step, self.driver)
        blocks = [*decision.blocks, *checked.blocks]
        if not blocks and (busy := consent.change_block(context, wanted, decision)):
            blocks.append(busy)
        shown = replace(self._shown(decision), action=self._action(wanted, step), changes=changes, ends=decision.ends)
        shown = replace(shown, warnings=(*shown.warnings, *checked.warnings), growth=checked.growth)
        if blocks:
            return self._held_up(shown, blocks, consent.change_request(context, wanted, decision, blocks[0], changes))

        old = context.record
        record = WorkloadRecord(
            context.kind,
            context.key,
            context.options.owner,
            old.revision if old and recorded is wanted else self.desired.revision,
            wanted.manifest,
            decision.memory,
            # It lasts until the work is gone, or a crash after this write would ask for it again.
            approved=old.approved if old and decision.ends else "",
        )
        recording = write_record(old, record)
        if old and recorded is not wanted:
            recording = replacing_workload_spec(recording, old, context.live)
        return replace(
            shown,
            notes=(*shown.notes, *self._takeover_notes()),
            steps=(*recording, *([step] if step else [])),
            drift=changes if recorded is wanted else (),
            after=_digest(wanted),
        )

    def _held_up(self, shown: WorkloadPlan, blocks: Sequence[Block], request: Request) -> WorkloadPlan:
        """Shows the change, and takes only the steps that keep what is in force."""
        waits, healing = blocks[0].waits, self._heal(request)
        return replace(
            shown,
            action=shown.action if waits or self.context.live else Action.NONE,
            blocks=tuple(blocks),
            steps=healing.steps,
            drift=healing.drift,
            pending=blocks[0].problem if waits else None,
            awaited=None,
            failure=None,
        )

    def _action(self, wanted: Workload, step: Step | None) -> Action:
        context = self.context
        if self._foreign_part():
            return Action.ADOPT
        if not context.record:
            return Action.UPDATE if context.live else Action.CREATE
        return Action.UPDATE if step or context.recorded is not wanted else Action.NONE

    def _changes(self, wanted: Workload, step: Step | None) -> tuple[FieldChange, ...]:
        """Git's changes, and whatever else the next write changes in the live object."""
        recorded, live = self.context.recorded, self.context.live
        found = self.rules.changes(recorded, wanted) if recorded and recorded is not wanted else []
        if live and step and step.verb is Verb.PATCH:
            written = self.rules.changes(_as_workload(live.body), _as_workload(patched(live.body, step.body)))
            known = {(change.group, change.path) for change in found}
            found = [*found, *(change for change in written if (change.group, change.path) not in known)]
        elif live and step and not recorded:
            found = self.rules.changes(_as_workload(live.body), _as_workload(wanted.manifest))
        return tuple(found)

    def _takeover_notes(self) -> list[str]:
        live = self.context.live
        if not live or self._foreign_part():
            return []
        if live.is_companion and live.annotations[labels.COMPANION] != labels.AS_WORKLOAD:
            return ["it was applied with --include-kind, and is taken over"]
        return [] if self.context.record else ["its record was lost, and is rebuilt"]

    def _foreign_part(self) -> Block | None:
        context, owner = self.context, self.context.options.owner
        if context.record and context.record.owner != owner:
            return not_ours(f"this {context.kind}", context.record.owner)
        if context.live and context.live.owner != owner:
            return not_ours(f"the {context.kind}", context.live.owner)
        return None

    def _controller_block(self) -> Block | None:
        live = self.context.live
        for each in live.body["metadata"].get("ownerReferences") or () if live else ():
            if each.get("controller"):
                cause = f"the {self.context.kind} belongs to {each['kind']} {each['name']}, and is never touched"
                return Block(Reason.CONFLICT, Problem(cause, "Choose another name."))
        return None

    # A workload that has left the source.

    def _departed(self) -> WorkloadPlan:
        context, owner = self.context, self.context.options.owner
        record, live = context.record, context.live
        if record and record.owner != owner:
            # An adoption is under way.
            return self._unchanged()
        if not record and (not live or live.terminating):
            return replace(self._unchanged(), awaited=_being_deleted(context, live) if live else None)
        if live and live.owner != owner:
            context, live = replace(context, live=None, children={}), None
        decision = self.rules.removal(context)
        shown = replace(self._shown(decision), action=Action.DELETE, failure=None, not_live=(), ends=decision.ends)
        # Without a record, the object's own annotations say whether it may be pruned.
        guarded = replace(context, recorded=context.recorded or (_as_workload(live.body) if live else None))
        if block := next(iter(decision.blocks), None) or consent.prune_block(guarded, self.desired, decision):
            return self._kept(shown, block)

        steps = write_record(record, replace(record, memory=decision.memory)) if record and live else []
        if live and not live.terminating:
            steps.append(delete_step(context, live, decision))
        if record:
            steps.append(forget(record))
        notes = () if live else ("only its record is left to delete",)
        awaited = Problem("it is being deleted") if live else None
        return replace(shown, notes=(*shown.notes, *notes), steps=tuple(steps), awaited=awaited, after="")

    def _kept(self, removal: WorkloadPlan, block: Block) -> WorkloadPlan:
        request = consent.prune_request(self.context, block)
        if self.context.options.prune and block.reason is not Reason.PROTECTED:
            return replace(self._held_up(removal, [block], request), action=Action.DELETE)
        healing = self._heal(request)
        action = Action.UPDATE if healing.action is Action.UPDATE else Action.ORPHAN
        # Nobody waits for what is no longer in the source.
        return replace(healing, action=action, notes=(str(block.problem),), pending=None, awaited=None, failure=None)

    def _may_be_pruned(self) -> bool:
        context = self.context
        protected = context.recorded is not None and not context.recorded.policy.prune
        return not protected and (context.options.prune or consent.is_approved(context, consent.prune_id(context)))

    # Keeping what is in force.

    def _heal(self, request: Request | None) -> WorkloadPlan:
        """Sync keeps the object as it is recorded. Apply only keeps the record up to date."""
        context, continuous = self.context, self.context.options.continuous
        old, in_force = context.record, context.recorded
        if not old or not in_force or self._foreign_part():
            return self._unchanged()
        decision = decide(context, self.rules, in_force)
        step = object_step(context, in_force, decision)
        needs_consent = bool(decision.ends) or self._starts_outdated_job(old, decision)
        is_allowed = not decision.blocks and not needs_consent and (continuous or not step)
        refusals = self._refusals_of_successor(in_force, step) if is_allowed else ()
        goes_ahead = is_allowed and not refusals
        # What the rules remember counts on their write being made.
        memory = decision.memory if goes_ahead else old.memory
        approved = old.approved if request and request.id == old.approved else ""
        steps = write_record(old, replace(old, memory=memory, blocked=request, approved=approved))
        if not goes_ahead:
            return replace(self._unchanged(), steps=tuple(steps), blocks=refusals)
        if not step:
            return replace(self._shown(decision), steps=tuple(steps))
        changes = self._changes(in_force, step)
        return replace(
            self._shown(decision), action=Action.UPDATE, changes=changes, drift=changes, steps=(*steps, step)
        )

    def _starts_outdated_job(self, record: WorkloadRecord, decision: Decision) -> bool:
        """A run that has not begun is called off once the source drops its spec, unless `raysync rerun` asks for it."""
        wanted = self.desired.workload
        is_outdated = self.desired.departed or (wanted is not None and wanted is not self.context.recorded)
        if not is_outdated or self.context.kind is not WorkloadKind.JOB or not decision.effect:
            return False
        starts = decision.effect.consequence in (Consequence.START, Consequence.RUN_AGAIN)
        return starts and not has_unfinished_rerun(record.rerun, record.memory)

    def _refusals_of_successor(self, in_force: Workload, step: Step | None) -> tuple[Block, ...]:
        """An object is deleted to be made again only if Kubernetes would accept the new one."""
        if not step or step.verb is not Verb.DELETE:
            return ()
        return tuple(preflight(self.context, self.desired, in_force, step, self.driver).blocks)

    def _unchanged(self) -> WorkloadPlan:
        context, wanted, digest = self.context, self.desired.workload, _digest(self.context.recorded)
        file = wanted.file if wanted else ""
        return WorkloadPlan(context.kind, context.key, Action.NONE, file, before=digest, after=digest)

    def _shown(self, decision: Decision) -> WorkloadPlan:
        context = self.context
        warnings = decision.warnings
        if context.record and context.record.paused:
            warnings += (warning("it is paused, which holds for sync but not for apply"),)
        return replace(
            self._unchanged(),
            effect=decision.effect,
            not_live=decision.not_live,
            notes=decision.notes,
            warnings=warnings,
            pending=decision.pending,
            awaited=decision.awaited,
            failure=decision.failure,
            suspension=suspension(context.kind, context.live),
            recheck_seconds=decision.recheck_seconds,
        )


def _being_deleted(context: WorkloadContext, live: Object) -> Problem:
    finalizers = ", ".join(live.body["metadata"].get("finalizers", ()))
    cause = f"it is being deleted, and the finalizer {finalizers} holds the {context.kind}"
    return Problem(cause, "If this lasts, look at the controller that owns the finalizer.")


def _as_workload(live: Json) -> Workload:
    """A live object as if Git had said it, without raysync's own notes."""
    return workload_from(canonical_workload(patched(live, {"metadata": {"annotations": dict.fromkeys(_NOTES)}}), ""))


def _digest(workload: Workload | None) -> str:
    return manifest_digest(workload.manifest) if workload else ""
