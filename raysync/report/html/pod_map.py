"""How much of a group a page draws. A group of thousands has to stay readable, and quick to update."""

from collections import Counter

from msgspec import Struct

from raysync.health.fleet import GroupMap, PodMark, PodView

MOST_CARDS = 12
MOST_CELLS = 1000


class PodMap(Struct, frozen=True):
    counts: list[tuple[PodMark, int]]
    # One small cell for each pod, if there are too many for a card each.
    cells: list[PodView]
    cards: list[PodView]


def pod_map(group: GroupMap, *, every_card: bool) -> PodMap:
    counted = Counter(pod.mark for pod in group.pods)
    counts = [(mark, counted[mark]) for mark in PodMark if counted[mark]]
    if len(group.pods) <= MOST_CARDS:
        return PodMap(counts, [], list(group.pods))
    marks = list(PodMark)
    by_urgency = sorted(group.pods, key=lambda pod: (not pod.is_held, marks.index(pod.mark)))
    cells = list(group.pods) if len(group.pods) <= MOST_CELLS else by_urgency[:MOST_CELLS]
    notable = [pod for pod in by_urgency if pod.mark is not PodMark.READY]
    return PodMap(counts, cells, by_urgency if every_card else notable[:MOST_CARDS])
