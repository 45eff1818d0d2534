"""Pins a cluster, RayService or RayJob to an earlier spec, or ends that. Neither needs the source."""

import time
from contextlib import closing
from dataclasses import dataclass

from raysync.engine.handlers import handler_of
from raysync.engine.handlers.interface import Inputs
from raysync.history.requests import note_request
from raysync.kube.client import Client
from raysync.kube.user import who_am_i
from raysync.masking import remember_secrets_in
from raysync.operations.apply import ApplyCallbacks
from raysync.operations.carrying_out import LeftTo, StalePlan, Waiting, app_for_one, carry_out_or_leave, load_recorded
from raysync.operations.find_record import find_record, named_by
from raysync.operations.inputs import AppOptions, ConnectionOptions, ConsentOptions
from raysync.operations.requesting import asked_now, leave_requests, read_requests
from raysync.plan.diff import describe
from raysync.plan.model import APPROVABLE, ClusterPlan, Plan, Result, WorkloadPlan
from raysync.plan.requests.pinning import revision_title
from raysync.plan.requests.rollback_choice import choose_pin
from raysync.plan.shown import ShownPlan
from raysync.problems import Failure
from raysync.spec.restorable import differ_beyond_counts
from raysync.state.earlier_specs import EarlierSpec, NewerFormat, earlier_specs_from, earlier_specs_key
from raysync.state.history import EntryKind
from raysync.state.kinds import SECRET
from raysync.state.labels import Owner
from raysync.state.record import Record, spec_digest
from raysync.state.requests import PIN, Pin, Requests, Subject
from raysync.state.workload_record import WorkloadRecord
from raysync.status.names import Named
from raysync.values import replace

_POLL_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class RollbackRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str
    # None for the last spec that differs.
    commit: str | None
    consent: ConsentOptions
    timeout: float
    lock_timeout: float


@dataclass(frozen=True, slots=True)
class RollbackResult:
    named: Named
    # Names the spec that it is pinned to.
    spec: str
    # None while it is paused.
    outcome: Result | LeftTo | None


def rollback(request: RollbackRequest, callbacks: ApplyCallbacks) -> RollbackResult:
    """Without `callbacks.confirm` it does not ask."""
    client = request.connection.connect()
    record = find_record(client, request.name, request.app)
    named, owner = named_by(record), record.owner
    standing = read_requests(client, owner, named).pin
    asked = asked_now(who_am_i(client))
    pin = choose_pin(str(named), record, _earlier_specs(client, record), standing, request.commit, asked)
    pin = replace(pin, replace_head=request.consent.replace_head, interrupt=request.consent.interrupt)
    remember_secrets_in((PIN, named), pin.manifest)

    plan, effect = _preview(client, owner, named, pin)
    callbacks.show_plan(plan)
    if refusals := [block.problem for block in effect.blocks if block.reason not in APPROVABLE]:
        raise Failure(replace(each, cause=f"{named} cannot be rolled back: {each.cause}") for each in refusals)
    if callbacks.confirm and not callbacks.confirm(plan):
        raise Failure("not confirmed, so nothing was changed")
    if differ_beyond_counts(_read_again(client, owner, named).manifest, record.manifest):
        raise Failure(f"the plan is stale: {named} was changed after it was made", "Run the command again.")
    shown = ShownPlan.of(plan)
    agreed = shown if callbacks.confirm else None
    # The question may have stood for hours, and a sync acts on the pin at once.
    if agreed and (objections := agreed.objections(_preview(client, owner, named, pin)[0])):
        raise Failure(objections)

    leave_requests(client, owner, named, {PIN: pin})
    spec = revision_title(pin.revision)
    details = list(map(describe, effect.changes))
    note_request(client, owner, EntryKind.ROLLBACK, named, _summary(pin), details=details, by=asked.by)
    if record.paused:
        return RollbackResult(named, spec, None)
    waiting = Waiting(wait=False, timeout=request.timeout, lock_timeout=request.lock_timeout)

    def show_if_it_does_more(now: Plan) -> None:
        if shown.objections(now):
            callbacks.show_plan(now)

    try:
        running = replace(callbacks, show_plan=show_if_it_does_more)
        outcome = carry_out_or_leave(client, owner, named, "rollback", waiting, running, agreed)
    except StalePlan as stale:
        _withdraw_consent(client, owner, named, pin)
        remedy = "The pin stands, without consent to end work. Run the command again, or with --clear."
        raise Failure(replace(each, remedy=remedy) for each in stale.problems) from None
    if isinstance(outcome, LeftTo):
        _await_holder(client, owner, named, pin, outcome, request.lock_timeout)
    return RollbackResult(named, spec, outcome)


