"""Plans one cluster: whose it is, what may change, and the driver's steps for that."""

from collections.abc import Sequence
from dataclasses import replace

from raysync.drivers.registry import driver_of, planning, refused_change
from raysync.plan import prune
from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.diff import cluster_changes
from raysync.plan.gang.membership import gang_effect, missing_scheduler
from raysync.plan.lookups import Lookups
from raysync.plan.model import Action, Block, ClusterPlan, Reason
from raysync.plan.options import Options
from raysync.plan.preflight.checks import Preflight, preflight
from raysync.plan.record import next_record, only_notes_readiness, with_request_of, write_record
from raysync.plan.rollout.decision import Decision, DriverPlan, decide
from raysync.plan.rollout.head import HeadDecision, judge
from raysync.plan.steps import MAIN, Step
from raysync.problems import Problem, warning
from raysync.spec import manifest_digest, refusals, with_templates_of
from raysync.spec.model import Cluster
from raysync.state.raycluster import LiveRayCluster
from raysync.state.record import Driver, Record, UnreadableRecord
from raysync.state.snapshot import ObservedCluster


def plan_cluster(desired: DesiredCluster, live: ObservedCluster, options: Options, lookups: Lookups) -> ClusterPlan:
    if isinstance(live.record, UnreadableRecord):
        return _stopped(desired, Driver.DIRECT, [Block(Reason.CONFLICT, live.record.problem)])
    context = context_of(desired, live, options, lookups)
    record = context.record
    if record and record.paused and options.continuous:
        return ClusterPlan(desired.key, context.driver, Action.NONE, paused=True)
    if desired.departed:
        return _departed(context, desired)
    if not desired.cluster:
        return _heal(context, desired, None)
    if blocks := _refusals(context, desired.cluster):
        return replace(_heal(context, desired, blocks), file=desired.cluster.file, blocks=tuple(blocks))
    return _tend(context, desired, desired.cluster)


def context_of(desired: DesiredCluster, live: ObservedCluster, options: Options, lookups: Lookups) -> ClusterContext:
    record, wanted = live.record if isinstance(live.record, Record) else None, desired.cluster
    recorded = None if not record else wanted if wanted and wanted.manifest == record.manifest else record.cluster
    driver, resource = driver_of(live, options, lookups), live.raycluster
    operated = LiveRayCluster(resource) if resource else None
    found = ClusterContext(desired.key, options, lookups, live, driver, record, wanted, recorded, operated=operated)
    return planning(driver).observe(found)


def _refusals(context: ClusterContext, wanted: Cluster) -> list[Block]:
    if change := refused_change(context):
        return [change]
    beyond_driver = [Block(Reason.INVALID, problem) for problem in refusals(wanted, context.driver)]
    return beyond_driver + missing_scheduler(context, wanted)


def _departed(context: ClusterContext, desired: DesiredCluster) -> ClusterPlan:
    options, record = context.options, context.record
    if record and record.owner != options.owner:
        # An adoption is under way, and what is still labelled as ours is about to be the other app's.
        return ClusterPlan(desired.key, context.driver, Action.NONE)
    block = prune.why_it_stays(context, desired)
    if not block:
        return prune.plan_removal(context, planning(context.driver).removal(context), _digest(context.recorded))
    plan = _heal(context, desired, [block])
    if options.prune and block.reason is not Reason.PROTECTED:
        if block.waits:
            later = prune.plan_removal(context, (), plan.before)
            plan = replace(plan, groups=later.groups, bounds=later.bounds, pending={MAIN: block.problem})
        return replace(plan, action=Action.DELETE, blocks=(block,))
    action = plan.action if plan.action is Action.UPDATE else Action.ORPHAN
    return replace(plan, action=action, blocks=(), notes=(*plan.notes, str(block.problem)))


def _heal(context: ClusterContext, desired: DesiredCluster, blocks: Sequence[Block] | None) -> ClusterPlan:
    """Sync keeps the recorded spec in force when Git offers no usable one. With no `blocks`, Git's word is unknown."""
    record, recorded = context.record, context.recorded
    if not (record and recorded and context.options.continuous):
        digest = _digest(recorded)
        return ClusterPlan(desired.key, context.driver, Action.NONE, before=digest, after=digest)
    # A new head from the record is not the change that anybody approved or was asked about.
    as_recorded = replace(context, wanted=recorded, record=replace(record, approved=""))
    plan = _tend(as_recorded, replace(desired, revision=record.revision), recorded, asked_about=(context, blocks))
    return replace(plan, file="")


