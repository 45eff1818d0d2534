"""Plans one cluster: whose it is, what may change, and the driver's steps for that."""

from collections.abc import Sequence
from dataclasses import replace

from raysync.plan import direct, ownership, prune
from raysync.plan.changes import cluster_changes
from raysync.plan.decision import Decision, decide
from raysync.plan.fleet import Intent
from raysync.plan.head import Verdict, judge
from raysync.plan.model import Action, Block, ClusterPlan, FieldChange, Reason
from raysync.plan.options import Options
from raysync.plan.preflight import Preflight, preflight
from raysync.plan.recording import request_for, write_record
from raysync.plan.situation import Situation
from raysync.plan.steps import MAIN
from raysync.plan.world import World
from raysync.problems import Problem, warning
from raysync.spec import manifest_digest, refusals, with_templates_of
from raysync.spec.model import Cluster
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
    if problems := refusals(intent.cluster, situation.driver):
        blocks = [Block(Reason.INVALID, problem) for problem in problems]
        return replace(_heal(situation, intent, blocks), file=intent.cluster.file, blocks=tuple(blocks))
    return _tend(situation, intent, intent.cluster)


def situation_of(intent: Intent, live: Live, options: Options, world: World) -> Situation:
    record, wanted = live.record if isinstance(live.record, Record) else None, intent.cluster
    recorded = None if not record else wanted if wanted and wanted.manifest == record.manifest else record.cluster
    pods = ownership.direct_pods(live, options, adopting=options.adopt and wanted is not None)
    return Situation(intent.key, options, world, live, Driver.DIRECT, record, wanted, recorded, pods)


def _departed(situation: Situation, intent: Intent) -> ClusterPlan:
    options, record = situation.options, situation.record
    if record and record.owner != options.owner:
        # An adoption is under way, and what is still labelled as ours is about to be the other app's.
        return ClusterPlan(intent.key, situation.driver, Action.NONE)
    block = prune.why_it_stays(situation, intent)
    if not block:
        return prune.plan_removal(situation, direct.removal(situation), _digest(situation.recorded))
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
    options, recorded = situation.options, situation.recorded
    foreign = ownership.foreign_part(situation.live, wanted, options)
    if obstacle := (not options.adopt and foreign) or ownership.conflict(situation.live, wanted, situation.pods):
        return _stopped(intent, situation.driver, [obstacle])

    changes = cluster_changes(recorded, wanted) if recorded and recorded is not wanted else []
    checked = preflight(situation, wanted, intent.companions or {})
    if checked.blocks and not recorded and not situation.pods:
        return _stopped(intent, situation.driver, checked.blocks, checked.warnings)
    decision, blocks = _decide(situation, wanted, checked)
    moves = direct.moves_for(situation, decision)
    # A change that only waits for Ray's jobs goes through by itself, so the plan shows what it will then do.
    shown = decision
    if decision.verdict.block and decision.verdict.block.waits:
        shown, _ = _decide(replace(situation, options=replace(options, replace_head=True)), wanted, checked)

    old = asked_about[0].record if asked_about else situation.record
    record = _next_record(situation, intent, decision, blocks, changes)
    if old and asked_about:
        original, asked = asked_about
        request = old.blocked if asked is None else request_for(original, asked, ())
        keep = asked is None or bool(request and request.id == old.approved)
        record = replace(record, blocked=request, approved=old.approved if keep else "")
    steps = [*([] if decision.frozen else write_record(old, record)), *moves.steps]

    pending = {roll.goal.name: Problem(roll.pending) for roll in decision.rolls if roll.pending} | moves.pending
    if waiting := next(
        (block for block in blocks if block.waits and (block.reason is Reason.HEAD or not pending)), None
    ):
        pending.setdefault(MAIN, waiting.problem)
    if decision.cluster is not wanted and not blocks:
        pending.setdefault(MAIN, Problem("the new templates are recorded once the head is gone"))
    notes = list(decision.verdict.notes)
    exists = any(not pod.terminating for pod in situation.pods)
    if not situation.record and exists and not foreign and not decision.frozen:
        notes.append("its record was lost, and is rebuilt")
    warnings = [*checked.warnings, *moves.warnings, *situation.work.warnings()]
    if old and old.paused:
        warnings.append(warning("it is paused, which holds for sync but not for apply"))
    differs = not old or old.manifest != record.manifest or any(each.changed for each in decision.effects)
    action = Action.UPDATE if differs or moves.steps or moves.objects else Action.NONE
    after = _digest(decision.cluster)
    return ClusterPlan(
        key=intent.key,
        driver=situation.driver,
        action=Action.ADOPT if foreign else action if old or exists else Action.CREATE,
        file=wanted.file,
        changes=tuple(changes),
        groups=shown.effects,
        objects=(*checked.objects, *moves.objects),
        blocks=tuple(blocks),
        notes=tuple(notes),
        warnings=tuple(warnings),
        steps=tuple(steps),
        pending=pending,
        bounds=shown.bounds(situation.head) | decision.bounds(situation.head),
        ends_jobs=decision.ends_jobs,
        growth=checked.growth,
        before="" if not old else after if recorded is decision.cluster else _digest(recorded),
        after=after,
        routine=action is Action.NONE
        and bool(old)
        and replace(record, good={}, retained={}) == (old and replace(old, good={}, retained={})),
    )


