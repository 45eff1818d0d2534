"""Whether a change that ends a workload's work may go ahead. Consent is a flag of this run, or an approval."""

from collections.abc import Sequence

from raysync.plan.diff import describe
from raysync.plan.model import Block, FieldChange, Reason
from raysync.plan.workload.context import Decision, WorkloadContext
from raysync.plan.workload.desired import DesiredWorkload
from raysync.problems import Problem
from raysync.spec import manifest_digest
from raysync.spec.annotations import PRUNE
from raysync.spec.model import Workload
from raysync.state.record import Request, digest, spec_digest
from raysync.text import one_line, some

_MOST_CHANGES = 50


def change_id(context: WorkloadContext, wanted: Workload, decision: Decision) -> str:
    """Names one change and the work that it ends, so that an approval passes for no other."""
    return digest([Reason.BUSY, context.kind, context.key, manifest_digest(wanted.manifest), sorted(decision.ends)])


def prune_id(context: WorkloadContext) -> str:
    return digest([Reason.PRUNE, context.kind, context.key, context.record and context.record.uid])


def is_approved(context: WorkloadContext, request_id: str) -> bool:
    return context.record is not None and context.record.approved == request_id


def change_block(context: WorkloadContext, wanted: Workload, decision: Decision) -> Block | None:
    if not decision.ends or context.options.interrupt or is_approved(context, change_id(context, wanted, decision)):
        return None
    return _busy_block(context, Reason.BUSY, "this", decision)


def prune_block(context: WorkloadContext, desired: DesiredWorkload, decision: Decision) -> Block | None:
    """None if the workload may be deleted now."""
    options = context.options
    if context.recorded and not context.recorded.policy.prune:
        remedy = f"Put it back without that annotation first, or run: raysync release {_full_name(context)}"
        return Block(Reason.PROTECTED, Problem(f'it left the source, but its record says {PRUNE}: "false"', remedy))
    if is_approved(context, prune_id(context)):
        return None
    if not options.prune:
        return Block(Reason.PRUNE, Problem("it is no longer in the source, and stays", _how_to_prune(context)))
    if refusal := desired.refusal:
        return Block(Reason.PRUNE, Problem(f"it left the source, but {refusal.cause}", refusal.remedy))
    if decision.ends and not options.interrupt:
        return _busy_block(context, Reason.PRUNE, "deleting it", decision)
    return None


def change_request(
    context: WorkloadContext, wanted: Workload, decision: Decision, block: Block, changes: Sequence[FieldChange]
) -> Request:
    """What `approve` and `status` show of a change that is blocked."""
    described, spec = tuple(map(describe, changes[:_MOST_CHANGES])), spec_digest(wanted.manifest)
    if block.reason is Reason.BUSY:
        summary = one_line(f"end {some(list(decision.ends.values()))}", 500)
        return _known(context, Request(change_id(context, wanted, decision), block.reason, summary, described, spec))
    identifier = digest([block.reason, manifest_digest(wanted.manifest)])
    return _known(context, Request(identifier, block.reason, one_line(str(block.problem), 500), described, spec))


def prune_request(context: WorkloadContext, block: Block) -> Request:
    if block.reason is not Reason.PRUNE:
        return Request(digest([block.reason, context.key]), block.reason, one_line(str(block.problem), 500))
    summary = f"delete the {context.kind}, which is no longer in the source, and end whatever runs in it"
    return Request(prune_id(context), block.reason, summary)


def _known(context: WorkloadContext, request: Request) -> Request:
    """The wording may follow what is running, and the record must not be rewritten for that."""
    known = context.record.blocked if context.record else None
    return known if known and known.id == request.id else request


def _busy_block(context: WorkloadContext, reason: Reason, subject: str, decision: Decision) -> Block:
    cause, flag = f"{subject} ends {some(list(decision.ends.values()))}", "--interrupt"
    if decision.can_wait:
        cause, flag = f"{cause}. It waits until that has finished", "--interrupt to go ahead now"
    remedy = _how_to_approve(context) if context.options.continuous else f"Pass {flag}."
    return Block(reason, Problem(cause, remedy), waits=decision.can_wait)


def _how_to_prune(context: WorkloadContext) -> str:
    if context.options.continuous:
        return f"An approval deletes it. {_how_to_approve(context)}"
    return f"Pass --prune --app {context.options.owner.app} to delete it, or run `raysync release` to forget it."


def _how_to_approve(context: WorkloadContext) -> str:
    if not context.record:
        return "It has no record to hold an approval. Stop sync, and use `raysync apply` with --interrupt or --prune."
    app, state_namespace = context.options.owner
    return f"Run: raysync approve {_full_name(context)} --app {app} --state-namespace {state_namespace}"


def _full_name(context: WorkloadContext) -> str:
    return f"{context.kind.lower()}/{context.key}"
