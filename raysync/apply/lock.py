"""Holds the app's Lease for the length of one command."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from raysync.engine.app import App
from raysync.engine.writer import Writer, create_namespace
from raysync.kube.errors import ApiError, Unreachable
from raysync.kube.lease import Lease, Timing
from raysync.problems import Failure
from raysync.state.kinds import LEASE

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
        if not acquiring(app, acquire, say):
            if lease.holder.startswith("sync@"):
                raise HeldBySync(lease, _BESIDE_SYNC)
            raise LeaseHeld(lease, "Try again, or raise --lock-timeout.")
        yield lease, writer
    finally:
        lease.abandon()
        writer.wait_until_quiet()
        lease.release()
        lease.close()


def acquiring(app: App, acquire: Callable[[], bool], say: Callable[[str], None]) -> bool:
    """Creates the Lease's namespace on the way, if that is allowed."""
    try:
        return acquire()
    except ApiError as error:
        if not error.missing_namespace:
            raise
    namespace = app.options.owner.state_namespace
    if not app.options.create_namespace:
        raise Failure(f"the namespace {namespace} does not exist", "Pass --create-namespace.")
    create_namespace(app.client, namespace)
    say(f"Created the namespace {namespace}.")
    return acquire()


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
