"""What raysync asks of an API server that is busy."""

import threading
import time

from tests.integration.faults.faults import is_watch
from tests.support.manifests import cluster, group
from tests.support.proxy import Reply

FLEET = [cluster(group(replicas=3), name=f"ray-{number}") for number in range(4)]


def is_queued(request):
    """Watches and the Lease go past the queue."""
    return not is_watch(request) and request.resource != "leases"


def test_concurrency_bounds_the_requests_in_flight(app, proxy):
    held, peaks = [], []

    def hold(request):
        if is_queued(request):
            held.append(None)
            peaks.append(len(held))
            time.sleep(0.05)
            held.pop()

    proxy.intercept = hold
    app.write(*FLEET).apply("--concurrency", "3")
    assert max(peaks) == 3


def test_a_retry_after_holds_back_every_request_that_is_not_yet_sent(app, proxy):
    refused, arrivals, lock = [], [], threading.Lock()

    def throttle(request):
        if not is_queued(request):
            return None
        with lock:
            if refused:
                arrivals.append(time.monotonic())
            elif request.resource == "pods" and request in proxy.writes():
                refused.append(time.monotonic())
                return Reply(429, headers={"Retry-After": "2"})
        return None

    proxy.intercept = throttle
    # With one request at a time, no other can be on its way already.
    app.write(*FLEET).apply("--concurrency", "1")
    assert min(arrivals) >= refused[0] + 2
