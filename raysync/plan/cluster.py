"""Plans one cluster: whose it is, what may change, and the driver's steps for that."""

from collections.abc import Sequence

from raysync.plan import consent, prune
from raysync.plan.config.noticing import as_if_written, config_changes, keys_of, without_old_pods
from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.diff import cluster_changes
from raysync.plan.driver import DriverPlan
from raysync.plan.gang.membership import gang_effect, missing_scheduler
from raysync.plan.model import Action, Block, ClusterPlan, GroupEffect, ObjectEffect, Reason
from raysync.plan.preflight.checks import Preflight, preflight
from raysync.plan.preflight.surge import check_surge
from raysync.plan.protection import marked_at_creation, plan_protection
from raysync.plan.record import RecordTooLarge, next_record, only_notes_readiness, write_record
from raysync.plan.renewal import effects_of, plan_renewals
from raysync.plan.requests.pausing import PauseState
from raysync.plan.rollout.decision import Decision, decide, drain_warnings, recheck_seconds
from raysync.plan.rollout.head import HeadDecision, decide_head
from raysync.plan.steps import MAIN, Step
from raysync.problems import Problem, warning
from raysync.spec import manifest_digest, with_templates_of
from raysync.spec.checks.cautions import cautions
from raysync.spec.checks.exposure import misplaced_annotations
from raysync.spec.model import Cluster
from raysync.state.deletion import is_being_deleted
from raysync.state.record import Driver, Record
from raysync.text import group_title, some
from raysync.values import replace


def plan_in_context(context: ClusterContext, desired: DesiredCluster) -> ClusterPlan:
    plan = _plan(context, desired)
    seconds = context.driver.recheck_seconds(plan)
    return plan if seconds is None or plan.recheck_seconds else replace(plan, recheck_seconds=seconds)


def _plan(context: ClusterContext, desired: DesiredCluster) -> ClusterPlan:
    if context.options.continuous and PauseState.of(context.observed, context.lookups.now()).holds_sync:
        return ClusterPlan(desired.key, context.driver.name, Action.NONE, paused=True)
    if desired.departed:
        return _departed(context, desired)
    if not desired.cluster:
        return _heal(context, desired, None)
    if not (blocks := _refusals(context, desired.cluster)):
        try:
            if context.config.awaited:
                return _await_config(context, desired, desired.cluster)
            return _tend(context, desired, desired.cluster)
        except RecordTooLarge as error:
            blocks = [Block(Reason.INVALID, replace(error.problems[0], file=desired.cluster.file))]
    return replace(_heal(context, desired, blocks), file=desired.cluster.file, blocks=tuple(blocks))


def _await_config(context: ClusterContext, desired: DesiredCluster, wanted: Cluster) -> ClusterPlan:
    """A companion that Git changes is not written yet. The rest of the change waits with it, and healing goes on."""
    awaited, names = keys_of(context.config.awaited, wanted.key.namespace), some(list(map(str, context.config.awaited)))
    written = replace(desired, companions={**desired.companions, **dict.fromkeys(awaited, True)})
    ahead = _tend(as_if_written(context), written, wanted)
    own_blocks = [block for block in ahead.blocks if block.reason is not Reason.BUSY]
    waiting = Problem(f"it waits for the change to the {names} to be applied", "Settle what keeps that back.")
    plan = _tend(context, written, wanted, held_by=own_blocks or [Block(Reason.PREFLIGHT, waiting)])
    notes = (
        f"{group_title(each.group)} reads the {each.path}, whose change is not applied yet"
        for each in config_changes(context)
    )
    plan = replace(plan, awaited_config=awaited, notes=(*plan.notes, *notes))
    if all(block.waits for block in own_blocks):
        # It may go ahead by itself, so the plan shows what it will then do.
        return replace(plan, groups=ahead.groups, bounds=plan.bounds | ahead.bounds, ends_jobs=ahead.ends_jobs)
    return plan


def _refusals(context: ClusterContext, wanted: Cluster) -> list[Block]:
    if change := _refused_driver_change(context):
        return [change]
    beyond_driver = [Block(Reason.INVALID, problem) for problem in context.driver.refusals(context, wanted)]
    return beyond_driver + missing_scheduler(context, wanted)


