"""What a plan and its result say about RayServices and RayJobs, for people."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from raysync.plan.diff import describe
from raysync.plan.model import Action, Consequence, DeploymentEffect, WorkloadEffect, WorkloadPlan, WorkloadResult
from raysync.report.lines import Line, Tone
from raysync.report.plan_parts import INDENT, group_lines, headline, peak_amounts, remarks, tally
from raysync.spec.model import WorkloadKind
from raysync.text import count

_FATES = {Action.CREATE: "added", Action.DELETE: "removed", Action.NONE: "unchanged"}
_OUTCOMES = ("written for the operator", "deleted", "blocked", "failed")


def has_ignored_edit(plan: WorkloadPlan) -> bool:
    return bool(plan.not_live) or _leads_to(plan, Consequence.IGNORED)


def _leads_to(plan: WorkloadPlan, consequence: Consequence) -> bool:
    return plan.effect is not None and plan.effect.consequence is consequence and not plan.blocks


def is_worth_showing(plan: WorkloadPlan) -> bool:
    has_remarks = bool(plan.notes or plan.warnings) or has_ignored_edit(plan)
    return plan.action is not Action.NONE or plan.changed or has_remarks or not plan.ready


def workload_lines(plan: WorkloadPlan) -> Iterator[Line]:
    yield headline(f"{plan.title}  {plan.file}", plan.action, plan.blocks)
    yield from (Line(INDENT + describe(change)) for change in plan.changes)
    if plan.action is Action.ADOPT:
        yield Line(f"{INDENT}adopted")
    if plan.effect:
        yield from _effect(plan.effect)
    ended = "at stake" if plan.blocks else "interrupted"
    yield from (Line(f"{INDENT}{ended}: {work}", Tone.CHANGE) for work in plan.ends.values())
    yield from (Line(f"{INDENT}not live: {problem}", Tone.CHANGE) for problem in plan.not_live)
    yield from (Line(INDENT + note) for note in plan.notes)
    if not plan.changed:
        yield from _state(plan)
    yield from remarks(plan.blocks, plan.warnings)


def _effect(effect: WorkloadEffect) -> Iterator[Line]:
    yield Line(INDENT + effect.summary)
    yield from map(_deployment, effect.deployments)
    yield from group_lines(effect.groups)
    if effect.peak:
        yield Line(f"{INDENT}while both clusters run: {peak_amounts(effect.peak)}")


def _deployment(effect: DeploymentEffect) -> Line:
    name = f"application {effect.application}"
    if effect.deployment:
        name += f", deployment {effect.deployment}"
    if effect.restarts_replicas and effect.action is Action.UPDATE:
        return Line(f"{INDENT}{name}: updated, and its replicas restart", Tone.CHANGE)
    return Line(f"{INDENT}{name}: {_FATES.get(effect.action, 'updated, and no replica restarts')}")


def _state(plan: WorkloadPlan) -> Iterator[Line]:
    """How an earlier change is getting on."""
    if plan.failure:
        yield Line(f"{INDENT}failed: {plan.failure}", Tone.BAD)
    elif unfinished := plan.pending or plan.awaited:
        yield Line(f"{INDENT}unfinished: {unfinished}", Tone.CHANGE)


def summary_sentences(plans: Sequence[WorkloadPlan]) -> list[str]:
    """Nothing but counts, since in Markdown they stand outside the fence."""
    by_kind = {kind: [each for each in plans if each.kind is kind] for kind in WorkloadKind}
    sentences = [f"{tally(of_kind, kind)}." for kind, of_kind in by_kind.items() if of_kind]
    if upgraded := sum(each.changed and _leads_to(each, Consequence.SECOND_CLUSTER) for each in plans):
        sentences.append(f"{count(upgraded, 'second cluster')} to start.")
    if repeated := sum(each.changed and _leads_to(each, Consequence.RUN_AGAIN) for each in plans):
        sentences.append(f"{count(repeated, 'job')} to run again.")
    return [*sentences, *_ignored_edits(plans)]


def _ignored_edits(plans: Iterable[WorkloadPlan]) -> Iterator[str]:
    for kind, number in Counter(each.kind for each in plans if has_ignored_edit(each)).items():
        yield f"{count(number, kind)} {'has' if number == 1 else 'have'} edits that are not live."


def result_sentences(plans: Sequence[WorkloadPlan], results: Iterable[WorkloadResult]) -> list[str]:
    actions = {(each.kind, each.key): each.action for each in plans}
    numbers = Counter(
        (each.kind, outcome) for each in results for outcome in _outcomes(each, actions[each.kind, each.key])
    )
    sentences = [
        f"{count(numbers[kind, outcome], kind)} {outcome}."
        for kind in WorkloadKind
        for outcome in _OUTCOMES
        if numbers[kind, outcome]
    ]
    return [*sentences, *_ignored_edits(plans)]


def _outcomes(result: WorkloadResult, action: Action) -> Iterator[str]:
    if result.written:
        yield "deleted" if action is Action.DELETE else "written for the operator"
    if result.blocks:
        yield "blocked"
    elif result.problems:
        yield "failed"


def log_lines(results: Iterable[WorkloadResult]) -> Iterator[Line]:
    for each in results:
        if each.log:
            yield Line(f"The end of the log of {each.kind} {each.key}:", Tone.HEADING)
            yield from (Line(INDENT + line) for line in each.log)