def clear_rollback(connection: ConnectionOptions, app: AppOptions, name: str) -> Named:
    """What Git says is not known here, so going back to it is left to sync or the next apply."""
    client = connection.connect()
    record = find_record(client, name, app)
    named = named_by(record)
    requests = read_requests(client, record.owner, named)
    if not requests.pin and PIN not in requests.unreadable:
        raise Failure(f"{named} is not pinned by a rollback")
    leave_requests(client, record.owner, named, {PIN: None})
    note_request(client, record.owner, EntryKind.ROLLBACK, named, "cleared the rollback")
    return named


def _withdraw_consent(client: Client, owner: Owner, named: Named, pin: Pin) -> None:
    """Or the next holder of the Lease would end the work that this run has spared."""
    standing = read_requests(client, owner, named).pin
    if standing and standing.asked == pin.asked:
        leave_requests(client, owner, named, {PIN: replace(standing, replace_head=False, interrupt=False)})


def _summary(pin: Pin) -> str:
    flags = {"--replace-head": pin.replace_head, "--interrupt": pin.interrupt}
    given = " and ".join(flag for flag, is_given in flags.items() if is_given)
    return f"rolled back to {revision_title(pin.revision)}" + (f", with {given}" if given else "")


def _earlier_specs(client: Client, record: Record | WorkloadRecord) -> list[EarlierSpec]:
    try:
        return earlier_specs_from(client.get(SECRET, *earlier_specs_key(record)), record)
    except NewerFormat:
        raise Failure(f"a later raysync kept the earlier specs of {named_by(record)}", "Upgrade raysync.") from None


def _preview(client: Client, owner: Owner, named: Named, pin: Pin) -> tuple[Plan, ClusterPlan | WorkloadPlan]:
    """As if the pin stood already."""
    app = app_for_one(client, owner, named)
    # Not the app, which would close the client too.
    with closing(app.informers):
        desired = load_recorded(app)
        if len(desired.items) != 1:
            raise Failure(f"the record of {named} was removed meanwhile")
        ((key, item),) = desired.items.items()
        handler, options = handler_of(key), replace(app.options, continuous=False)
        observed = handler.observe(item, app.informers)
        requests = Requests(owner, Subject(*named), {**observed.requests.slots, PIN: pin})
        part = handler.plan(Inputs(item, replace(observed, requests=requests), options, app.lookups(desired), {}))
    if isinstance(part, ClusterPlan):
        return Plan(options, pin.revision, (part,), target=client.target), part
    assert isinstance(part, WorkloadPlan)
    return Plan(options, pin.revision, (), target=client.target, workloads=(part,)), part


def _await_holder(client: Client, owner: Owner, named: Named, pin: Pin, left: LeftTo, seconds: float) -> None:
    """Returns once the holder has put the pinned spec in force. Raises if it says that it cannot."""
    deadline, flags = time.monotonic() + seconds, f"--app {owner.app} --state-namespace {owner.state_namespace}"
    while True:
        record = _read_again(client, owner, named)
        if not differ_beyond_counts(record.manifest, pin.manifest):
            return
        if (blocked := record.blocked) and blocked.spec == spec_digest(pin.manifest):
            if blocked.code not in APPROVABLE:
                raise Failure(f"{named} is pinned, but blocked: {blocked.summary}", "The pin stands.")
            cause = f"{named} is pinned, and waits for consent to {blocked.summary}"
            raise Failure(cause, f"Run: raysync approve {named.full_name} {flags}")
        if not read_requests(client, owner, named).pin:
            cause = f"the rollback of {named} has ended already: it was cleared, or Git has changed what it rolls back"
            raise Failure(cause, f"See: raysync history {named.full_name} {flags}")
        if time.monotonic() > deadline:
            cause = f"{named} is pinned, but {left.holder} holds the Lease and has not acted on that yet"
            raise Failure(cause, f"The pin stands. See why it waits with: raysync status {named.full_name}")
        time.sleep(_POLL_SECONDS)


def _read_again(client: Client, owner: Owner, named: Named) -> Record | WorkloadRecord:
    app = AppOptions(namespace=named.key.namespace, name=owner.app, state_namespace=owner.state_namespace)
    return find_record(client, named.full_name, app)
