"""The head guard: whether the head stays, and if it has to go, whether it may and who goes with it."""

from collections.abc import Mapping

from msgspec import Struct

from raysync.plan import consent
from raysync.plan.consent import HeadConsent
from raysync.plan.context import ClusterContext
from raysync.plan.model import Block
from raysync.spec import manifest_digest
from raysync.spec.gang import scheduling_of
from raysync.spec.model import Cluster
from raysync.state.pod import Lifecycle
from raysync.state.record import Replacement
from raysync.values import replace


class HeadDecision(Struct, frozen=True):
    """The head is being replaced, or its replacement is blocked. With neither, it stays."""

    block: Block | None = None
    replacing: Replacement | None = None
    notes: tuple[str, ...] = ()
    ends_jobs: Mapping[str, str] = {}
    # The decision once Ray's jobs have ended, if that is all that the block waits for.
    when_idle: "HeadDecision | None" = None

    @property
    def replaced_with_head(self) -> frozenset[str]:
        return self.replacing.uids if self.replacing else frozenset()


def decide_head(context: ClusterContext, cluster: Cluster, full_restart_reason: str | None) -> HeadDecision:
    """`full_restart_reason` is the driver's own reason, if it has one, why this change ends every pod."""
    head, target, recorded = context.head, cluster.head.template, context.recorded
    earlier = _under_way(context)
    if head and head.alive:
        if head.follows(target) and not full_restart_reason:
            # If this is still the old head, Git went back before it was deleted, and nobody has to go.
            return HeadDecision(replacing=None if earlier and head.uid in earlier.uids else earlier)
    elif not full_restart_reason:
        last = recorded.head.template.hash if recorded else next((pod.hash for pod in context.heads), target.hash)
        if last == target.hash:
            return HeadDecision(replacing=earlier)
    if earlier and _is_new_upheaval(context, cluster):
        earlier = replace(earlier, consented=False)
    if earlier and earlier.head_hash == target.hash and earlier.consented and (not head or head.uid in earlier.uids):
        notes = ("an earlier run had consent to replace the head, and this one finishes that", *_endings(context))
        return HeadDecision(None, earlier, notes, context.work.jobs)

    why_they_go = full_restart_reason or why_workers_go(recorded, cluster)
    workers = [pod for pod in context.pods if not pod.is_head and not pod.terminating] if why_they_go else []
    uids = frozenset(pod.uid for pod in (*context.heads, *workers)) | (earlier.uids if earlier else frozenset())
    with_workers: tuple[str, ...] = (
        (f"all workers are replaced with the head, at once: {why_they_go}",) if workers else ()
    )
    if not workers and (requeue_reason := context.driver.requeue_reason(context, cluster)):
        with_workers = (requeue_reason,)
    # Without lasting consent, a run that finds the old head still there judges it afresh: a job may have started.
    unasked = HeadDecision(None, Replacement(target.hash, uids, False) if uids else None, with_workers)
    has_earlier_consent = earlier and earlier.head_hash == target.hash and _awaits_new_head(context, earlier)
    match HeadConsent.GIVEN if has_earlier_consent else consent.to_replace_head(context, cluster, workers):
        case HeadConsent.NOT_NEEDED if head and head.alive:
            state = "Pending" if head.lifecycle is Lifecycle.PENDING else "crash-looping"
            return replace(unasked, notes=(f"no consent is needed to replace a head that is {state}", *with_workers))
        case HeadConsent.NOT_NEEDED:
            return unasked
        case HeadConsent.GIVEN:
            consented = Replacement(target.hash, uids, True)
            return HeadDecision(None, consented, (*with_workers, *_endings(context)), context.work.jobs)
        case HeadConsent.WHILE_IDLE:
            return replace(unasked, notes=(*with_workers, *_endings(context)))
    block = consent.head_block(context, cluster, with_workers=bool(workers))
    reasons = (full_restart_reason,) if full_restart_reason else ()
    return HeadDecision(block, notes=reasons, when_idle=unasked if block.waits else None)


def _is_new_upheaval(context: ClusterContext, cluster: Cluster) -> bool:
    """Most edits that cost a place in a queue keep the head's hash, by which an earlier consent is known."""
    recorded = context.recorded
    if not recorded or not context.driver.requeue_reason(context, cluster):
        return False
    return manifest_digest(recorded.manifest) != manifest_digest(cluster.manifest)


def _endings(context: ClusterContext) -> list[str]:
    if running := context.work.summary():
        return [f"replacing the head ends {running}"]
    return ["no job is running"] if context.work.confirmed else []


def _under_way(context: ClusterContext) -> Replacement | None:
    replacing = context.record.replacing if context.record else None
    if replacing and any(pod.uid in replacing.uids and (pod.is_head or not pod.terminating) for pod in context.pods):
        return replacing
    return replacing if replacing and _awaits_new_head(context, replacing) else None


def _awaits_new_head(context: ClusterContext, replacing: Replacement) -> bool:
    """An operator that is a write behind makes the old head again, so consent lasts until the new one exists."""
    head, recorded = context.head, context.recorded
    in_force = recorded is not None and recorded.head.template.hash == replacing.head_hash
    if not (replacing.consented and in_force and context.driver.replaces_failed_pods_unseen(context)):
        return False
    return not head or replacing.head_hash not in (head.marked_hash, head.hash)


def why_workers_go(old: Cluster | None, new: Cluster) -> str | None:
    if not new.fault_tolerant or (old and not old.fault_tolerant):
        return "without GCS fault tolerance they cannot join a new head"
    if not old:
        return "with no record of the old head, it is not known that they can join the new one"
    if scheduling_of(old.head.template.body) != scheduling_of(new.head.template.body):
        return "they hold the room that the new gang would wait for"
    if old.ray_version != new.ray_version:
        return f"Ray changes from {old.ray_version or 'an unknown version'} to {new.ray_version or 'an unknown one'}"
    before, after = (cluster.head.template.body["cluster"]["faultTolerance"] for cluster in (old, new))
    if any(before.get(key) != after.get(key) for key in ("redisAddress", "externalStorageNamespace", "backend")):
        return "the new head keeps its state in another place"
    return None
