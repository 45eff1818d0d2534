"""The Lease holder's writes to a Secret of requests."""

from raysync.plan.steps import Stage, Step, Verb, create
from raysync.spec.model import Key
from raysync.state.kinds import REQUESTS
from raysync.state.labels import Owner
from raysync.state.requests import Requests, SlotChanges, Subject, requests_name, requests_secret, slot_data

# A failure to tidy requests stops no pod's step.
LANE = "the requests"


def create_requests(owner: Owner, subject: Subject, changes: SlotChanges) -> Step:
    return create(REQUESTS, requests_secret(owner, subject, changes), Stage.TIDY, LANE)


def change_requests(requests: Requests, changes: SlotChanges) -> list[Step]:
    """The step fails if somebody has asked for anything since. The last request takes the Secret with it."""
    if not changes:
        return []
    key = _key(requests)
    if not any({**requests.slots, **changes}.values()) and not requests.unreadable:
        return [Step(Verb.DELETE, REQUESTS, key, Stage.TIDY, lane=LANE, uid=requests.uid, version=requests.version)]
    patch = {"metadata": {"resourceVersion": str(requests.version)}, "data": slot_data(changes)}
    return [Step(Verb.PATCH, REQUESTS, key, Stage.TIDY, patch, LANE)]


def forget_requests(requests: Requests) -> list[Step]:
    """Before the record goes, since no run would look for them afterwards."""
    return [Step(Verb.DELETE, REQUESTS, _key(requests), Stage.TIDY, uid=requests.uid)] if requests.uid else []


def _key(requests: Requests) -> Key:
    assert requests.owner and requests.subject
    return Key(requests.owner.state_namespace, requests_name(requests.owner, requests.subject))
