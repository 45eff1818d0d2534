"""Carries out a request in the command that made it, unless somebody else holds the Lease."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from raysync.apply.lock import LeaseHeld, holding_lease
from raysync.apply.run import RunSettings, carry_out
from raysync.engine.app import App
from raysync.engine.desired import INVENTORY_KEYS, NOTHING, DesiredState
from raysync.engine.listing import Lister
from raysync.kube.client import Client
from raysync.operations.apply import ApplyCallbacks
from raysync.operations.plan import checked_plan
from raysync.plan.model import Result
from raysync.plan.options import Options
from raysync.plan.shown import ShownPlan
from raysync.problems import Failure
from raysync.spec.model import WorkloadKind
from raysync.state.kinds import LEASE
from raysync.state.labels import Owner
from raysync.status.names import Named
from raysync.values import replace

_LOOK_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Waiting:
    # Whether to stay until the pods are ready.
    wait: bool
    timeout: float
    lock_timeout: float


@dataclass(frozen=True, slots=True)
class LeftTo:
    """The request stands, and this holder of the Lease acts on it."""

    holder: str


class StalePlan(Failure):
    """The request would now do more than was agreed to, so none of it was done."""


def app_for_one(client: Client, owner: Owner, named: Named) -> App:
    """It plans that one thing as sync does while Git is down: from its record and its requests."""
    workloads = frozenset() if named.is_cluster else frozenset({(WorkloadKind(named.kind), named.key)})
    clusters = frozenset({named.key}) if named.is_cluster else frozenset()
    options = Options(owner, named.key.namespace, only=clusters, only_workloads=workloads, continuous=True)
    return App(Lister(client, options, manage=[named.kind]))


def load_recorded(app: App) -> DesiredState:
    desired = app.load(NOTHING)
    return replace(desired, items={key: item for key, item in desired.items.items() if key not in INVENTORY_KEYS})


def carry_out_or_leave(
    client: Client,
    owner: Owner,
    named: Named,
    role: str,
    waiting: Waiting,
    callbacks: ApplyCallbacks,
    agreed: ShownPlan | None = None,
) -> Result | LeftTo:
    """Needs no source. `role` names the command in the Lease."""
    with closing(app_for_one(client, owner, named)) as app:
        try:
            return run_under_lease(app, role, lambda: load_recorded(app), waiting, callbacks, _SyncIsAlive(app), agreed)
        except LeaseHeld as held:
            if held.holder.startswith("sync@"):
                return LeftTo(held.holder)
            cause = f"the request is recorded, but {held.holder} holds the Lease"
            raise Failure(cause, "The request stands. Sync or the next apply carries it out.") from None


def run_under_lease(
    app: App,
    role: str,
    load: Callable[[], DesiredState],
    waiting: Waiting,
    callbacks: ApplyCallbacks,
    unless: Callable[[], bool],
    agreed: ShownPlan | None = None,
) -> Result:
    """Raises LeaseHeld at the timeout, or once `unless` is true. `load` is called when the Lease is held."""
    with holding_lease(app, role, waiting.lock_timeout, callbacks.say, unless=unless) as (lease, writer):
        desired = load()
        plan = checked_plan(app, desired, ())
        if agreed and (objections := agreed.objections(plan)):
            raise StalePlan(objections)
        callbacks.show_plan(plan)
        try:
            with callbacks.progress as progress:
                settings = RunSettings(
                    waiting.wait, waiting.timeout, progress.hear, progress.found, agreed, applies_source=False
                )
                return carry_out(app, desired, plan, writer, lease.seconds_left, settings)
        except KeyboardInterrupt:
            raise Failure("interrupted, and the request stands", "Sync or the next apply finishes it.") from None


class _SyncIsAlive:
    """True once a sync has been seen to renew the Lease. A dead one's runs out, and the command takes it."""

    def __init__(self, app: App) -> None:
        self._client, self._owner = app.client, app.options.owner
        self._first_renewal: str | None = None
        self._next_look = 0.0

    def __call__(self) -> bool:
        if time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + _LOOK_SECONDS
        lease = self._client.get(LEASE, self._owner.state_namespace, f"raysync-{self._owner.app}")
        spec = lease["spec"] if lease else {}
        if not (spec.get("holderIdentity") or "").startswith("sync@"):
            return False
        self._first_renewal = self._first_renewal or spec.get("renewTime")
        return spec.get("renewTime") != self._first_renewal
