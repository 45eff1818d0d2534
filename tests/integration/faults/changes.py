"""The changes that the sweep disturbs, each on the smallest cluster that shows it."""

from dataclasses import dataclass, field

from tests.support.manifests import cluster, group, head


@dataclass(frozen=True)
class Change:
    before: list
    after: list
    flags: tuple = ()
    # The fewest ready pods that each (cluster, group) may ever have.
    floors: dict = field(default_factory=dict)
    # Raylets can be drained, and a stream of tasks keeps every worker busy.
    under_tasks: bool = False


SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"level": "info"}}
HEAD_STAYS = {("ray", "headgroup"): 1}
SURGE = {"raysync.dev/max-surge": "1", "raysync.dev/max-unavailable": "0"}

CHANGES = {
    "create": Change([], [SETTINGS, cluster(group())]),
    "scale": Change(
        [cluster(group("up", 1), group("down", 2))],
        [cluster(group("up", 2), group("down", 1))],
        floors=HEAD_STAYS | {("ray", "up"): 1, ("ray", "down"): 1},
    ),
    "roll": Change([cluster(group())], [cluster(group(memory="2Gi"))], floors=HEAD_STAYS | {("ray", "workers"): 1}),
    "drain": Change(
        [cluster(group())],
        [cluster(group(memory="2Gi"))],
        floors=HEAD_STAYS | {("ray", "workers"): 1},
        under_tasks=True,
    ),
    "surge": Change(
        [cluster(group(), annotations=SURGE)],
        [cluster(group(memory="2Gi"), annotations=SURGE)],
        floors=HEAD_STAYS | {("ray", "workers"): 2},
        under_tasks=True,
    ),
    "head": Change(
        [cluster(group(replicas=1))], [cluster(group(replicas=1), head=head(memory="2Gi"))], ("--replace-head",)
    ),
    "prune": Change([cluster(group(replicas=1))], [SETTINGS], ("--prune", "--allow-empty")),
}