def _refused_driver_change(context: ClusterContext) -> Block | None:
    asked, driver = context.options.driver, context.driver.name
    if asked in ("auto", driver):
        return None
    what = "a RayCluster of this name exists" if not context.record and context.observed.raycluster else "it exists"
    cause = f"{what}, so its driver is {driver}, and a cluster keeps its driver"
    return Block(Reason.CONFLICT, Problem(cause, f"Leave out --driver {asked}, or give the new cluster another name."))


def _departed(context: ClusterContext, desired: DesiredCluster) -> ClusterPlan:
    options, record = context.options, context.record
    if record and record.owner != options.owner:
        # An adoption is under way, and what is still labelled as ours is about to be the other app's.
        return ClusterPlan(desired.key, context.driver.name, Action.NONE)
    if is_being_deleted(context.observed, options.owner):
        return prune.plan_remains(context)
    block = consent.prune_block(context, desired)
    rolls = () if block else prune.drain_workers(context)
    held = {name: work for roll in rolls for name, work in roll.effect.held.items()}
    if held:
        block = consent.busy_prune_block(context, some(list(dict.fromkeys(w for work in held.values() for w in work))))
    if not block:
        return prune.plan_removal(context, _digest(context.recorded), rolls)
    plan = _heal(context, desired, [block])
    # Only Ray's answer to another request can tell that they have become idle.
    asking_again = [step for roll in rolls for step in roll.drain_steps if step.key.name in held]
    plan = replace(plan, steps=(*plan.steps, *asking_again))
    if consent.was_asked_to_prune(context, block):
        if block.waits:
            later = prune.plan_removal(context, plan.before)
            plan = replace(plan, groups=later.groups, bounds=later.bounds, pending={MAIN: block.problem})
        return replace(plan, action=Action.DELETE, blocks=(block,))
    action = plan.action if plan.action is Action.UPDATE else Action.ORPHAN
    return replace(plan, action=action, blocks=(), notes=(*plan.notes, str(block.problem)))


def _heal(context: ClusterContext, desired: DesiredCluster, blocks: Sequence[Block] | None) -> ClusterPlan:
    """Sync keeps the recorded spec in force when Git offers no usable one. With no `blocks`, Git's word is unknown."""
    record, recorded = context.record, context.recorded
    if not (record and recorded and context.options.continuous):
        digest = _digest(recorded)
        return ClusterPlan(desired.key, context.driver.name, Action.NONE, before=digest, after=digest)
    in_force = replace(context, wanted=recorded)
    if blocks is None and consent.may_ask_for_requests(in_force):
        return replace(_tend(in_force, replace(desired, revision=record.revision), recorded), file="")
    # A new head from the record is not the change that anybody approved or was asked about.
    as_recorded = replace(context, wanted=recorded, record=consent.unapproved(record))
    plan = _tend(as_recorded, replace(desired, revision=record.revision), recorded, asked_about=(context, blocks))
    return replace(plan, file="")


