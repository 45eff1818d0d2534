"""What follows when a Lease is deleted, on a real API server."""

import threading
import time

import pytest

from raysync.kube.client import Client
from raysync.kube.lease import Lease, Timing
from raysync.state.labels import Owner
from tests.support.waiting import eventually

TIMING = Timing(duration=4, renew_deadline=2, retry_period=0.2)
NEVER_RENEWS = Timing(duration=4, renew_deadline=2, retry_period=3600)


@pytest.fixture
def replica(sandbox, namespace):
    client, made = Client.connect(str(sandbox.kubeconfig)), []

    def make(timing=TIMING):
        made.append(Lease(client, Owner("app", namespace), "sync", timing))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def delete_soon(kube, namespace):
    timer = threading.Timer(0.5, kube.delete, ("leases", "raysync-app", namespace))
    yield timer.start
    timer.join()


def takes_within(lease, seconds):
    deadline = time.monotonic() + seconds
    return lease.acquire(lambda: time.monotonic() > deadline)


def test_a_deleted_lease_of_an_hour_holds_a_standby_no_longer_than_its_own_duration(
    kube, namespace, replica, delete_soon
):
    spec = {"holderIdentity": "dead", "leaseDurationSeconds": 3600}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "raysync-app"}, "spec": spec}
    kube.create(lease, namespace)
    delete_soon()
    assert takes_within(replica(), TIMING.duration + 2)


def test_a_standby_takes_over_once_the_holder_of_a_deleted_lease_may_no_longer_write(replica, delete_soon):
    frozen = replica(NEVER_RENEWS)
    assert takes_within(frozen, 0)
    delete_soon()
    assert takes_within(replica(), TIMING.duration - 0.5)
    assert not frozen.held


def test_a_live_holder_stops_when_its_lease_is_deleted_and_may_take_it_again_at_once(replica, delete_soon):
    holder = replica()
    assert takes_within(holder, 0)
    delete_soon()
    eventually(lambda: not holder.held)
    assert takes_within(holder, 0)
