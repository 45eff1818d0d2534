"""One round's steps in a few words."""

from collections import Counter
from collections.abc import Iterable

from raysync.plan.steps import Step, Verb
from raysync.state.kinds import POD, RECORD
from raysync.text import count, group_title, some

_DONE = {Verb.CREATE: "created", Verb.PATCH: "updated", Verb.APPLY: "applied", Verb.DELETE: "deleted"}


def describe_steps(steps: Iterable[Step]) -> list[str]:
    """Record keeping is left out."""
    phrases: dict[object, str] = {}
    created: Counter[tuple[Verb, str]] = Counter()
    ended: dict[str, list[str]] = {}
    for step in steps:
        for pod in step.ends:
            ended.setdefault(pod.group, []).append(pod.name)
            phrases[pod.group] = f"deleted {some(ended[pod.group])}"
        if step.kind == POD and step.verb is not Verb.DELETE:
            key = step.verb, step.lane
            created[key] += 1
            pods = count(created[key], "pod") + (f" of {group_title(step.lane)}" if step.lane else "")
            phrases[key] = f"{_DONE[step.verb]} {'the head' if key == (Verb.CREATE, '') else pods}"
        elif step.kind not in (POD, RECORD):
            phrases[step.verb, step.kind, step.key] = f"{_DONE[step.verb]} {step.kind.name} {step.key.name}"
    return list(phrases.values())
