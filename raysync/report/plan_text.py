"""A plan for people: in a terminal, or in a pull request."""

from collections import Counter
from collections.abc import Iterable, Iterator

from raysync.plan.diff import describe
from raysync.plan.model import Action, Block, ClusterPlan, CompanionPlan, GroupEffect, ObjectEffect, Peak, Plan, Result
from raysync.problems import Problem
from raysync.report.lines import Line, Tone, fenced
from raysync.spec.model import HEAD
from raysync.text import count, some

_INDENT = "    "
_MARKS = {
    Action.CREATE: ("+", Tone.GOOD),
    Action.UPDATE: ("~", Tone.CHANGE),
    Action.ADOPT: ("~", Tone.CHANGE),
    Action.DELETE: ("-", Tone.BAD),
    Action.ORPHAN: ("?", Tone.CHANGE),
    Action.NONE: (" ", Tone.PLAIN),
}
_DONE = {Action.CREATE: "created", Action.UPDATE: "updated", Action.DELETE: "deleted", Action.ADOPT: "adopted"}
_NAMES_SHOWN = 6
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
    pods = pod_totals(plan)
    states = Counter("blocked" if each.blocks else _state(each.action) for each in plan.clusters)
    order = ("to create", "to update", "to adopt", "to delete", "blocked", "not in the source", "unchanged")
    numbers = [(states[state], state) for state in order if states[state]]
    parts = [f"{count(n, 'cluster') if index == 0 else n} {state}" for index, (n, state) in enumerate(numbers)]
    clusters = ", ".join(parts) or "The source holds no cluster"
    if not plan.changed:
        return f"No changes. {clusters}."
    changes = [f"{pods[verb]} to {verb}" for verb in ("create", "replace", "delete") if pods[verb]]
    others = sum(each.changed for each in plan.companions)
    rest = f" {count(others, 'other object')} to apply." if others else ""
    kept = f"{pods['keep']} kept"
    totals = f"Pods: {', '.join([*changes, kept])}. " if any(pods.values()) else ""
    return f"{totals}{clusters}.{rest}"


def result_line(result: Result) -> Line:
    created, deleted = (sum(getattr(each, verb) for each in result.clusters) for verb in ("created", "deleted"))
    blocked = sum(bool(each.blocks) for each in result.clusters)
    failed = sum(bool(each.problems) and not each.blocks for each in result.clusters)
    rest = [
        f" {count(number, 'cluster')} {state}."
        for number, state in ((blocked, "blocked"), (failed, "failed"))
        if number
    ]
    if handed := sum(each.handed_over for each in result.clusters):
        rest.insert(0, f" {count(handed, 'RayCluster')} written for the operator.")
    text = f"{'Applied' if result.succeeded else 'Not complete'}: {count(created, 'pod')} created, {deleted} deleted."
    return Line(text + "".join(rest), Tone.GOOD if result.succeeded else Tone.BAD)


def _state(action: Action) -> str:
    return {Action.NONE: "unchanged", Action.ORPHAN: "not in the source"}.get(action, f"to {action}")


def _body(plan: Plan) -> Iterator[Line]:
    for companion in plan.companions:
        if companion.changed:
            yield from (*_companion(companion), Line())
    for cluster in plan.clusters:
        if cluster.changed or cluster.notes or cluster.warnings or cluster.pending:
            yield from (*cluster_lines(cluster), Line())
    if plan.warnings:
        yield from (*_remarks((), plan.warnings, ""), Line())


def _companion(plan: CompanionPlan) -> Iterator[Line]:
    effect = plan.effect
    mark, tone = ("!", Tone.BAD) if plan.blocks else _MARKS[effect.action]
    yield Line(f"{mark} {effect.kind} {effect.key}  {effect.file}".rstrip(), tone)
    yield from (Line(_INDENT + describe(change)) for change in effect.changes)
    if effect.action is Action.ADOPT:
        yield Line(f"{_INDENT}adopted")
    if effect.changes and effect.kind in ("ConfigMap", "Secret"):
        yield Line(f"{_INDENT}pods that use it are not restarted", Tone.QUIET)
    yield from _remarks(plan.blocks, ())


