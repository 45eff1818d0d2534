"""Holds the app's Lease for the length of one command."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from raysync.engine.app import App
from raysync.engine.desired import DesiredState
from raysync.engine.writer import Writer, create_namespace, send
from raysync.kube.errors import ApiError, Unreachable
from raysync.kube.lease import Lease, Timing
from raysync.plan.companions import plan_companion
from raysync.plan.model import Action
from raysync.plan.namespaces import declaration_of
from raysync.problems import Failure
from raysync.spec.model import Companion, Desired
from raysync.state.kinds import LEASE, NAMESPACE

_ATTEMPTS = 5
# What an overloaded API server usually asks for.
_PAUSE_SECONDS = 1.0
_PROBE_SECONDS = 2.0
_BESIDE_SYNC = (
    "A running sync keeps the Lease for good: commit the change to Git, and steer sync with `raysync approve`, "
    "`pause` and `resume`. To run this command, stop sync first."
)


class LeaseHeld(Failure):
    def __init__(self, lease: Lease, remedy: str) -> None:
        super().__init__(f"the Lease {lease.name} is held by {lease.holder}", remedy)
        self.holder = lease.holder


class HeldBySync(LeaseHeld):
    pass


@contextmanager
def holding_lease(
    app: App,
    role: str,
    timeout: float,
    say: Callable[[str], None],
    timing: Timing | None = None,
    unless: Callable[[], bool] = lambda: False,
    source: Callable[[], Desired | None] = lambda: None,
) -> Iterator[tuple[Lease, Writer]]:
    """Raises LeaseHeld at the timeout, or as soon as `unless` says that waiting has no point any more."""
    client, options = app.client, app.options
    lease = Lease(client, options.owner, role, timing or Timing())
    client.slow_writes.prolong = lease.prolong
    writer = app.writer(lease.seconds_left)
    deadline, told = time.monotonic() + timeout, set()

    def on_wait(holder: str) -> None:
        if holder not in told:
            told.add(holder)
            say(f"Waiting for the Lease {lease.name}, held by {holder}.")

    def acquire() -> bool:
        return _persistently(
            app, lease, lambda: lease.acquire(lambda: time.monotonic() >= deadline or unless(), on_wait)
        )

    try:
        if not acquiring(app, acquire, say, source):
            if lease.holder.startswith("sync@"):
                raise HeldBySync(lease, _BESIDE_SYNC)
            raise LeaseHeld(lease, "Try again, or raise --lock-timeout.")
        yield lease, writer
    finally:
        lease.abandon()
        writer.wait_until_quiet()
        lease.release()
        lease.close()


def acquiring(
    app: App, acquire: Callable[[], bool], say: Callable[[str], None], source: Callable[[], Desired | None]
) -> bool:
    """Creates the Lease's namespace on the way, if the source declares it or --create-namespace allows it."""
    try:
        return acquire()
    except ApiError as error:
        if not error.missing_namespace:
            raise
    namespace = app.options.owner.state_namespace
    desired = source()
    if desired and (declared := declaration_of(namespace, desired)):
        app.check_pins(desired.pins)
        _create_declared(app, declared)
    elif app.options.create_namespace:
        create_namespace(app.client, namespace)
    else:
        raise Failure(f"the namespace {namespace} does not exist", "Pass --create-namespace.")
    say(f"Created the namespace {namespace}.")
    return acquire()


def _create_declared(app: App, namespace: Companion) -> None:
    """No Lease guards this write, so it only ever creates."""
    app.answers.forget()
    plan = plan_companion(namespace, NAMESPACE, None, app.options, app.lookups(DesiredState()))
    if plan.blocks:
        raise Failure(block.problem for block in plan.blocks)
    try:
        if plan.effect.action is Action.CREATE:
            send(app.client, plan.steps[0])
    except ApiError as error:
        if error.status != 409:
            raise
    app.answers.forget()


def _persistently(app: App, lease: Lease, acquire: Callable[[], bool]) -> bool:
    """The Lease tries each request once, as its renewals must. A command has no loop around it to try again."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return acquire()
        except ApiError as error:
            if not error.transient:
                raise
        except Unreachable:
            # This raises in turn if the server is down, which is better reported at once.
            app.client.get(LEASE, app.options.owner.state_namespace, lease.name, timeout=_PROBE_SECONDS)
        time.sleep(_PAUSE_SECONDS)
    return acquire()
