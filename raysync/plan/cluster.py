"""Plans one cluster: whose it is, what may change, and the driver's steps for that."""

from collections.abc import Sequence
from dataclasses import replace

from raysync.plan import prune
from raysync.plan.changes import cluster_changes
from raysync.plan.decision import Decision, Moves, decide
from raysync.plan.drivers import driver_of, planning, refused_change
from raysync.plan.fleet import Intent
from raysync.plan.gangs import gang_effect, missing_scheduler
from raysync.plan.head import Verdict, judge
from raysync.plan.model import Action, Block, ClusterPlan, Reason
from raysync.plan.options import Options
from raysync.plan.preflight import Preflight, preflight
from raysync.plan.recording import next_record, only_notes_readiness, with_request_of, write_record
from raysync.plan.situation import Situation
from raysync.plan.steps import MAIN, Step
from raysync.plan.world import World
from raysync.problems import Problem, warning
from raysync.spec import manifest_digest, refusals, with_templates_of
from raysync.spec.model import Cluster
from raysync.state.operated import Operated
from raysync.state.record import Driver, Record, UnreadableRecord
from raysync.state.snapshot import Live


def plan_cluster(intent: Intent, live: Live, options: Options, world: World) -> ClusterPlan:
    if isinstance(live.record, UnreadableRecord):
        return _stopped(intent, Driver.DIRECT, [Block(Reason.CONFLICT, live.record.problem)])
    situation = situation_of(intent, live, options, world)
    record = situation.record
    if record and record.paused and options.continuous:
        return ClusterPlan(intent.key, situation.driver, Action.NONE, paused=True)
    if intent.departed:
        return _departed(situation, intent)
    if not intent.cluster:
        return _heal(situation, intent, None)
    if blocks := _refusals(situation, intent.cluster):
        return replace(_heal(situation, intent, blocks), file=intent.cluster.file, blocks=tuple(blocks))
    return _tend(situation, intent, intent.cluster)


def situation_of(intent: Intent, live: Live, options: Options, world: World) -> Situation:
    record, wanted = live.record if isinstance(live.record, Record) else None, intent.cluster
    recorded = None if not record else wanted if wanted and wanted.manifest == record.manifest else record.cluster
    driver, resource = driver_of(live, options, world), live.raycluster
    operated = Operated(resource) if resource else None
    found = Situation(intent.key, options, world, live, driver, record, wanted, recorded, operated=operated)
    return planning(driver).observe(found)


def _refusals(situation: Situation, wanted: Cluster) -> list[Block]:
    if change := refused_change(situation):
        return [change]
    beyond_driver = [Block(Reason.INVALID, problem) for problem in refusals(wanted, situation.driver)]
    return beyond_driver + missing_scheduler(situation, wanted)


def _departed(situation: Situation, intent: Intent) -> ClusterPlan:
    options, record = situation.options, situation.record
    if record and record.owner != options.owner:
        # An adoption is under way, and what is still labelled as ours is about to be the other app's.
        return ClusterPlan(intent.key, situation.driver, Action.NONE)
    block = prune.why_it_stays(situation, intent)
    if not block:
        return prune.plan_removal(situation, planning(situation.driver).removal(situation), _digest(situation.recorded))
    plan = _heal(situation, intent, [block])
    if options.prune and block.reason is not Reason.PROTECTED:
        if block.waits:
            later = prune.plan_removal(situation, (), plan.before)
            plan = replace(plan, groups=later.groups, bounds=later.bounds, pending={MAIN: block.problem})
        return replace(plan, action=Action.DELETE, blocks=(block,))
    action = plan.action if plan.action is Action.UPDATE else Action.ORPHAN
    return replace(plan, action=action, blocks=(), notes=(*plan.notes, str(block.problem)))


def _heal(situation: Situation, intent: Intent, blocks: Sequence[Block] | None) -> ClusterPlan:
    """Sync keeps the recorded spec in force when Git offers no usable one. With no `blocks`, Git's word is unknown."""
    record, recorded = situation.record, situation.recorded
    if not (record and recorded and situation.options.continuous):
        digest = _digest(recorded)
        return ClusterPlan(intent.key, situation.driver, Action.NONE, before=digest, after=digest)
    # A new head from the record is not the change that anybody approved or was asked about.
    as_recorded = replace(situation, wanted=recorded, record=replace(record, approved=""))
    plan = _tend(as_recorded, replace(intent, revision=record.revision), recorded, asked_about=(situation, blocks))
    return replace(plan, file="")


