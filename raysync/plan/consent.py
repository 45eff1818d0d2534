"""Whether a change that ends running work or takes something over may go ahead, and how the user can allow it.

Consent comes in three ways: a flag of this run, a policy in the cluster's annotations, or an approval that
`raysync approve` left on the record. An approval names one request, and so passes for no other change.
"""

from collections.abc import Sequence
from enum import Enum, auto

from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.diff import describe
from raysync.plan.model import APPROVABLE, Block, FieldChange, Reason
from raysync.plan.requests.restarting import consents_to_new_head
from raysync.problems import Problem
from raysync.spec import manifest_digest
from raysync.spec.annotations import PRUNE
from raysync.spec.model import Cluster
from raysync.state.labels import Owner
from raysync.state.pod import Lifecycle, Pod
from raysync.state.record import Record, Request, digest, spec_digest
from raysync.text import one_line
from raysync.values import replace

_SUMMARIES = {
    Reason.HEAD: "replace the head",
    Reason.BUSY: "end running work on pods that have to go",
    Reason.PRUNE: "delete the cluster, which is no longer in the source",
}
_MOST_CHANGES = 50


# Replacing the head.


class HeadConsent(Enum):
    # The head serves nobody, and no work outlives it.
    NOT_NEEDED = auto()
    # It lasts until the head is gone, whatever starts meanwhile.
    GIVEN = auto()
    # It holds for this round only, since a job may start before the next.
    WHILE_IDLE = auto()
    MISSING = auto()


def to_replace_head(context: ClusterContext, cluster: Cluster, workers: Sequence[Pod]) -> HeadConsent:
    """`workers` are those that would go with the head."""
    if not _head_needs_consent(context, workers) and not context.driver.requeue_reason(context, cluster):
        return HeadConsent.NOT_NEEDED
    policy = cluster.policy.replace_head
    if context.options.replace_head or policy == "always" or _is_approved(context, Reason.HEAD):
        return HeadConsent.GIVEN
    if consents_to_new_head(context.observed.requests, context.head, cluster):
        return HeadConsent.GIVEN
    if policy == "when-idle" and context.work.confirmed and not context.work.jobs:
        return HeadConsent.WHILE_IDLE
    return HeadConsent.MISSING


def _head_needs_consent(context: ClusterContext, workers: Sequence[Pod]) -> bool:
    head, recorded = context.head, context.recorded
    if head and head.lifecycle is Lifecycle.STARTED and not head.crash_looping:
        return True
    # With fault tolerance, work outlives the head.
    return bool(recorded and recorded.fault_tolerant) and any(pod.ray_running for pod in workers)


def head_block(context: ClusterContext, cluster: Cluster, *, with_workers: bool) -> Block:
    when_idle, work = cluster.policy.replace_head == "when-idle", context.work
    cause = "this replaces the head and all workers" if with_workers else "this replaces the head"
    if not context.head and context.driver.requeue_reason(context, cluster):
        cause = "this sends the cluster to the back of its queue"
    if running := work.summary():
        cause += f", which ends {running}"
    elif work.confirmed:
        cause += "; no job is running"
    if when_idle:
        cause += ". It waits until Ray confirms that no job runs"
    waits = when_idle and bool(work.jobs)
    remedy = _how_to_consent(context, "--replace-head to go ahead now" if waits else "--replace-head")
    return Block(Reason.HEAD, Problem(cause, remedy), waits)


# Ending work on workers, or by suspending the cluster.


def may_interrupt(context: ClusterContext, cluster: Cluster) -> bool:
    return context.options.interrupt or cluster.policy.replace_workers == "always" or _is_approved(context, Reason.BUSY)


def drain_timeout(cluster: Cluster) -> float | None:
    """Standing consent to end what still runs on a worker that has been held or cordoned for that many seconds."""
    return cluster.policy.drain_timeout


def waits_for_jobs(context: ClusterContext, cluster: Cluster) -> bool:
    return cluster.policy.replace_workers == "when-no-jobs" and not may_interrupt(context, cluster)


def busy_block(context: ClusterContext, cause: str) -> Block:
    return Block(Reason.BUSY, Problem(cause, _how_to_consent(context, "--interrupt")), waits=True)


# Deleting a cluster that left the source.


def prune_block(context: ClusterContext, desired: DesiredCluster) -> Block | None:
    """None if the cluster may be deleted now."""
    options, recorded = context.options, context.recorded
    if recorded and not recorded.policy.prune:
        remedy = f"Put it back without that annotation first, or run: raysync release {context.key}"
        return Block(Reason.PROTECTED, Problem(f'it left the source, but its record says {PRUNE}: "false"', remedy))
    if _is_approved(context, Reason.PRUNE):
        return None
    if not options.prune:
        return Block(Reason.PRUNE, Problem("it is no longer in the source, and keeps running", _how_to_prune(context)))
    if desired.refusal:
        return Block(Reason.PRUNE, replace(desired.refusal, cause=f"it left the source, but {desired.refusal.cause}"))
    if not options.interrupt and (running := context.work.summary()):
        return busy_prune_block(context, running)
    return None


