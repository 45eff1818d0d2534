"""A plan for people: in a terminal, or in a pull request."""

from collections import Counter
from collections.abc import Iterator

from raysync.plan.diff import describe
from raysync.plan.model import Action, ClusterPlan, CompanionPlan, ObjectEffect, Plan, Result
from raysync.report import workload_text
from raysync.report.lines import Line, Tone, fenced
from raysync.report.plan_parts import INDENT, group_lines, headline, peak_amounts, remarks, tally
from raysync.text import count

_DONE = {Action.CREATE: "created", Action.UPDATE: "updated", Action.DELETE: "deleted", Action.ADOPT: "adopted"}
_OF_ABSENT = {Action.CREATE: "to restore", Action.DELETE: "to delete", Action.ORPHAN: "not in the source"}
# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_LENGTH = 60_000


def plan_lines(plan: Plan) -> list[Line]:
    return [*_heading(plan), *_body(plan), Line(summary(plan), Tone.HEADING)]


def plan_markdown(plan: Plan) -> str:
    lines, length = [], 0
    for line in (*_heading(plan), *_body(plan)):
        length += len(line.text) + 1
        if length > _MARKDOWN_LENGTH:
            lines.append(Line("... cut here. Run raysync plan for the rest."))
            break
        lines.append(line)
    # Only the summary stands outside the fence, and it holds nothing but counts.
    return f"### raysync plan\n\n**{summary(plan)}**\n\n{fenced(lines if lines[-1].text else lines[:-1])}"


def _heading(plan: Plan) -> Iterator[Line]:
    yield Line(title(plan), Tone.HEADING)
    if plan.target:
        yield Line(f"on {plan.target}")
    yield Line()


def title(plan: Plan) -> str:
    revision = plan.revision
    at = f' at {revision.commit[:7]} "{revision.subject}"' if revision.commit else ""
    return plan.options.owner.app + at + (", with uncommitted changes" if revision.uncommitted else "")


def pod_totals(plan: Plan) -> dict[str, int]:
    groups = [group for cluster in plan.clusters for group in cluster.groups]
    return {
        "create": sum(group.create for group in groups),
        "replace": sum(len(group.replace) for group in groups),
        "delete": sum(len(group.delete) for group in groups),
        "keep": sum(group.kept for group in groups),
    }


def summary(plan: Plan) -> str:
    counted = workload_text.summary_sentences(plan.workloads)
    if plan.clusters or not plan.workloads:
        counted.insert(0, f"{tally(plan.clusters, 'cluster') or 'The source holds no cluster'}.")
    absent = Counter(each.effect.action for each in plan.absent.objects.values())
    for action, state in _OF_ABSENT.items():
        if absent[action]:
            counted.append(f"{count(absent[action], 'other object')} {state}.")
    if not plan.changed:
        all_live = not any(map(workload_text.has_ignored_edit, plan.workloads))
        return " ".join(["No changes." if all_live else "Nothing to apply.", *counted])
    pods = pod_totals(plan)
    if any(pods.values()):
        changes = [f"{pods[verb]} to {verb}" for verb in ("create", "replace", "delete") if pods[verb]]
        totals = ", ".join([*changes, f"{pods['keep']} kept"])
        counted.insert(0, f"{'Pods of clusters' if plan.workloads else 'Pods'}: {totals}.")
    if others := sum(each.changed for each in plan.companions):
        counted.append(f"{count(others, 'other object')} to apply.")
    return " ".join(counted)


def result_line(plan: Plan, result: Result) -> Line:
    sentences = workload_text.result_sentences(plan.workloads, result.workloads)
    if result.clusters or not sentences:
        sentences = [*_cluster_results(result), *sentences]
    if result.pruned_companions:
        sentences.append(f"{count(result.pruned_companions, 'other object')} deleted.")
    if result.succeeded:
        return Line(f"Applied: {' '.join(sentences)}", Tone.GOOD)
    return Line(f"Not complete: {' '.join(sentences)}", Tone.BAD)


