"""The Lease's protocol, on a virtual clock and against a server in memory."""

import copy
import re
import threading

import pytest

from raysync.kube.errors import ApiError, LeaseLost, Unreachable
from raysync.kube.lease import Lease, Timing
from raysync.state.labels import Owner
from tests.support.waiting import eventually

# The retry period alone passes in real time, so it decides whether a holder renews during a test.
RENEWING, SILENT = 0.002, 3600


class Server:
    """Keeps one Lease, refuses stale writes, and never sends a watch event."""

    def __init__(self):
        self.now = 1000.0
        self.lease = None
        self.version = 100
        self.reachable = True
        self.unanswered = False
        self.latency = 0.0
        self.attempts = 0
        self.uid = "one"
        self.closed = threading.Event()

    def get(self, *_, **__):
        return copy.deepcopy(self.lease)

    def json(self, method, path, body, **_):
        self.attempts += 1
        if not self.reachable:
            raise Unreachable("cut off")
        if body["metadata"].get("resourceVersion") != (self.lease and self.lease["metadata"]["resourceVersion"]):
            raise ApiError(409, b"", "update the Lease")
        self.now += self.latency
        return self.store(body["spec"])

    def store(self, spec):
        self.version += 1
        self.lease = {"metadata": {"uid": self.uid, "resourceVersion": str(self.version)}, "spec": dict(spec)}
        return self.get()

    def collect(self, *_):
        self.closed.wait()
        raise Unreachable("the client was closed")

    def left_unanswered(self, _seconds):
        return self.unanswered

    def let_renew(self):
        start = self.attempts
        eventually(lambda: self.attempts >= start + 3)


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def replica(server):
    made = []

    def make(retry_period=SILENT, **options):
        timing = Timing(15, 10, retry_period)
        made.append(Lease(server, Owner("app", "ns"), "sync", timing, clock=lambda: server.now, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()
    server.closed.set()


def takes(lease):
    return lease.acquire(give_up=lambda: True)


def test_the_lease_is_written_as_client_go_reads_it(server, replica):
    first, second = replica(), replica()
    assert takes(first)
    spec = server.lease["spec"]
    assert (spec["holderIdentity"], spec["leaseDurationSeconds"], spec["leaseTransitions"]) == (first.identity, 15, 0)
    assert all(re.fullmatch(r"[-\d]{10}T[:\d]{8}\.\d{6}Z", spec[key]) for key in ("acquireTime", "renewTime"))

    assert takes(first)
    assert server.lease["spec"]["leaseTransitions"] == 0
    first.release()
    assert not first.held
    assert server.lease["spec"]["holderIdentity"] == ""
    assert takes(second)
    assert server.lease["spec"]["leaseTransitions"] == 1


def test_a_frozen_holder_stops_writing_before_a_standby_may_start(server, replica):
    holder, standby = replica(), replica()
    assert takes(holder)
    assert not takes(standby)

    server.now += 9
    assert holder.seconds_left() == 1
    server.now += 1
    with pytest.raises(LeaseLost):
        holder.seconds_left()
    server.now += 4.9
    assert not takes(standby)
    server.now += 0.2
    assert takes(standby)
    holder.release()
    assert server.lease["spec"]["holderIdentity"] == standby.identity


def test_a_standby_waits_out_the_slow_write_of_a_holder_that_is_cut_off(server, replica):
    holder, standby = replica(RENEWING), replica()
    assert takes(holder)
    allowed = holder.prolong()
    server.reachable = False
    server.let_renew()
    assert not takes(standby)

    server.now += 9.9
    lands_by = server.now + holder.prolong()
    server.now += 0.1
    with pytest.raises(LeaseLost):
        holder.prolong()
    holder.close()
    server.reachable, server.now = True, lands_by + 4.9
    assert (allowed, takes(standby)) == (30, False)
    server.now += 0.3
    assert takes(standby)


def test_the_lease_is_claimed_for_longer_only_while_a_slow_write_may_land(server, replica):
    holder, claimed = replica(RENEWING), []
    assert takes(holder)
    holder.prolong()
    for _ in range(4):
        server.now += 8
        server.let_renew()
        claimed.append(server.lease["spec"]["leaseDurationSeconds"])
    assert claimed == [45, 45, 45, 15]


def test_deleting_the_lease_does_not_cut_short_the_wait_for_a_slow_write(server, replica):
    holder, standby = replica(RENEWING), replica()
    assert takes(holder)
    holder.prolong()
    holder.close()
    assert not takes(standby)
    server.lease = None
    assert not takes(standby)
    server.now += 39.9
    assert not takes(standby)
    server.now += 0.2
    assert takes(standby)


def test_the_time_that_a_request_took_counts_against_the_holder(server, replica):
    server.latency = 4
    holder = replica()
    assert takes(holder)
    assert holder.seconds_left() == 6


def test_renewals_keep_the_lease_past_its_duration(server, replica):
    holder, standby = replica(RENEWING), replica()
    assert takes(holder)
    for _ in range(4):
        assert not takes(standby)
        server.now += 8
        eventually(lambda: holder.seconds_left() == 10)


def test_a_short_cut_is_survived_and_a_long_one_ends_the_term_for_good(server, replica):
    holder = replica(RENEWING)
    assert takes(holder)
    server.reachable = False
    server.let_renew()
    server.now += 9
    server.reachable = True
    eventually(lambda: holder.seconds_left() == 10)

    server.latency = 11
    eventually(lambda: not holder.held)
    holder._renewer.join()
    assert not holder.held


def test_a_useless_holder_stops_renewing(server, replica):
    holder = replica(RENEWING, useful=lambda: False)
    assert takes(holder)
    eventually(lambda: not holder.held)
    assert server.attempts == 1


def test_a_holder_that_finds_another_name_on_the_lease_stops_at_once(server, replica):
    holder = replica(RENEWING)
    assert takes(holder)
    server.reachable = False
    server.let_renew()
    server.store({"holderIdentity": "other", "leaseDurationSeconds": 15})
    server.reachable = True
    eventually(lambda: not holder.held)
    assert holder.holder == "other"


def test_expiry_goes_by_the_holders_duration_and_ignores_edits_that_are_no_renewal(server, replica):
    spec = {"holderIdentity": "other", "leaseDurationSeconds": 60, "renewTime": "1999-01-01T00:00:00.000000Z"}
    server.store(spec)
    standby = replica()
    assert not takes(standby)
    server.now += 59
    server.store(spec)
    assert not takes(standby)
    server.now += 1
    assert takes(standby)


def test_a_deleted_lease_keeps_its_time(server, replica):
    assert takes(replica())
    standby = replica()
    assert not takes(standby)
    server.lease = None
    assert not takes(standby)
    server.now += 15
    assert takes(standby)


def test_a_standby_that_missed_renewals_counts_from_when_it_finds_the_lease_gone(server, replica):
    holder, standby = replica(), replica()
    assert takes(holder)
    assert not takes(standby)
    server.now += 60
    assert takes(holder)
    server.lease = None

    assert not takes(standby)
    assert standby.holder == holder.identity
    server.now += 9.9
    assert not takes(standby)
    server.now += 0.1
    assert takes(standby)
    assert not holder.held


def test_a_former_holder_that_finds_the_lease_gone_waits_for_whoever_followed_it(server, replica):
    former, successor = replica(), replica()
    assert takes(former)
    assert not takes(successor)
    server.now += 15
    assert takes(successor)
    server.lease = None
    assert not takes(former)


def test_a_free_lease_in_place_of_a_deleted_one_does_not_cut_the_wait_short(server, replica):
    assert takes(replica())
    standby = replica()
    assert not takes(standby)
    server.uid = "two"
    server.store({"holderIdentity": ""})
    assert not takes(standby)
    server.now += 10
    assert takes(standby)


def test_closing_ends_every_thread_and_the_lease_is_not_taken_again(server, replica):
    before = set(threading.enumerate())
    holder, standby = replica(RENEWING), replica()
    assert takes(holder)
    calls = iter([False, True])
    assert not standby.acquire(lambda: next(calls))
    assert len(set(threading.enumerate()) - before) == 2

    holder.close()
    standby.close()
    server.closed.set()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert not holder.held
    assert not holder.acquire(give_up=lambda: False)


def test_the_lease_can_be_taken_after_etcd_is_restored_to_lower_versions(server, replica):
    server.store({"holderIdentity": "other", "leaseDurationSeconds": 15})
    standby = replica()
    assert not takes(standby)
    server.version = 5
    server.store({"holderIdentity": ""})
    assert takes(standby)


def test_the_lease_is_not_released_while_a_write_may_yet_land(server, replica):
    holder = replica()
    assert takes(holder)
    server.unanswered = True
    holder.release()
    assert not holder.held
    assert server.lease["spec"]["holderIdentity"] == holder.identity