def _tend(
    context: ClusterContext,
    desired: DesiredCluster,
    wanted: Cluster,
    asked_about: tuple[ClusterContext, Sequence[Block] | None] | None = None,
) -> ClusterPlan:
    recorded, driver = context.recorded, planning(context.driver)
    foreign, remarks = driver.foreign_part(context, wanted), driver.remarks(context)
    if obstacle := driver.conflict(context, wanted) or (not context.options.adopt and foreign) or _two_heads(context):
        return _stopped(desired, context.driver, [obstacle], remarks)
    checked = preflight(context, wanted, desired.companions or {})
    if checked.blocks and not recorded and not context.pods:
        return _stopped(desired, context.driver, checked.blocks, checked.warnings)

    changes = cluster_changes(recorded, wanted) if recorded and recorded is not wanted else []
    decision, blocks = _decide(context, wanted, checked)
    shown = _outlook(context, wanted, checked, decision)
    moves = driver.moves_for(context, decision)
    if moves.blocks:
        return replace(_stopped(desired, context.driver, moves.blocks, checked.warnings), changes=tuple(changes))
    old, record = context.record, next_record(context, desired.revision, decision, blocks, changes)
    if asked_about:
        old, record = asked_about[0].record, with_request_of(record, *asked_about)

    action = Action.ADOPT if foreign else _action(context, record, decision, moves)
    after = _digest(decision.cluster)
    return ClusterPlan(
        key=desired.key,
        driver=context.driver,
        action=action,
        file=wanted.file,
        changes=tuple(changes),
        # Missing pods of an unchanged RayCluster are the operator's to make.
        groups=shown.effects
        if action is not Action.NONE or blocks
        else tuple(replace(each, create=0) if each.create else each for each in shown.effects),
        objects=(*checked.objects, *moves.objects),
        gang=gang_effect(context, wanted),
        blocks=tuple(blocks),
        notes=_notes(context, decision, action),
        warnings=(*remarks, *checked.warnings, *moves.warnings, *_warnings(context)),
        steps=(*(_ask_only(old, record) if decision.frozen else write_record(old, record)), *moves.steps),
        pending=_pending(wanted, decision, moves, blocks),
        bounds=shown.bounds(context.head) | decision.bounds(context.head),
        ends_jobs=decision.ends_jobs,
        growth=checked.growth,
        before="" if not old else after if recorded is decision.cluster else _digest(recorded),
        after=after,
        routine=action is Action.NONE and only_notes_readiness(old, record),
    )


def _ask_only(old: Record | None, new: Record) -> list[Step]:
    """Nothing is put in force, but `approve` needs the request."""
    return write_record(old, replace(old, blocked=new.blocked)) if old and old.owner == new.owner else []


def _two_heads(context: ClusterContext) -> Block | None:
    heads = [pod.name for pod in context.heads if not pod.terminating]
    if len(heads) < 2:
        return None
    return Block(Reason.CONFLICT, Problem(f"it has several heads: {', '.join(heads)}", "Delete all but one."))


def _decide(context: ClusterContext, wanted: Cluster, checked: Preflight) -> tuple[Decision, list[Block]]:
    head, recorded = context.head, context.recorded
    blocks, head_decision = list(checked.blocks), HeadDecision()
    driver = planning(context.driver)
    full_restart_reason = driver.full_restart_reason(context, wanted)
    if not blocks and not wanted.suspended:
        head_decision = judge(context, wanted, full_restart_reason)
        blocks += [head_decision.block] if head_decision.block else []
    other_head = bool(head and head.alive and head.hash != wanted.head.template.hash)
    cluster, frozen = wanted, False
    if blocks or (wanted.suspended and (other_head or full_restart_reason)):
        # All template changes wait together, so that Ray versions never mix.
        if recorded and (not head or not head.alive or head.hash == recorded.head.template.hash):
            cluster = with_templates_of(wanted, recorded)
            # After a hand edit, even putting the recorded spec back can end every pod.
            frozen = bool(blocks and driver.full_restart_reason(context, cluster))
        else:
            frozen = bool(blocks)
    decision = decide(context, cluster, head_decision, may_roll=checked.may_roll, frozen=frozen)
    return decision, blocks + ([decision.hold] if decision.hold else [])


def _outlook(context: ClusterContext, wanted: Cluster, checked: Preflight, decision: Decision) -> Decision:
    """A change that only waits for Ray's jobs goes through by itself, so the plan shows what it will then do."""
    if later := decision.head_decision.when_idle:
        return decide(context, wanted, later, may_roll=checked.may_roll, frozen=False)
    return decision


def _action(context: ClusterContext, record: Record, decision: Decision, moves: DriverPlan) -> Action:
    old = context.record
    if not old:
        exists = context.operated or any(not pod.terminating for pod in context.pods)
        return Action.UPDATE if exists else Action.CREATE
    moving = (each.replace or each.delete if context.operated else each.changed for each in decision.effects)
    differs = old.manifest != record.manifest or any(moving)
    return Action.UPDATE if differs or moves.steps or moves.objects else Action.NONE


def _pending(wanted: Cluster, decision: Decision, moves: DriverPlan, blocks: Sequence[Block]) -> dict[str, Problem]:
    pending = {roll.goal.name: Problem(roll.pending) for roll in decision.rolls if roll.pending} | moves.pending
    for block in blocks:
        # Busy workers are already among what their groups wait for.
        if block.waits and (block.reason is Reason.HEAD or not pending):
            pending.setdefault(MAIN, block.problem)
    if decision.cluster is not wanted and not blocks:
        pending.setdefault(MAIN, Problem("the new templates are recorded once the head is gone"))
    return pending


def _notes(context: ClusterContext, decision: Decision, action: Action) -> tuple[str, ...]:
    notes = list(decision.head_decision.notes)
    if not context.record and action is Action.UPDATE and not decision.frozen:
        notes.append("its record was lost, and is rebuilt")
    held_back = decision.cluster is not context.wanted and not decision.cluster.suspended
    if held_back and any(each.create or each.replace for each in decision.effects):
        notes.append("while the change is blocked, pods are made from the recorded templates")
    if decision.cluster.suspended and decision.remove_head and (running := context.work.summary()):
        notes.append(f"suspending ends {running}")
    return tuple(notes)


def _warnings(context: ClusterContext) -> list[Problem]:
    paused = context.record and context.record.paused
    return context.work.warnings() + [warning("it is paused, which holds for sync but not for apply")] * bool(paused)


def _stopped(
    desired: DesiredCluster, driver: Driver, blocks: Sequence[Block], warnings: Sequence[Problem] = ()
) -> ClusterPlan:
    file = desired.cluster.file if desired.cluster else ""
    return ClusterPlan(desired.key, driver, Action.NONE, file, blocks=tuple(blocks), warnings=tuple(warnings))


def _digest(cluster: Cluster | None) -> str:
    return manifest_digest(cluster.manifest) if cluster else ""