def _tend(
    situation: Situation,
    intent: Intent,
    wanted: Cluster,
    asked_about: tuple[Situation, Sequence[Block] | None] | None = None,
) -> ClusterPlan:
    recorded, driver = situation.recorded, planning(situation.driver)
    foreign, remarks = driver.foreign_part(situation, wanted), driver.remarks(situation)
    if (
        obstacle := driver.conflict(situation, wanted)
        or (not situation.options.adopt and foreign)
        or _two_heads(situation)
    ):
        return _stopped(intent, situation.driver, [obstacle], remarks)
    checked = preflight(situation, wanted, intent.companions or {})
    if checked.blocks and not recorded and not situation.pods:
        return _stopped(intent, situation.driver, checked.blocks, checked.warnings)

    changes = cluster_changes(recorded, wanted) if recorded and recorded is not wanted else []
    decision, blocks = _decide(situation, wanted, checked)
    shown = _outlook(situation, wanted, checked, decision)
    moves = driver.moves_for(situation, decision)
    if moves.blocks:
        return replace(_stopped(intent, situation.driver, moves.blocks, checked.warnings), changes=tuple(changes))
    old, record = situation.record, next_record(situation, intent.revision, decision, blocks, changes)
    if asked_about:
        old, record = asked_about[0].record, with_request_of(record, *asked_about)

    action = Action.ADOPT if foreign else _action(situation, record, decision, moves)
    after = _digest(decision.cluster)
    return ClusterPlan(
        key=intent.key,
        driver=situation.driver,
        action=action,
        file=wanted.file,
        changes=tuple(changes),
        # Missing pods of an unchanged RayCluster are the operator's to make.
        groups=shown.effects
        if action is not Action.NONE or blocks
        else tuple(replace(each, create=0) if each.create else each for each in shown.effects),
        objects=(*checked.objects, *moves.objects),
        gang=gang_effect(situation, wanted),
        blocks=tuple(blocks),
        notes=_notes(situation, decision, action),
        warnings=(*remarks, *checked.warnings, *moves.warnings, *_warnings(situation)),
        steps=(*(_ask_only(old, record) if decision.frozen else write_record(old, record)), *moves.steps),
        pending=_pending(wanted, decision, moves, blocks),
        bounds=shown.bounds(situation.head) | decision.bounds(situation.head),
        ends_jobs=decision.ends_jobs,
        growth=checked.growth,
        before="" if not old else after if recorded is decision.cluster else _digest(recorded),
        after=after,
        routine=action is Action.NONE and only_notes_readiness(old, record),
    )


def _ask_only(old: Record | None, new: Record) -> list[Step]:
    """Nothing is put in force, but `approve` needs the request."""
    return write_record(old, replace(old, blocked=new.blocked)) if old and old.owner == new.owner else []


def _two_heads(situation: Situation) -> Block | None:
    heads = [pod.name for pod in situation.heads if not pod.terminating]
    if len(heads) < 2:
        return None
    return Block(Reason.CONFLICT, Problem(f"it has several heads: {', '.join(heads)}", "Delete all but one."))


def _decide(situation: Situation, wanted: Cluster, checked: Preflight) -> tuple[Decision, list[Block]]:
    head, recorded = situation.head, situation.recorded
    blocks, verdict = list(checked.blocks), Verdict()
    driver = planning(situation.driver)
    everything_goes = driver.everything_goes(situation, wanted)
    if not blocks and not wanted.suspended:
        verdict = judge(situation, wanted, everything_goes)
        blocks += [verdict.block] if verdict.block else []
    other_head = bool(head and head.alive and head.hash != wanted.head.template.hash)
    cluster, frozen = wanted, False
    if blocks or (wanted.suspended and (other_head or everything_goes)):
        # All template changes wait together, so that Ray versions never mix.
        if recorded and (not head or not head.alive or head.hash == recorded.head.template.hash):
            cluster = with_templates_of(wanted, recorded)
            # After a hand edit, even putting the recorded spec back can end every pod.
            frozen = bool(blocks and driver.everything_goes(situation, cluster))
        else:
            frozen = bool(blocks)
    decision = decide(situation, cluster, verdict, may_roll=checked.may_roll, frozen=frozen)
    return decision, blocks + ([decision.hold] if decision.hold else [])


def _outlook(situation: Situation, wanted: Cluster, checked: Preflight, decision: Decision) -> Decision:
    """A change that only waits for Ray's jobs goes through by itself, so the plan shows what it will then do."""
    if later := decision.verdict.when_idle:
        return decide(situation, wanted, later, may_roll=checked.may_roll, frozen=False)
    return decision


def _action(situation: Situation, record: Record, decision: Decision, moves: Moves) -> Action:
    old = situation.record
    if not old:
        exists = situation.operated or any(not pod.terminating for pod in situation.pods)
        return Action.UPDATE if exists else Action.CREATE
    moving = (each.replace or each.delete if situation.operated else each.changed for each in decision.effects)
    differs = old.manifest != record.manifest or any(moving)
    return Action.UPDATE if differs or moves.steps or moves.objects else Action.NONE


def _pending(wanted: Cluster, decision: Decision, moves: Moves, blocks: Sequence[Block]) -> dict[str, Problem]:
    pending = {roll.goal.name: Problem(roll.pending) for roll in decision.rolls if roll.pending} | moves.pending
    for block in blocks:
        # Busy workers are already among what their groups wait for.
        if block.waits and (block.reason is Reason.HEAD or not pending):
            pending.setdefault(MAIN, block.problem)
    if decision.cluster is not wanted and not blocks:
        pending.setdefault(MAIN, Problem("the new templates are recorded once the head is gone"))
    return pending


def _notes(situation: Situation, decision: Decision, action: Action) -> tuple[str, ...]:
    notes = list(decision.verdict.notes)
    if not situation.record and action is Action.UPDATE and not decision.frozen:
        notes.append("its record was lost, and is rebuilt")
    held_back = decision.cluster is not situation.wanted and not decision.cluster.suspended
    if held_back and any(each.create or each.replace for each in decision.effects):
        notes.append("while the change is blocked, pods are made from the recorded templates")
    if decision.cluster.suspended and decision.remove_head and (running := situation.work.summary()):
        notes.append(f"suspending ends {running}")
    return tuple(notes)


def _warnings(situation: Situation) -> list[Problem]:
    paused = situation.record and situation.record.paused
    return situation.work.warnings() + [warning("it is paused, which holds for sync but not for apply")] * bool(paused)


def _stopped(intent: Intent, driver: Driver, blocks: Sequence[Block], warnings: Sequence[Problem] = ()) -> ClusterPlan:
    file = intent.cluster.file if intent.cluster else ""
    return ClusterPlan(intent.key, driver, Action.NONE, file, blocks=tuple(blocks), warnings=tuple(warnings))


def _digest(cluster: Cluster | None) -> str:
    return manifest_digest(cluster.manifest) if cluster else ""
