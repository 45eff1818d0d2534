"""Adoption by approval. With no record to ask in, sync leaves a proposal among the requests, and `approve` answers it.

An approval names Git's manifest and each foreign object. What has been taken over is no longer foreign, so the approval
still fits half-way through, and it never fits an object that turned up later.
"""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from msgspec import Struct

from raysync.document import Json
from raysync.plan.diff import describe
from raysync.plan.model import Block, ClusterPlan, Reason, WorkloadPlan
from raysync.plan.options import Options
from raysync.plan.requests.steps import change_requests, create_requests
from raysync.plan.steps import Step
from raysync.spec import manifest_digest
from raysync.spec.model import Cluster
from raysync.state.kinds import RECORD, SERVICE
from raysync.state.labels import Owner
from raysync.state.requests import ADOPTION, PROPOSAL, Proposal, Requests, SlotChanges, Subject, Takeover
from raysync.state.snapshot import Object, ObservedCluster, ObservedWorkload
from raysync.text import count, group_title, one_line
from raysync.values import replace

P = TypeVar("P", bound=ClusterPlan | WorkloadPlan)

_MOST_LINES = 50


def foreign_to_cluster(observed: ObservedCluster, wanted: Cluster, owner: Owner) -> frozenset[str]:
    found = {pod.uid for pod in observed.pods if pod.owner != owner and pod.group and not pod.made_by_operator}
    found -= {pod.uid for pod in observed.pods if pod.terminating}
    if observed.raycluster:
        return frozenset(found) | _foreign(observed, observed.raycluster, owner)
    services = [each for each in observed.services if each.owner and not each.is_companion]
    found |= {
        each.uid for each in (*services, observed.find(SERVICE, wanted.service_name)) if each and each.owner != owner
    }
    return frozenset(found) | _foreign(observed, None, owner)


def foreign_to_workload(observed: ObservedWorkload, owner: Owner) -> frozenset[str]:
    return _foreign(observed, observed.live, owner)


def is_only_proposed(observed: ObservedCluster | ObservedWorkload, owner: Owner) -> bool:
    """It is tended for its proposal alone, and nothing of it may be healed or pruned."""
    return observed.requests.proposal is not None and not (observed.record and observed.record.owner == owner)


def _foreign(observed: ObservedCluster | ObservedWorkload, live: Object | None, owner: Owner) -> frozenset[str]:
    found = set()
    if observed.record and observed.record.owner != owner:
        found.add(observed.record.uid)
    if live and live.owner != owner:
        # An edit changes what the adoption would do.
        found.add(f"{live.uid}@{live.body['metadata'].get('generation', 0)}")
    return frozenset(found)


class Adopter(Struct, Generic[P], frozen=True):
    subject: Subject
    manifest: Json
    requests: Requests
    options: Options
    # These two are called only when there is something to adopt, or a request about it.
    foreign: Callable[[], frozenset[str]]
    plan_with: Callable[[Options], P]

    def plan(self) -> tuple[P, SlotChanges]:
        """The plan, and what has to change among the requests."""
        approval = self.requests.adoption
        if approval and self._fits(approval.takeover):
            return self.plan_with(self._consenting(approval.takeover)), {}
        plan = self.plan_with(self.options)
        # Spent, or given for something else.
        outdated: SlotChanges = {slot: None for slot in (ADOPTION, PROPOSAL) if slot in self.requests.slots}
        if not any(block.reason is Reason.OWNER for block in plan.blocks) or not self.foreign():
            return plan, outdated
        if not self.options.continuous:
            return plan, {}
        plan = replace(plan, blocks=tuple(map(self._with_remedy, plan.blocks)))
        known = self.requests.proposal
        if known and self._fits(known.takeover) and not approval:
            return plan, {}
        steps = (*plan.steps, *self._writing({**outdated, PROPOSAL: self._proposal(plan.blocks[0])}))
        return replace(plan, steps=steps), {}

    def _writing(self, changes: SlotChanges) -> list[Step]:
        if self.requests.uid:
            return change_requests(self.requests, changes)
        return [create_requests(self.options.owner, self.subject, changes)]

    def _fits(self, takeover: Takeover) -> bool:
        foreign = self.foreign()
        return bool(foreign) and foreign <= takeover.objects and takeover.spec == manifest_digest(self.manifest)

    def _consenting(self, takeover: Takeover) -> Options:
        options = self.options
        replace_head, interrupt = options.replace_head or takeover.replace_head, options.interrupt or takeover.interrupt
        return replace(options, adopt=True, replace_head=replace_head, interrupt=interrupt)

    def _proposal(self, obstacle: Block) -> Proposal:
        takeover = Takeover(manifest_digest(self.manifest), self.foreign())
        outlook = self.plan_with(self._consenting(takeover))
        reasons = {block.reason for block in outlook.blocks}
        # Where the adoption leaves a record, the rest of the change is asked about there, by itself.
        if isinstance(outlook, WorkloadPlan):
            takeover = replace(takeover, interrupt=Reason.BUSY in reasons)
        elif not any(step.kind == RECORD for step in outlook.steps):
            takeover = replace(takeover, replace_head=Reason.HEAD in reasons)
        if takeover.replace_head or takeover.interrupt:
            outlook = self.plan_with(self._consenting(takeover))
        changes = [describe(change) for change in outlook.changes[:_MOST_LINES]]
        effects = [one_line(line, 500) for line in _effects(outlook)][:_MOST_LINES]
        return Proposal(takeover, one_line(obstacle.problem.cause, 500), tuple(changes), tuple(effects))

    def _with_remedy(self, block: Block) -> Block:
        if block.reason is not Reason.OWNER:
            return block
        (app, state_namespace), (kind, key) = self.options.owner, self.subject
        command = f"raysync approve {kind.lower()}/{key} --app {app} --state-namespace {state_namespace}"
        remedy = f"{block.problem.remedy} To let sync adopt this one, run: {command}"
        return replace(block, problem=replace(block.problem, remedy=remedy))


def _effects(plan: ClusterPlan | WorkloadPlan) -> Iterator[str]:
    if isinstance(plan, WorkloadPlan):
        yield plan.effect.summary if plan.effect else "nothing restarts"
        yield from (f"this ends {work}" for work in plan.interrupted.values())
    else:
        for group in plan.groups:
            numbers = {"replaced": len(group.replace), "deleted": len(group.delete), "created": group.create}
            changed = [f"{number} {verb}" for verb, number in numbers.items() if number]
            yield f"{group_title(group.name)}: {', '.join([count(group.kept, 'pod') + ' kept', *changed])}"
    yield from plan.notes
    yield from (f"it is then blocked: {block.problem.cause}" for block in plan.blocks)
    yield from (f"warning: {problem.cause}" for problem in plan.warnings)
