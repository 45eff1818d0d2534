"""Holds the app's Lease for the length of one command."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from raysync.apply.executor import Executor, create_namespace
from raysync.apply.planner import Planner
from raysync.kube.errors import ApiError
from raysync.kube.lease import Lease
from raysync.problems import Failure

_BESIDE_SYNC = (
    "A running sync keeps the Lease for good: commit the change to Git, and steer sync with `raysync approve`, "
    "`pause` and `resume`. To run this command, stop sync first."
)


@contextmanager
def holding_lease(
    planner: Planner, role: str, timeout: float, say: Callable[[str], None]
) -> Iterator[tuple[Lease, Executor]]:
    client, options = planner.client, planner.options
    lease = Lease(client, options.owner, role)
    executor = Executor(client, planner.store, lease.seconds_left, options.create_namespace)
    # A cancelled CI job should hand the Lease back, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            _acquire(lease, timeout, say)
        except ApiError as error:
            namespace = options.owner.state_namespace
            if not error.missing_namespace:
                raise
            if not options.create_namespace:
                raise Failure(f"the namespace {namespace} does not exist", "Pass --create-namespace.") from None
            create_namespace(client, namespace)
            say(f"Created the namespace {namespace}.")
            _acquire(lease, timeout, say)
        yield lease, executor
    finally:
        lease.abandon()
        executor.drain()
        lease.release()


def _acquire(lease: Lease, timeout: float, say: Callable[[str], None]) -> None:
    deadline, told = time.monotonic() + timeout, set()

    def on_wait(holder: str) -> None:
        if holder not in told:
            told.add(holder)
            say(f"Waiting for the Lease {lease.name}, held by {holder}.")

    if not lease.acquire(lambda: time.monotonic() >= deadline, on_wait):
        remedy = _BESIDE_SYNC if lease.holder.startswith("sync@") else "Try again, or raise --lock-timeout."
        raise Failure(f"the Lease {lease.name} is held by {lease.holder}", remedy)
