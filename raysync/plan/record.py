"""What a cluster's record should hold next, and the step that writes it."""

from collections.abc import Sequence

from raysync.document import Json, Revision
from raysync.plan import consent
from raysync.plan.context import ClusterContext
from raysync.plan.model import Block, FieldChange
from raysync.plan.replaced_spec import replacing_cluster_spec
from raysync.plan.rollout.decision import Decision
from raysync.plan.steps import Stage, Step, Verb, create, key_of
from raysync.problems import Failure
from raysync.spec import manifest_digest
from raysync.state import labels
from raysync.state.kinds import RECORD, Kind
from raysync.state.record import Record, secret_from
from raysync.state.workload_record import WorkloadRecord
from raysync.values import replace

AnyRecord = Record | WorkloadRecord

# The most data that Kubernetes takes in a Secret.
_MOST_BYTES = 1024 * 1024
# A new spec must leave room for what is noted beside it later, such as a change that waits for consent.
_SPARE_BYTES = 32 * 1024


class RecordTooLarge(Failure):
    pass


def next_record(
    context: ClusterContext,
    revision: Revision,
    decision: Decision,
    blocks: Sequence[Block],
    changes: Sequence[FieldChange],
    kept_services: dict[str, Json],
) -> Record:
    old, cluster = context.record, decision.cluster
    same = old and (
        old.manifest == cluster.manifest or manifest_digest(cluster.manifest) == manifest_digest(old.manifest)
    )
    request = consent.request_for(context, blocks, changes)
    approved = consent.unspent_approval(
        context,
        rolling=any(roll.pending or roll.remove for roll in decision.rolls),
        suspending=decision.remove_head is not None and cluster.suspended,
    )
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
        kept_services=kept_services,
        config=context.config.memory,
        approved=approved,
    )


def only_notes_readiness(old: Record | None, new: Record) -> bool:
    """A replacement whose pods are all gone means nothing any more, so dropping it is no news either."""
    if not old:
        return False
    same: Json = {"last_ready": old.last_ready, "retained": old.retained, "baseline": old.baseline}
    if old.config and new.config and new.config.old_pods.keys() <= old.config.old_pods.keys():
        same["config"] = replace(new.config, old_pods=old.config.old_pods)
    return replace(new, replacing=new.replacing or old.replacing, **same) == old


def write_record(old: Record | None, new: Record) -> list[Step]:
    if old == new:
        return []
    step = record_step(RECORD, secret_from(new), old, new)
    return [replacing_cluster_spec(step, old, new) if old and old.manifest != new.manifest else step]


def record_step(kind: Kind, secret: Json, old: AnyRecord | None, new: AnyRecord) -> Step:
    """`secret` holds `new`. Raises RecordTooLarge."""
    _check_size(secret, new, is_new_spec=not old or old.manifest != new.manifest)
    if not old:
        return create(kind, secret, Stage.RECORD)
    # The version makes this fail if somebody approved or paused it since it was read.
    metadata = {"resourceVersion": str(old.version), "labels": secret["metadata"]["labels"]}
    if old.approved and not new.approved:
        metadata["annotations"] = {labels.APPROVED: None}
    return Step(Verb.PATCH, kind, key_of(secret), Stage.RECORD, {"metadata": metadata, "data": secret["data"]})


def _check_size(secret: Json, record: AnyRecord, *, is_new_spec: bool) -> None:
    size = sum(len(encoded) * 3 // 4 for encoded in secret["data"].values())
    limit = _MOST_BYTES - _SPARE_BYTES if is_new_spec else _MOST_BYTES
    if size > limit:
        retains = isinstance(record, Record) and record.retained
        held = "its manifest and the templates that it replaces" if retains else "its manifest"
        cause = f"the record of {record.key} would take {size // 1024} KiB for {held}, and {limit // 1024} KiB fit"
        raise RecordTooLarge(cause, "Move large values, such as scripts, from the manifest into a ConfigMap.")
