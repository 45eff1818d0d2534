"""Answers sync's proposal to adopt something, for `approve`."""

from dataclasses import dataclass

from raysync.history.requests import note_request
from raysync.kube.client import Client
from raysync.kube.user import who_am_i
from raysync.operations.find_requests import find_requests
from raysync.operations.inputs import AppOptions
from raysync.operations.requesting import asked_now, leave_requests
from raysync.problems import Failure
from raysync.state.history import EntryKind
from raysync.state.labels import Owner
from raysync.state.requests import ADOPTION, Adoption, Proposal
from raysync.status.names import Named


@dataclass(frozen=True, slots=True)
class PendingAdoption:
    owner: Owner
    named: Named
    proposal: Proposal
    is_approved: bool


def find_adoption(client: Client, name: str, app: AppOptions) -> PendingAdoption | None:
    if not (found := find_requests(client, name, app, lambda requests: requests.proposal)):
        return None
    owner, named, requests = found
    assert requests.proposal
    return PendingAdoption(owner, named, requests.proposal, requests.adoption is not None)


def approve_adoption(client: Client, pending: PendingAdoption) -> None:
    """The approval repeats what was shown. If Git or the objects have changed since, it fits nothing."""
    proposal, asked = pending.proposal, asked_now(who_am_i(client))
    leave_requests(client, pending.owner, pending.named, {ADOPTION: Adoption(asked, proposal.takeover)})
    summary, details = f"approved its adoption: {proposal.obstacle}", (*proposal.changes, *proposal.effects)
    note_request(client, pending.owner, EntryKind.APPROVAL, pending.named, summary, details=details, by=asked.by)


def withdraw_adoption(client: Client, pending: PendingAdoption) -> Named:
    if not pending.is_approved:
        raise Failure(f"{pending.named} has no approval to withdraw")
    leave_requests(client, pending.owner, pending.named, {ADOPTION: None})
    note_request(client, pending.owner, EntryKind.WITHDRAWAL, pending.named, "withdrew the approval of its adoption")
    return pending.named
