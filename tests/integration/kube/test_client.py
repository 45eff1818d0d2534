"""The client's retries, paging and credentials, against scripted replies and on a virtual clock."""

import io
import json
import threading
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
import urllib3

from raysync.kube import client as module
from raysync.kube.access.credentials import Credential
from raysync.kube.client import Client
from raysync.kube.connection import Connection, connect
from raysync.kube.errors import ApiError, LeaseLost, Unreachable
from raysync.state.kinds import POD

PODS = POD.path("ns")
SILENCE = urllib3.exceptions.ReadTimeoutError(None, PODS, "timed out")


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 1e-6)

    def lease(self, until):
        def guard():
            if self.now >= until:
                raise LeaseLost("lost")
            return until - self.now

        return guard


class Pool:
    def __init__(self, clock):
        self.clock, self.replies, self.queries, self.times, self.timeouts = clock, [], [], [], []

    def urlopen(self, method, url, timeout, **_):
        self.queries.append(dict(parse_qsl(urlsplit(url).query)))
        self.times.append(self.clock.now)
        self.timeouts.append(timeout.total)
        if isinstance(answer := self.replies.pop(0), Exception):
            raise answer
        return answer

    def client(self, *replies, authorization=lambda: ""):
        self.replies = list(replies)
        credentials = SimpleNamespace(current=lambda patience: Credential(authorization()))
        return Client(Connection("http://kubernetes.invalid", "ns", lambda certificate: self, credentials))


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(module, "time", clock := Clock())
    return Pool(clock)


def reply(status=200, body=None, headers=None):
    return urllib3.HTTPResponse(io.BytesIO(json.dumps(body or {}).encode()), headers, status, preload_content=False)


def throttled(seconds):
    return reply(429, headers={"Retry-After": seconds})


def page(names, token="", version="7"):
    return reply(body={"items": names, "metadata": {"continue": token, "resourceVersion": version}})


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("86400", 60), ("tomorrow", 1)])
def test_a_429_is_retried_when_the_server_says(pool, header, seconds):
    assert pool.client(throttled(header), reply(body={"a": 1})).json("GET", PODS) == {"a": 1}
    assert pool.times == [0, pytest.approx(seconds, abs=0.01)]


def test_a_429_holds_back_a_request_that_was_already_queueing(pool):
    client, slots = pool.client(reply()), threading.Semaphore()

    def acquire(timeout):
        if not pool.clock.now:
            client._slow_down("3")
        return slots.acquire(blocking=False)

    client._slots = SimpleNamespace(acquire=acquire, release=slots.release)
    client.request("GET", PODS)
    assert pool.times[0] >= 3


def test_endless_throttling_ends_in_an_error(pool):
    with pytest.raises(ApiError, match="overloaded"):
        pool.client(*(throttled("1") for _ in range(11))).request("GET", PODS)


def test_a_throttled_write_ends_with_the_lease_and_holds_up_no_request_for_it(pool):
    client = pool.client(throttled("60"), reply())
    with pytest.raises(LeaseLost):
        client.request("POST", PODS, {}, guard=pool.clock.lease(until=2))
    client.request("PUT", PODS, {}, urgent=True)
    assert pool.times == [0, pytest.approx(2, abs=0.2)]


def test_both_ends_give_up_on_a_write_when_the_lease_ends(pool):
    pool.client(reply()).request("POST", PODS, {}, guard=pool.clock.lease(until=4))
    assert (pool.queries, pool.timeouts) == ([{"timeout": "4000ms"}], [4])


def test_no_write_is_sent_if_the_lease_ended_while_a_credential_plugin_ran(pool):
    client = pool.client(reply(), authorization=lambda: pool.clock.sleep(20) or "Bearer slow")
    with pytest.raises(LeaseLost):
        client.request("POST", PODS, {}, guard=pool.clock.lease(until=10))
    assert pool.queries == []


def test_a_write_is_in_doubt_only_if_it_was_never_answered(pool):
    client, guard = pool.client(reply(), SILENCE, reply(), *[SILENCE] * 3), pool.clock.lease(until=100)
    client.request("GET", PODS)
    client.request("POST", PODS, {}, guard=guard)
    assert not client.left_unanswered(15)

    with pytest.raises(Unreachable):
        client.request("POST", PODS, {}, guard=guard)
    assert client.left_unanswered(15)
    pool.clock.sleep(16)
    assert not client.left_unanswered(15)


def test_a_list_is_read_page_by_page(pool):
    client = pool.client(page(["a"], "next"), page([], "last"), page(["b"]))
    assert client.collect(POD, "ns", {"labelSelector": "x"}, str.upper) == (["A", "B"], "7")
    assert [each.get("continue") for each in pool.queries] == [None, "next", "last"]
    assert {each["labelSelector"] for each in pool.queries} == {"x"}


def test_an_expired_continue_token_starts_the_list_afresh(pool):
    client = pool.client(page(["gone"], "old"), reply(410), page(["a"], "new", "9"), page(["b"], version="9"))
    assert client.collect(POD, "ns", {}, str) == (["a", "b"], "9")
    assert [each.get("continue") for each in pool.queries] == [None, "old", None, "new"]


def test_a_list_that_keeps_expiring_fails_rather_than_give_a_part(pool):
    client = pool.client(*(each for _ in range(4) for each in (page(["a"], "old"), reply(410))))
    with pytest.raises(ApiError):
        client.list_of(POD, "ns")


def test_a_quiet_watch_is_ended_by_the_server_before_it_is_taken_for_dead(pool):
    nothing = urllib3.HTTPResponse(io.BytesIO(), status=200, preload_content=False)
    assert list(pool.client(nothing).watch(POD, "ns", {}, "7")) == []
    assert int(pool.queries[0]["timeoutSeconds"]) < pool.timeouts[0]


def test_a_token_file_is_followed_as_it_rotates(tmp_path):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "https://kubernetes.invalid"}}],
        "users": [{"name": "u", "user": {"tokenFile": "token"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    (token := tmp_path / "token").write_text("first\n")
    credentials = connect(str(tmp_path / "config"), "", 1).credentials

    def authorization():
        return credentials.current(0.0).authorization

    assert authorization() == "Bearer first"

    token.write_text("")
    assert authorization() == "Bearer first"
    token.unlink()
    assert authorization() == "Bearer first"
    token.write_text("second")
    assert authorization() == "Bearer second"