def _decide(situation: Situation, wanted: Cluster, checked: Preflight) -> tuple[Decision, list[Block]]:
    head, recorded = situation.head, situation.recorded
    blocks, verdict = list(checked.blocks), Verdict()
    if not blocks and not wanted.suspended:
        verdict = judge(situation, wanted)
        blocks += [verdict.block] if verdict.block else []
    other_head = bool(head and head.alive and head.hash != wanted.head.template.hash)
    cluster, frozen = wanted, False
    if blocks or (wanted.suspended and other_head):
        # All template changes wait together, so that Ray versions never mix.
        if recorded and (not head or not head.alive or head.hash == recorded.head.template.hash):
            cluster = with_templates_of(wanted, recorded)
        else:
            frozen = bool(blocks)
    decision = decide(situation, cluster, verdict, may_roll=checked.may_roll, frozen=frozen)
    return decision, blocks + ([decision.hold] if decision.hold else [])


def _next_record(
    situation: Situation, intent: Intent, decision: Decision, blocks: Sequence[Block], changes: Sequence[FieldChange]
) -> Record:
    old, cluster = situation.record, decision.cluster
    same = old and (old.manifest == cluster.manifest or _digest(cluster) == manifest_digest(old.manifest))
    request = request_for(situation, blocks, changes)
    # An approval for busy workers lasts through the batches of its roll. Any other is spent by the first write.
    lasting = situation.approved(Reason.BUSY) and any(roll.pending or roll.remove for roll in decision.rolls)
    targets = {group.template.hash for group in cluster.groups}
    return Record(
        key=situation.key,
        owner=situation.options.owner,
        driver=situation.driver,
        cluster_id=situation.identity.cluster_id,
        revision=old.revision if old and same else intent.revision,
        manifest=old.manifest if old and same else cluster.manifest,
        good={name: template.hash for name, template in decision.good.items()},
        retained={each.hash: each.body for each in decision.good.values() if each.hash not in targets},
        rolling={roll.goal.name: roll.began_with for roll in decision.rolls if roll.began_with is not None},
        replacing=decision.verdict.replacing,
        blocked=request,
        approved=old.approved if old and (lasting or (decision.remove_head and cluster.suspended)) else "",
    )


def _stopped(intent: Intent, driver: Driver, blocks: Sequence[Block], warnings: Sequence[Problem] = ()) -> ClusterPlan:
    file = intent.cluster.file if intent.cluster else ""
    return ClusterPlan(intent.key, driver, Action.NONE, file, blocks=tuple(blocks), warnings=tuple(warnings))


def _digest(cluster: Cluster | None) -> str:
    return manifest_digest(cluster.manifest) if cluster else ""
