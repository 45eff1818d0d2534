"""What a cluster's record should hold next, and the step that writes it."""

from collections.abc import Sequence
from dataclasses import replace

from raysync.document import Json, Revision
from raysync.plan.context import ClusterContext
from raysync.plan.diff import describe
from raysync.plan.model import Block, FieldChange, Reason
from raysync.plan.rollout.decision import Decision
from raysync.plan.steps import Stage, Step, Verb, create, key_of
from raysync.spec import manifest_digest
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


def next_record(
    context: ClusterContext,
    revision: Revision,
    decision: Decision,
    blocks: Sequence[Block],
    changes: Sequence[FieldChange],
) -> Record:
    old, cluster = context.record, decision.cluster
    same = old and (
        old.manifest == cluster.manifest or manifest_digest(cluster.manifest) == manifest_digest(old.manifest)
    )
    request = request_for(context, blocks, changes)
    # An approval for busy workers lasts through the batches of its roll. Any other is spent by the first write.
    lasting = context.approved(Reason.BUSY) and any(roll.pending or roll.remove for roll in decision.rolls)
    targets = {group.template.hash for group in cluster.groups}
    return Record(
        key=context.key,
        owner=context.options.owner,
        driver=context.driver.name,
        cluster_id=context.identity.cluster_id,
        revision=old.revision if old and same else revision,
        manifest=old.manifest if old and same else cluster.manifest,
        last_ready={name: template.hash for name, template in decision.last_ready.items()},
        retained={each.hash: each.body for each in decision.last_ready.values() if each.hash not in targets},
        rolling={roll.goal.name: roll.began_with for roll in decision.rolls if roll.began_with is not None},
        baseline=context.driver.baseline_in_use(context),
        replacing=decision.head_decision.replacing,
        blocked=request,
        approved=old.approved if old and (lasting or (decision.remove_head and cluster.suspended)) else "",
    )


def with_request_of(record: Record, context: ClusterContext, blocks: Sequence[Block] | None) -> Record:
    """Healing leaves standing what people were asked about Git's change. With no `blocks`, Git's word is unknown."""
    old = context.record
    assert old
    request = old.blocked if blocks is None else request_for(context, blocks, ())
    keep = blocks is None or bool(request and request.id == old.approved)
    return replace(record, blocked=request, approved=old.approved if keep else "")


def only_notes_readiness(old: Record | None, new: Record) -> bool:
    """A replacement whose pods are all gone means nothing any more, so dropping it is no news either."""
    if not old:
        return False
    same: Json = {"last_ready": old.last_ready, "retained": old.retained, "baseline": old.baseline}
    return replace(new, replacing=new.replacing or old.replacing, **same) == old


def request_for(context: ClusterContext, blocks: Sequence[Block], changes: Sequence[FieldChange]) -> Request | None:
    """It leaves out what Ray is running, which changes by the minute and would have the record rewritten as often."""
    if not blocks:
        return None
    reason, known = blocks[0].reason, context.record.blocked if context.record else None
    identifier = context.request_id(reason)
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