def _cluster_results(result: Result) -> Iterator[str]:
    created, deleted = (sum(getattr(each, verb) for each in result.clusters) for verb in ("created", "deleted"))
    yield f"{count(created, 'pod')} created, {deleted} deleted."
    if handed := sum(each.handed_over for each in result.clusters):
        yield f"{count(handed, 'RayCluster')} written for the operator."
    if blocked := sum(bool(each.blocks) for each in result.clusters):
        yield f"{count(blocked, 'cluster')} blocked."
    if failed := sum(bool(each.problems) and not each.blocks for each in result.clusters):
        yield f"{count(failed, 'cluster')} failed."


def _body(plan: Plan) -> Iterator[Line]:
    for companion in plan.companions:
        if companion.changed:
            yield from (*_companion(companion), Line())
    for cluster in plan.clusters:
        if cluster.changed or cluster.notes or cluster.warnings or cluster.pending:
            yield from (*cluster_lines(cluster), Line())
    for workload in plan.workloads:
        if workload_text.is_worth_showing(workload):
            yield from (*workload_text.workload_lines(workload), Line())
    for absent in plan.absent.objects.values():
        yield from (*_companion(absent), Line())
    if plan.warnings:
        yield from (*remarks((), plan.warnings, ""), Line())


def _companion(plan: CompanionPlan) -> Iterator[Line]:
    effect = plan.effect
    yield headline(f"{effect.kind} {effect.key}  {effect.file}", effect.action, plan.blocks)
    yield from (Line(INDENT + describe(change)) for change in effect.changes)
    if effect.action is Action.ADOPT:
        yield Line(f"{INDENT}adopted")
    if plan.reaches_pods:
        yield Line(f"{INDENT}pods that use it restart where their cluster asks for that", Tone.QUIET)
    elif effect.changes and effect.kind in ("ConfigMap", "Secret"):
        yield Line(f"{INDENT}pods that use it are not restarted", Tone.QUIET)
    if effect.action is Action.DELETE:
        yield Line(f"{INDENT}deleted: it is no longer in the source, and nothing uses it")
    if plan.note:
        yield Line(f"{INDENT}{plan.note}")
    yield from remarks(plan.blocks, ())


def cluster_lines(plan: ClusterPlan) -> Iterator[Line]:
    yield headline(f"{plan.key}  ({plan.driver})  {plan.file}", plan.action, plan.blocks)
    yield from (Line(INDENT + describe(change)) for change in plan.changes)
    if plan.action is Action.ADOPT:
        yield Line(f"{INDENT}adopted")
    for each in plan.objects:
        yield from _object(each)
    if any(group.changed for group in plan.groups) or (plan.changed and not plan.blocks):
        yield from group_lines(plan.groups)
    if plan.peak:
        yield Line(f"{INDENT}at the surge's peak: {peak_amounts(plan.peak)}")
    if plan.gang and plan.changed:
        queue = f", queue {plan.gang.queue}" if plan.gang.queue else ""
        yield Line(f"{INDENT}gang of {plan.gang}; {plan.gang.scheduler}{queue}")
    yield from (Line(INDENT + note) for note in plan.notes)
    if not plan.changed:
        yield from (Line(f"{INDENT}unfinished: {problem}", Tone.CHANGE) for problem in plan.pending.values())
    yield from remarks(plan.blocks, plan.warnings)


def _object(effect: ObjectEffect) -> Iterator[Line]:
    name = f"{INDENT}{effect.kind} {effect.key.name}"
    if effect.recreate:
        yield Line(f"{name} recreated: deleted, and then made again", Tone.CHANGE)
    yield from (Line(f"{name}: {describe(change)}") for change in effect.changes)
    if not effect.changes and not effect.recreate:
        yield Line(f"{name} {_DONE[effect.action]}")
