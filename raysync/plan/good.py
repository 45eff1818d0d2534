"""Which template each group falls back on while its target has not shown that it starts."""

from collections.abc import Collection

from raysync.plan.situation import Situation
from raysync.spec.model import HEAD, Cluster, Template


def good_templates(situation: Situation, cluster: Cluster, doomed: Collection[str]) -> dict[str, Template]:
    """For each group, the last template whose pods became ready, while it is of any use."""
    record, recorded = situation.record, situation.recorded
    previous = {group.name: group.template for group in recorded.groups} if recorded else {}
    found = {}
    for group in cluster.groups:
        name, target = group.name, group.template
        members = situation.heads if name == HEAD else situation.workers.get(name, ())
        pods = [pod for pod in members if pod.alive and pod.uid not in doomed]
        good = None
        if record and (known := record.good.get(name)):
            recent = (each for each in (target, previous.get(name)) if each and each.hash == known)
            good = next(recent, None) or record.retained_template(name)
        # The recorded target may have come up since it was written, just as Git's may have.
        for candidate in filter(None, (previous.get(name), target)):
            up = [pod.ready for pod in pods if pod.hash == candidate.hash]
            if any(up) and (not good or (all(up) and len(up) == len(pods) and _is_whole(situation, cluster, name))):
                good = candidate
        rolling = bool(record and name in record.rolling and pods)
        if good and (good.hash == target.hash or name == HEAD or rolling or any(p.hash == good.hash for p in pods)):
            found[name] = good
    return found


def _is_whole(situation: Situation, cluster: Cluster, name: str) -> bool:
    """A roll whose last old pod was just deleted has not shown yet that its new pods all start."""
    if not situation.record or name not in situation.record.rolling:
        return True
    wanted = next(
        situation.size_of(cluster, each)[0] * each.template.hosts for each in cluster.groups if each.name == name
    )
    return sum(pod.alive for pod in situation.workers.get(name, ())) >= wanted
