"""The pieces of a plan's text that clusters, RayServices and RayJobs share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from raysync.plan.model import Action, Block, ClusterPlan, GroupEffect, Peak, WorkloadPlan
from raysync.problems import Problem
from raysync.report.lines import Line, Tone
from raysync.spec.model import HEAD
from raysync.text import count, some

INDENT = "    "
_MARKS = {
    Action.CREATE: ("+", Tone.GOOD),
    Action.UPDATE: ("~", Tone.CHANGE),
    Action.ADOPT: ("~", Tone.CHANGE),
    Action.DELETE: ("-", Tone.BAD),
    Action.ORPHAN: ("?", Tone.CHANGE),
    Action.NONE: (" ", Tone.PLAIN),
}
_NAMES_SHOWN = 6
_STATES = ("to create", "to update", "to adopt", "to delete", "blocked", "not in the source", "unchanged")


def headline(text: str, action: Action, blocks: Sequence[Block]) -> Line:
    mark, tone = ("!", Tone.BAD) if blocks else _MARKS[action]
    return Line(f"{mark} {text}".rstrip(), tone)


def tally(plans: Iterable[ClusterPlan | WorkloadPlan], noun: str) -> str:
    """Such as "2 clusters to create, 1 unchanged"."""
    states = Counter("blocked" if each.blocks else _state(each.action) for each in plans)
    numbers = [(states[state], state) for state in _STATES if states[state]]
    return ", ".join(f"{count(n, noun) if index == 0 else n} {state}" for index, (n, state) in enumerate(numbers))


def _state(action: Action) -> str:
    return {Action.NONE: "unchanged", Action.ORPHAN: "not in the source"}.get(action, f"to {action}")


def peak_amounts(peak: Peak) -> str:
    parts = [count(peak.pods, "pod")]
    for amount, unit in ((peak.cpus, "CPU"), (peak.gpus, "GPU")):
        if amount:
            parts.append(f"{float(amount):.12g} {unit if amount == 1 else unit + 's'}")
    return ", ".join(parts)


def group_lines(groups: Sequence[GroupEffect]) -> Iterator[Line]:
    width = max((len(_name(group)) for group in groups), default=0) + 2
    for group in groups:
        yield from _group(group, width)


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
    yield Line(f"{INDENT}{_name(group):<{width}} {text}", Tone.PLAIN if group.changed else Tone.QUIET)
    margin = INDENT + " " * (width + 1)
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


def remarks(blocks: Iterable[Block], warnings: Iterable[Problem], indent: str = INDENT) -> Iterator[Line]:
    yield from (Line(f"{indent}warning: {problem}", Tone.CHANGE) for problem in warnings)
    yield from (Line(f"{indent}blocked: {block.problem}", Tone.BAD) for block in blocks)