def _tend(
    context: ClusterContext,
    desired: DesiredCluster,
    wanted: Cluster,
    asked_about: tuple[ClusterContext, Sequence[Block] | None] | None = None,
    held_by: Sequence[Block] = (),
) -> ClusterPlan:
    """Plans towards `wanted`. When healing, `asked_about` is the context and blocks of Git's own change.

    `held_by` are blocks that are known beforehand.
    """
    recorded, driver = context.recorded, context.driver
    foreign, remarks = driver.foreign_part(context, wanted), driver.remarks(context)
    remarks += cautions(wanted, driver.name)
    if obstacle := driver.conflict(context, wanted) or (not context.options.adopt and foreign) or _two_heads(context):
        return stopped(desired, context.driver.name, [obstacle], remarks)
    checked = preflight(context, wanted, desired)
    checked.blocks = list(dict.fromkeys([*held_by, *checked.blocks]))
    if checked.blocks and not recorded and not context.pods:
        return stopped(desired, context.driver.name, checked.blocks, checked.warnings)

    changes = cluster_changes(recorded, wanted) if recorded and recorded is not wanted else []
    decision, blocks = _decide(context, wanted, checked)
    shown = _outlook(context, wanted, checked, decision)
    driver_plan = driver.plan_steps(context, decision)
    if driver_plan.blocks:
        return replace(
            stopped(desired, context.driver.name, driver_plan.blocks, checked.warnings), changes=tuple(changes)
        )
    renewals = plan_renewals(context, driver_plan)
    blocks = [*renewals.refusals, *blocks]
    if renewals.refusals and not asked_about and not (recorded and recorded.manifest == decision.cluster.manifest):
        # Nothing of the change is written, since its other parts may count on the new Service.
        healing = _heal(context, desired, blocks)
        warnings = (*misplaced_annotations(wanted, driver.name), *healing.warnings)
        return replace(healing, file=wanted.file, changes=tuple(changes), blocks=tuple(blocks), warnings=warnings)
    if shown is not decision and not context.options.continuous:
        driver_plan.objects = _objects_once_idle(context, shown)
    protection = plan_protection(context, decision, driver_plan.steps)
    if protection.is_on:
        driver_plan.steps = [marked_at_creation(step) for step in driver_plan.steps]
    driver_plan.steps += protection.steps
    driver_plan.objects += protection.objects
    peak, surge_warnings = check_surge(context, shown.cluster, shown.effects, checked)
    to_approve = [*changes, *config_changes(context)] if blocks else []
    old, record = context.record, next_record(context, desired.revision, decision, blocks, to_approve, renewals.kept)
    if held_by:
        record = consent.with_approval_of(record, context)
    if asked_about:
        old, record = asked_about[0].record, consent.with_request_of(record, *asked_about)

    suspension = driver.suspension(context)
    action = Action.ADOPT if foreign else _action(context, record, decision, driver_plan)
    after = _digest(decision.cluster)
    drain_steps = [step for roll in decision.rolls for step in roll.drain_steps]
    groups = tuple(_with_leftovers(each, driver_plan) for each in shown.effects)
    if action is Action.NONE and not blocks:
        # Pods that are missing though nothing is to be done are somebody else's to make.
        groups = tuple(replace(each, create=0) if each.create else each for each in groups)
    return ClusterPlan(
        key=desired.key,
        driver=context.driver.name,
        action=action,
        file=wanted.file,
        changes=tuple(changes),
        groups=groups,
        objects=(*checked.objects, *driver_plan.objects),
        gang=gang_effect(context, wanted),
        peak=peak,
        blocks=tuple(blocks),
        notes=(*_notes(context, decision, action), *driver_plan.notes, *protection.notes),
        warnings=(
            *remarks,
            *misplaced_annotations(wanted, driver.name),
            *checked.warnings,
            *surge_warnings,
            *driver_plan.warnings,
            *protection.warnings,
            *_warnings(context),
            *drain_warnings(context, decision.rolls),
        ),
        steps=(
            *(_ask_only(old, record) if decision.frozen else write_record(old, record)),
            *driver_plan.steps,
            *drain_steps,
        ),
        recheck_seconds=min(filter(None, [recheck_seconds(decision.rolls), protection.recheck_seconds]), default=None),
        # No pod becomes ready during a suspension, which may last for days.
        pending=driver_plan.pending if suspension else _pending(wanted, decision, driver_plan, blocks),
        suspension=suspension,
        bounds=(shown.bounds(context.head) | decision.bounds(context.head)) + driver_plan.bounds,
        ends_jobs=decision.ends_jobs,
        growth=checked.growth,
        before="" if not old else after if recorded is decision.cluster else _digest(recorded),
        after=after,
        routine=action is Action.NONE and only_notes_readiness(old, record),
    )


def _with_leftovers(effect: GroupEffect, driver_plan: DriverPlan) -> GroupEffect:
    names = [pod.name for pod in driver_plan.leftovers if pod.group == effect.name]
    return replace(effect, delete=tuple(sorted([*effect.delete, *names]))) if names else effect


def _ask_only(old: Record | None, new: Record) -> list[Step]:
    """Nothing is put in force, but `approve` needs the request, whose id rests on the key in `config`."""
    return (
        write_record(old, replace(old, blocked=new.blocked, config=new.config))
        if old and old.owner == new.owner
        else []
    )


def _two_heads(context: ClusterContext) -> Block | None:
    heads = [pod.name for pod in context.heads if not pod.terminating]
    if len(heads) < 2:
        return None
    return Block(Reason.CONFLICT, Problem(f"it has several heads: {', '.join(heads)}", "Delete all but one."))