def cluster_lines(plan: ClusterPlan) -> Iterator[Line]:
    mark, tone = ("!", Tone.BAD) if plan.blocks else _MARKS[plan.action]
    yield Line(f"{mark} {plan.key}  ({plan.driver})  {plan.file}".rstrip(), tone)
    yield from (Line(_INDENT + describe(change)) for change in plan.changes)
    if plan.action is Action.ADOPT:
        yield Line(f"{_INDENT}adopted")
    for each in plan.objects:
        yield from _object(each)
    if any(group.changed for group in plan.groups) or (plan.changed and not plan.blocks):
        width = max((len(_name(group)) for group in plan.groups), default=0) + 2
        for group in plan.groups:
            yield from _group(group, width)
    if plan.peak:
        yield Line(_INDENT + _peak(plan.peak))
    if plan.gang and plan.changed:
        queue = f", queue {plan.gang.queue}" if plan.gang.queue else ""
        yield Line(f"{_INDENT}gang of {plan.gang}; {plan.gang.scheduler}{queue}")
    yield from (Line(_INDENT + note) for note in plan.notes)
    if not plan.changed:
        yield from (Line(f"{_INDENT}unfinished: {problem}", Tone.CHANGE) for problem in plan.pending.values())
    yield from _remarks(plan.blocks, plan.warnings)


def _peak(peak: Peak) -> str:
    parts = [count(peak.pods, "pod")]
    for amount, unit in ((peak.cpus, "CPU"), (peak.gpus, "GPU")):
        if amount:
            parts.append(f"{float(amount):.12g} {unit if amount == 1 else unit + 's'}")
    return f"at the surge's peak: {', '.join(parts)}"


def _object(effect: ObjectEffect) -> Iterator[Line]:
    name = f"{_INDENT}{effect.kind} {effect.key.name}"
    if effect.recreate:
        yield Line(f"{name} recreated: deleted, and then made again", Tone.CHANGE)
    yield from (Line(f"{name}: {describe(change)}") for change in effect.changes)
    if not effect.changes and not effect.recreate:
        yield Line(f"{name} {_DONE[effect.action]}")


def _name(group: GroupEffect) -> str:
    return "head" if group.name == HEAD else group.name


def _group(group: GroupEffect, width: int) -> Iterator[Line]:
    pace = f", {group.batch} at a time" if group.batch else ""
    if group.surge:
        pace += f", with a surge of {group.surge}"
    numbers = {
        "created": group.create,
        f"replaced{pace}": len(group.replace),
        "deleted": len(group.delete),
        "kept": group.kept,
    }
    totals = ", ".join(f"{number} {verb}" for verb, number in numbers.items() if number)
    text = "; ".join([totals or "no pods", *group.notes])
    if group.idle:
        text += "; all idle"
    yield Line(f"{_INDENT}{_name(group):<{width}} {text}", Tone.PLAIN if group.changed else Tone.QUIET)
    margin = _INDENT + " " * (width + 1)
    for verb, names in (("replace", group.replace), ("delete", group.delete)):
        if names and group.name != HEAD:
            yield Line(f"{margin}{verb}: {some(list(names), _NAMES_SHOWN)}", Tone.QUIET)
    if group.changed and group.trouble:
        yield Line(f"{margin}not ready: {group.trouble}", Tone.CHANGE)
    for verb, busy in (("held", group.held), ("drained first", group.draining), ("interrupted", group.interrupted)):
        by_work: dict[tuple[str, ...], list[str]] = {}
        for pod, work in busy.items():
            by_work.setdefault(work, []).append(pod)
        for work, pods in by_work.items():
            yield Line(f"{margin}{verb}: {some(pods)} for {some(list(work))}", Tone.CHANGE)


def _remarks(blocks: Iterable[Block], warnings: Iterable[Problem], indent: str = _INDENT) -> Iterator[Line]:
    yield from (Line(f"{indent}warning: {problem}", Tone.CHANGE) for problem in warnings)
    yield from (Line(f"{indent}blocked: {block.problem}", Tone.BAD) for block in blocks)
