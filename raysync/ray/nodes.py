"""Puts Ray's lists together into what each node holds."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from raysync.document import Json
from raysync.ray.housekeeping import is_housekeeping
from raysync.ray.jobs import Jobs, label, supervised_job
from raysync.ray.queries import NoAnswer, Page
from raysync.ray.usage import Usage
from raysync.state.activity import Activity, RayNode
from raysync.text import count


class Lists(Struct, frozen=True):
    nodes: list[Json]
    actors: list[Json]
    tasks: Page
    placement_groups: Page
    jobs: Jobs
    # By node id. It lacks a node that has just joined, and all nodes of a Ray with neither monitor nor autoscaler.
    usage: Mapping[str, Usage]


@dataclass(slots=True)
class _Listed:
    """How many of each name are on one node."""

    actors: Counter[str] = field(default_factory=Counter)
    housekeeping: Counter[str] = field(default_factory=Counter)
    tasks: Counter[str] = field(default_factory=Counter)
    bundles: Counter[str] = field(default_factory=Counter)


def activity_from(lists: Lists) -> Activity:
    """Usage shows the tasks and bundles that a list leaves out. Without it, such a list raises NoAnswer."""
    if not lists.usage and (gap := lists.tasks.gap or lists.placement_groups.gap):
        raise NoAnswer(f"{gap}, and it reports no usage of resources")
    listed = _by_node(lists)
    nodes = tuple(_node(row, listed[row["node_id"]], lists) for row in lists.nodes)
    return Activity(nodes=nodes, jobs=lists.jobs.titles)


def _by_node(lists: Lists) -> defaultdict[str | None, _Listed]:
    listed: defaultdict[str | None, _Listed] = defaultdict(_Listed)
    for actor in lists.actors:
        if not supervised_job(actor):
            on_node = listed[actor.get("node_id")]
            counter = on_node.housekeeping if is_housekeeping(actor) else on_node.actors
            counter[actor["class_name"]] += 1
    for task in lists.tasks.rows:
        # An actor's tasks are covered by the actor.
        if task.get("type") == "NORMAL_TASK":
            listed[task.get("node_id")].tasks[task.get("func_or_class_name") or task["name"]] += 1
    for group in lists.placement_groups.rows:
        for bundle in group.get("bundles") or ():
            listed[bundle.get("node_id")].bundles[group.get("name") or group["placement_group_id"]] += 1
    return listed


def _node(row: Json, listed: _Listed, lists: Lists) -> RayNode:
    node_id = row["node_id"]
    names = frozenset(filter(None, (row["node_ip"], row.get("node_name"), row.get("hostname"))))
    drivers = {each for name in (node_id, *names) for each in lists.jobs.drivers.get(name, ())}
    residents = [*_described(listed.actors, "actor"), *sorted(drivers), *_described_bundles(listed.bundles)]
    tasks = tuple(_described(listed.tasks, "task"))
    has_housekeeping = bool(listed.housekeeping)
    usage = lists.usage.get(node_id)
    if usage is None:
        if lists.jobs.titles:
            # Ray's drain cannot judge a node with housekeeping, and nothing else would show a job's objects on it.
            residents += [f"{each} (Ray reports no usage)" for each in _described(listed.housekeeping, "actor")]
        if lists.tasks.gap or lists.placement_groups.gap:
            residents.append("whatever Ray's cut lists leave out (Ray reports no usage)")
        return RayNode(names, tuple(residents), tasks, node_id, has_housekeeping)
    if lists.placement_groups.gap and usage.has_bundle and not listed.bundles:
        residents.append("a bundle of a placement group")
    return RayNode(
        names,
        tuple(residents),
        tasks,
        node_id,
        has_housekeeping,
        uses_resources=usage.is_in_use(has_housekeeping=has_housekeeping),
        is_full=usage.is_full,
        object_bytes=usage.object_bytes,
    )


def _described(numbers: Counter[str], noun: str) -> list[str]:
    return [f"{noun if n == 1 else count(n, noun)} {label(name)}" for name, n in sorted(numbers.items())]


def _described_bundles(numbers: Counter[str]) -> list[str]:
    return [
        f"{'a bundle' if n == 1 else count(n, 'bundle')} of placement group {label(name)}"
        for name, n in sorted(numbers.items())
    ]
