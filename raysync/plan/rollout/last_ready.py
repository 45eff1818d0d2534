"""Which template each group falls back on while its target has not shown that it starts."""

from collections.abc import Collection

from raysync.plan.context import ClusterContext
from raysync.spec.model import HEAD, Cluster, Template


def last_ready_templates(
    context: ClusterContext, cluster: Cluster, replaced_with_head: Collection[str]
) -> dict[str, Template]:
    """For each group, the last template whose pods became ready, while it is of any use."""
    record, recorded = context.record, context.recorded
    previous = {group.name: group.template for group in recorded.groups} if recorded else {}
    found = {}
    for group in cluster.groups:
        name, target = group.name, group.template
        members = context.heads if name == HEAD else context.workers.get(name, ())
        pods = [pod for pod in members if pod.alive and pod.uid not in replaced_with_head]
        last_ready = None
        if record and (known := record.last_ready.get(name)):
            recent = (each for each in (target, previous.get(name)) if each and each.hash == known)
            last_ready = next(recent, None) or record.retained_template(name)
        # The recorded target may have come up since it was written, just as Git's may have.
        for candidate in filter(None, (previous.get(name), target)):
            up = [pod.ready for pod in pods if pod.hash == candidate.hash]
            if any(up) and (not last_ready or (all(up) and len(up) == len(pods) and _is_whole(context, cluster, name))):
                last_ready = candidate
        rolling = bool(record and name in record.rolling and pods)
        if last_ready and (
            last_ready.hash == target.hash or name == HEAD or rolling or any(p.hash == last_ready.hash for p in pods)
        ):
            found[name] = last_ready
    return found


def _is_whole(context: ClusterContext, cluster: Cluster, name: str) -> bool:
    """A roll whose last old pod was just deleted has not shown yet that its new pods all start."""
    if not context.record or name not in context.record.rolling:
        return True
    wanted = next(
        context.size_of(cluster, each).replicas * each.template.hosts for each in cluster.groups if each.name == name
    )
    return sum(pod.alive for pod in context.workers.get(name, ())) >= wanted
