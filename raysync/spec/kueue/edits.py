"""What an edit costs a workload under Kueue, and what Kueue refuses in any workload."""

from collections.abc import Collection, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from raysync.document import Json
from raysync.spec.canonical_form import pod_of
from raysync.spec.groups import groups_by_name
from raysync.spec.kueue import marks
from raysync.spec.kueue.additions import Entry, contradicted_selector
from raysync.spec.model import HEAD
from raysync.text import group_title

# The fields of a pod that Kueue compares with those that it admitted.
COMPARED_FIELDS = ("containers", "initContainers")
_MOST_WORKER_GROUPS = 7
_HEAD_POD_SET = "head"
_FIXED_ONCE_ADMITTED = (marks.QUEUE, marks.TIME_LIMIT, marks.PREBUILT_WORKLOAD)


class Standing(Enum):
    # It runs, and nothing shows that Kueue has had a hand in that. Kueue may not be installed.
    UNCLAIMED = auto()
    WAITING = auto()
    ADMITTED = auto()


class Way(Enum):
    """How an edit that Kueue does not take as it stands can be made."""

    # Written together with `suspend: true`, without what the admission added.
    REQUEUE = auto()
    # The object is deleted and made again, since only that makes Kueue start over.
    RECREATE = auto()


class Upheaval(NamedTuple):
    way: Way
    reason: str


def standing_of(live: Json, managers: Collection[str]) -> Standing:
    """`managers` are the field managers that own part of its spec."""
    if live["spec"].get("suspend"):
        return Standing.WAITING
    was_started = marks.FIELD_MANAGER in managers or marks.has_admission_marks(live)
    return Standing.ADMITTED if was_started and marks.queue_of(live) else Standing.UNCLAIMED


def upheaval_of(
    live: Json, edited: Json, standing: Standing, added: Mapping[str, Collection[Entry]], *, elastic: bool
) -> Upheaval | None:
    """None if the edit can simply be written. Both workloads are canonical, and lack `added`, which is by group."""
    if reason := _why_forbidden(live, edited, standing) or _why_misplaced(edited, standing, added):
        return Upheaval(Way.RECREATE, f"{reason}, so it is deleted and made again")
    if standing is Standing.ADMITTED and (reason := _what_differs(live, edited, elastic=elastic)):
        return Upheaval(Way.REQUEUE, f"{reason}, so it loses Kueue's admission and waits in its queue again")
    return None


def groups_placed_anew(live: Json, edited: Json) -> list[str]:
    """Kueue chooses a flavor by a group's selector and affinity, but does not notice when those change."""
    before = groups_by_name(live)
    return [
        name
        for name, group in groups_by_name(edited).items()
        if name in before
        and _fields(group, "nodeSelector", "affinity") != _fields(before[name], "nodeSelector", "affinity")
    ]


def objections_to(workload: Json) -> Iterator[str]:
    """What Kueue's webhook refuses under a queue label."""
    workers = groups_by_name(workload).keys() - {HEAD}
    if workload["spec"].get("enableInTreeAutoscaling") and not marks.asks_to_be_elastic(workload):
        yield f'the Ray autoscaler without the annotation {marks.ELASTIC}: "true"'
    if len(workers) > _MOST_WORKER_GROUPS:
        yield f"more than {_MOST_WORKER_GROUPS} worker groups"
    if _HEAD_POD_SET in workers:
        yield f'a worker group named "{_HEAD_POD_SET}"'


def _why_forbidden(live: Json, edited: Json, standing: Standing) -> str | None:
    if not marks.queue_of(live):
        joins = marks.queue_of(edited) and standing is not Standing.WAITING
        return f"Kueue forbids adding the label {marks.QUEUE} to what is running" if joins else None
    if standing is Standing.UNCLAIMED:
        return None
    if not marks.queue_of(edited):
        return f"without the label {marks.QUEUE} Kueue would go on reserving its quota"
    if marks.asks_to_be_elastic(live) != marks.asks_to_be_elastic(edited):
        return f"Kueue forbids changing the annotation {marks.ELASTIC}"
    had_class, has_class = (marks.label_of(each, marks.PRIORITY_CLASS) for each in (live, edited))
    if had_class and not has_class:
        return f"Kueue forbids removing the label {marks.PRIORITY_CLASS}"
    if standing is Standing.WAITING:
        return None
    if has_class and not had_class:
        return f"Kueue forbids adding the label {marks.PRIORITY_CLASS} after admission"
    changed = (key for key in _FIXED_ONCE_ADMITTED if marks.label_of(live, key) != marks.label_of(edited, key))
    return next((f"Kueue forbids changing the label {key} after admission" for key in changed), None)


def _why_misplaced(edited: Json, standing: Standing, added: Mapping[str, Collection[Entry]]) -> str | None:
    """Suspending would not do: Kueue would keep the flavor, meet the contradiction, and give the workload up."""
    if standing is not Standing.ADMITTED:
        return None
    for name, group in groups_by_name(edited).items():
        if key := contradicted_selector(group["template"], added.get(name, ())):
            return f"Kueue admitted {group_title(name)} with another value of the node selector {key}"
    return None


def _what_differs(live: Json, edited: Json, *, elastic: bool) -> str | None:
    """Kueue compares each group's number of pods and its containers. Of an elastic workload, only the names."""
    before, after = groups_by_name(live), groups_by_name(edited)
    for name in sorted(before.keys() ^ after.keys()):
        return f"{group_title(name)} is {'added' if name in after else 'removed'}"
    if elastic:
        return None
    for name, group in after.items():
        if _size(group) != _size(before[name]):
            return f"the size of {group_title(name)} changes"
        if _fields(group, *COMPARED_FIELDS) != _fields(before[name], *COMPARED_FIELDS):
            return f"a container of {group_title(name)} changes"
    return None


def _size(group: Json) -> tuple[int, int, int]:
    """Kueue counts `replicas` as written, and the operator makes what the bounds and `suspend` leave of it."""
    replicas: int = group.get("replicas", 0)
    made = max(group.get("minReplicas", 0), min(replicas, group.get("maxReplicas", replicas)))
    return replicas, 0 if group.get("suspend") else made, group.get("numOfHosts", 1)


def _fields(group: Json, *names: str) -> list[Any]:
    return [pod_of(group).get(name) for name in names]