def _decide(context: ClusterContext, wanted: Cluster, checked: Preflight) -> tuple[Decision, list[Block]]:
    head, recorded = context.head, context.recorded
    blocks, head_decision = list(checked.blocks), HeadDecision()
    driver = context.driver
    full_restart_reason = driver.full_restart_reason(context, wanted)
    if not blocks and not wanted.suspended:
        head_decision = decide_head(context, wanted, full_restart_reason)
        blocks += [head_decision.block] if head_decision.block else []
    other_head = bool(head and head.alive and head.hash != wanted.head.template.hash)
    cluster, frozen = wanted, False
    if blocks or (wanted.suspended and (other_head or full_restart_reason)):
        # All template changes wait together, so that Ray versions never mix.
        if recorded and (not head or not head.alive or head.hash == recorded.head.template.hash):
            cluster = with_templates_of(wanted, recorded)
            if driver.requeue_reason(context, cluster):
                # Under a queue the new counts and labels wait too.
                cluster = recorded
            # After a hand edit, even putting the recorded spec back can end every pod.
            frozen = bool(blocks and driver.full_restart_reason(context, cluster))
        else:
            frozen = bool(blocks)
    judged = without_old_pods(context) if blocks else context
    decision = decide(judged, cluster, head_decision, may_roll=checked.may_roll, frozen=frozen)
    return decision, blocks + ([decision.hold] if decision.hold else [])


def _outlook(context: ClusterContext, wanted: Cluster, checked: Preflight, decision: Decision) -> Decision:
    """A change that only waits for Ray's jobs goes through by itself, so the plan shows what it will then do."""
    if later := decision.head_decision.when_idle:
        return decide(context, wanted, later, may_roll=checked.may_roll, frozen=False)
    return decision


def _objects_once_idle(context: ClusterContext, outlook: Decision) -> list[ObjectEffect]:
    later = context.driver.plan_steps(context, outlook)
    return [*later.objects, *(effect for renewal in later.renewals for effect in effects_of(renewal))]


def _action(context: ClusterContext, record: Record, decision: Decision, driver_plan: DriverPlan) -> Action:
    old = context.record
    if not old:
        return Action.UPDATE if context.driver.exists(context) else Action.CREATE
    changes_pods = any(context.driver.has_to_act_on(context, effect) for effect in decision.effects)
    differs = old.manifest != record.manifest or changes_pods
    return Action.UPDATE if differs or driver_plan.steps or driver_plan.objects else Action.NONE


def _pending(
    wanted: Cluster, decision: Decision, driver_plan: DriverPlan, blocks: Sequence[Block]
) -> dict[str, Problem]:
    pending = {roll.goal.name: Problem(roll.pending) for roll in decision.rolls if roll.pending} | driver_plan.pending
    for block in blocks:
        # Busy workers are already among what their groups wait for.
        if block.waits and (block.reason is Reason.HEAD or not pending):
            pending.setdefault(MAIN, block.problem)
    if decision.cluster is not wanted and not blocks:
        pending.setdefault(MAIN, Problem("the new templates are recorded once the head is gone"))
    return pending


def _notes(context: ClusterContext, decision: Decision, action: Action) -> tuple[str, ...]:
    notes = list(decision.head_decision.notes)
    if suspension := context.driver.suspension(context):
        notes.append(str(suspension))
    if not context.record and action is Action.UPDATE and not decision.frozen:
        notes.append("its record was lost, and is rebuilt")
    held_back = decision.cluster is not context.wanted and not decision.cluster.suspended
    if held_back and not suspension and any(each.create or each.replace for each in decision.effects):
        notes.append("while the change is blocked, pods are made from the recorded templates")
    if decision.cluster.suspended and decision.remove_head and (running := context.work.summary()):
        notes.append(f"suspending ends {running}")
    return tuple(notes)


def _warnings(context: ClusterContext) -> list[Problem]:
    warnings = context.work.warnings()
    if PauseState.of(context.observed, context.lookups.now()).annotation:
        warnings.append(warning("it is paused, which holds for sync but not for apply"))
    return warnings


def stopped(
    desired: DesiredCluster, driver: Driver, blocks: Sequence[Block], warnings: Sequence[Problem] = ()
) -> ClusterPlan:
    """A plan that takes no step."""
    file = desired.cluster.file if desired.cluster else ""
    return ClusterPlan(desired.key, driver, Action.NONE, file, blocks=tuple(blocks), warnings=tuple(warnings))


def _digest(cluster: Cluster | None) -> str:
    return manifest_digest(cluster.manifest) if cluster else ""
