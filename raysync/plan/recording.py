"""What a cluster's record should hold next, and the step that writes it."""

from collections.abc import Collection, Sequence

from raysync.plan.changes import describe
from raysync.plan.model import Block, FieldChange, Reason
from raysync.plan.situation import Situation
from raysync.plan.steps import Stage, Step, Verb, create, key_of
from raysync.spec.model import HEAD, Cluster, Template
from raysync.state import labels
from raysync.state.kinds import RECORD
from raysync.state.record import Record, Request, secret_from
from raysync.text import one_line

_SUMMARIES = {
    Reason.HEAD: "replace the head",
    Reason.BUSY: "end running work on pods that have to go",
    Reason.PRUNE: "delete the cluster, which is no longer in the source",
}
_MOST_CHANGES = 50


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
    wanted = next(group.replicas * group.template.hosts for group in cluster.groups if group.name == name)
    return sum(pod.alive for pod in situation.workers.get(name, ())) >= wanted


def request_for(situation: Situation, blocks: Sequence[Block], changes: Sequence[FieldChange]) -> Request | None:
    """It leaves out what Ray is running, which changes by the minute and would have the record rewritten as often."""
    if not blocks:
        return None
    reason, known = blocks[0].reason, situation.record.blocked if situation.record else None
    identifier = situation.request_id(reason)
    if known and known.id == identifier:
        return known
    summary = _SUMMARIES.get(reason) or one_line(str(blocks[0].problem), 500)
    return Request(identifier, reason, summary, tuple(map(describe, changes[:_MOST_CHANGES])))


def write_record(old: Record | None, new: Record) -> list[Step]:
    if old == new:
        return []
    secret = secret_from(new)
    if not old:
        return [create(RECORD, secret, Stage.RECORD)]
    # The version makes this fail if somebody approved or paused the cluster since it was read.
    metadata = {"resourceVersion": str(old.version), "labels": secret["metadata"]["labels"]}
    if old.approved and not new.approved:
        metadata["annotations"] = {labels.APPROVED: None}
    return [Step(Verb.PATCH, RECORD, key_of(secret), Stage.RECORD, {"metadata": metadata, "data": secret["data"]})]