def busy_prune_block(context: ClusterContext, running: str) -> Block:
    cause = f"deleting it ends {running}. It waits until Ray is idle"
    return Block(Reason.PRUNE, Problem(cause, _how_to_consent(context, "--interrupt to go ahead now")), waits=True)


def may_prune_undrained(context: ClusterContext) -> bool:
    return context.options.interrupt or _is_approved(context, Reason.PRUNE)


def may_be_pruned(context: ClusterContext) -> bool:
    """Whether the deletion of a cluster that left the source may have begun."""
    protected = context.recorded is not None and not context.recorded.policy.prune
    return not protected and (context.options.prune or _is_approved(context, Reason.PRUNE))


def was_asked_to_prune(context: ClusterContext, block: Block) -> bool:
    """If so, `block` holds up a deletion. If not, the cluster is merely left running."""
    return context.options.prune and block.reason is not Reason.PROTECTED


# Taking over what is not this app's.


def not_ours(what: str, owner: Owner | None) -> Block:
    if not owner:
        return Block(Reason.OWNER, Problem(f"{what} exists and belongs to no app", "Pass --adopt to take it over."))
    remedy = f"Use --app {owner.app} --state-namespace {owner.state_namespace}, or pass --adopt to take it over."
    return Block(Reason.OWNER, Problem(f"{what} belongs to {owner}", remedy))


# Requests and approvals.


def request_for(context: ClusterContext, blocks: Sequence[Block], changes: Sequence[FieldChange]) -> Request | None:
    """What `approve` is asked. It leaves out what Ray is running, or the record would be rewritten by the minute."""
    if not blocks:
        return None
    reason, known = blocks[0].reason, context.record.blocked if context.record else None
    identifier = _request_id(context, reason)
    if known and known.id == identifier:
        return known
    summary = _SUMMARIES.get(reason) or one_line(str(blocks[0].problem), 500)
    if reason is Reason.HEAD and context.wanted and (requeue := context.driver.requeue_reason(context, context.wanted)):
        summary = f"replace every pod: {requeue}"
    spec = spec_digest(context.wanted.manifest) if context.wanted else None
    return Request(identifier, reason, summary, tuple(map(describe, changes[:_MOST_CHANGES])), spec)


def with_request_of(record: Record, context: ClusterContext, blocks: Sequence[Block] | None) -> Record:
    """Healing leaves standing what people were asked about Git's change. With no `blocks`, Git's word is unknown."""
    old = context.record
    assert old
    request = old.blocked if blocks is None else request_for(context, blocks, ())
    keep = blocks is None or bool(request and request.id == old.approved)
    return replace(record, blocked=request, approved=old.approved if keep else "")


def with_approval_of(record: Record, context: ClusterContext) -> Record:
    """An approval is not spent while its change waits for a companion."""
    old = context.record
    if old and old.approved_request and any(_is_approved(context, reason) for reason in APPROVABLE):
        return replace(record, blocked=old.blocked, approved=old.approved)
    return record


def may_ask_for_requests(context: ClusterContext) -> bool:
    """Whether healing may ask for an approval of a restart or a count. What Git's change has asked comes first."""
    requests, blocked = context.observed.requests, context.record.blocked if context.record else None
    is_free = not blocked or any(blocked.id == _request_id(context, reason) for reason in (Reason.BUSY, Reason.HEAD))
    return is_free and bool(requests.restarts or requests.scales)


def unapproved(record: Record) -> Record:
    return replace(record, approved="")


def unspent_approval(context: ClusterContext, *, rolling: bool, suspending: bool) -> str:
    """The approval that the next record keeps. Most are spent by the first write."""
    lasts_through_batches = rolling and _is_approved(context, Reason.BUSY)
    return context.record.approved if context.record and (lasts_through_batches or suspending) else ""


def _request_id(context: ClusterContext, reason: Reason) -> str:
    """Names one change to one cluster, so that an approval cannot pass for a later change."""
    manifest = context.wanted and manifest_digest(context.wanted.manifest)
    overrides = _overrides(context) if reason is Reason.BUSY else []
    return digest([reason, context.identity.cluster_id, manifest, *context.config.wanted.values(), *overrides])


def _overrides(context: ClusterContext) -> list[tuple[str, int]]:
    """They decide which workers go, so an approval must not outlast one."""
    if not (cluster := context.wanted or context.recorded):
        return []
    counts = {group.name: context.override_of(cluster, group.name) for group in cluster.workers}
    return [(name, replicas) for name, replicas in counts.items() if replicas is not None]


def _is_approved(context: ClusterContext, reason: Reason) -> bool:
    record = context.record
    return bool(record and record.approved and record.approved == _request_id(context, reason))


# Remedies.


def _how_to_consent(context: ClusterContext, flag: str) -> str:
    return _how_to_approve(context) if context.options.continuous else f"Pass {flag}."


def _how_to_prune(context: ClusterContext) -> str:
    if context.options.continuous:
        return f"An approval deletes it. {_how_to_approve(context)}"
    return f"Pass --prune --app {context.options.owner.app} to delete it, or run `raysync release` to forget it."


def _how_to_approve(context: ClusterContext) -> str:
    app, state_namespace = context.options.owner
    return f"Run: raysync approve {context.key} --app {app} --state-namespace {state_namespace}"
