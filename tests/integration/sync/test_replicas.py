"""Several real processes under one Lease. Each has a proxy of its own, which shows who wrote what."""

import signal
from collections import Counter

import pytest

from tests.support.manifests import cluster, group
from tests.support.proxy import Proxy, Stall
from tests.support.sync import fetch, logged, metric
from tests.support.waiting import eventually


@pytest.fixture
def start(sync, sandbox, namespace, tmp_path):
    proxies = []

    def replica(*flags):
        proxies.append(proxy := Proxy(sandbox, namespace, tmp_path / f"kubeconfig-{len(proxies)}"))
        started = sync.start(*flags, kubeconfig=proxy.kubeconfig)
        started.proxy = proxy
        return started

    yield replica
    for each in proxies:
        each.close()


def pods_created(replicas):
    writes = (write for each in replicas for write in each.proxy.writes())
    return Counter(each.body["metadata"]["name"] for each in writes if (each.resource, each.method) == ("pods", "POST"))


def test_of_three_replicas_one_writes(app, sync, start):
    sync.push(cluster(group(replicas=4)))
    replicas = [start() for _ in range(3)]
    app.wait_ready(5)
    leader = sync.leader(replicas)

    for each in replicas:
        eventually(lambda each=each: fetch(each, "/readyz")[0] == 200)
        assert bool(each.proxy.writes()) == bool(metric(each, "leader")) == (each is leader)
    assert set(pods_created(replicas).values()) == {1}


@pytest.mark.parametrize("fate", ["terminated", "killed", "frozen", "cut off"])
def test_a_standby_takes_over_and_no_pod_is_made_twice(app, sync, start, fate):
    sync.push(cluster(group(replicas=2)))
    sync.leader([old := start()])
    logged(standby := start(), "standing by")
    app.wait_ready(3)
    before = app.uids()

    if fate == "cut off":
        old.proxy.cut()
    else:
        old.send_signal({"terminated": signal.SIGTERM, "killed": signal.SIGKILL, "frozen": signal.SIGSTOP}[fate])
    sync.leader([standby])
    old.proxy.clear()
    sync.push(cluster(group(replicas=5)))
    app.wait_ready(6)

    if fate == "terminated":
        old.wait()
    elif fate != "killed":
        old.proxy.restore()
        old.send_signal(signal.SIGCONT)
        logged(old, "standing by")
    assert old.proxy.writes() == []
    assert sorted(pods_created([standby]).values()) == [1, 1, 1]
    assert before.items() <= app.uids().items()


def test_a_stopping_leader_hands_the_lease_back(sync, start):
    sync.push(cluster())
    sync.leader([only := start()])
    only.send_signal(signal.SIGTERM)
    only.wait()
    assert not sync.holder()


def test_a_leader_frozen_in_the_middle_of_a_change_writes_no_more_of_it(app, sync, start):
    sync.push(cluster(group(replicas=1)))
    sync.leader([old := start("--concurrency", "1")])
    app.wait_ready(2)

    def freeze(request):
        if (request.method, request.resource) == ("POST", "pods") and "dryRun" not in request.query:
            old.proxy.intercept = None
            old.send_signal(signal.SIGSTOP)

    logged(standby := start(), "standing by")
    old.proxy.intercept = freeze
    sync.push(cluster(group(replicas=8)))
    sync.leader([standby])
    app.wait_ready(9)
    sync.push(cluster(group(replicas=3)))
    eventually(lambda: len(app.pods()) == 4)
    old.proxy.clear()

    old.send_signal(signal.SIGCONT)
    logged(old, "standing by")
    assert old.proxy.writes() == []
    assert len(app.pods()) == 4


def test_a_standby_never_applies_a_commit_older_than_the_last_leader_did(app, sync, start):
    sync.push(cluster(group(replicas=1)))
    sync.leader([old := start()])
    logged(standby := start("--interval", "1h"), "read the source")
    sync.push(cluster(group(replicas=3)))
    app.wait_ready(4)
    before = app.uids()

    old.send_signal(signal.SIGTERM)
    logged(standby, "read the source", times=2)
    eventually(lambda: metric(standby, "clusters") == 1)
    assert app.uids() == before
    assert not any(each.method == "DELETE" for each in standby.proxy.writes())


def test_a_leader_whose_loop_is_stuck_fails_its_probe_and_loses_the_lease(app, sync, start):
    sync.push(cluster(group()))
    sync.leader([stuck := start("--stall-timeout", "2s")])
    logged(standby := start(), "standing by")
    app.wait_ready(3)

    stuck.proxy.intercept = lambda request: Stall() if "dryRun" in request.query else None
    sync.push(cluster(group(), group("more")))
    sync.leader([standby])
    assert fetch(stuck, "/healthz")[0] == 503
    app.wait_ready(5)
    stuck.proxy.clear()

    stuck.proxy.intercept = None
    stuck.proxy.release()
    logged(stuck, "standing by")
    assert stuck.proxy.writes() == []


@pytest.mark.parametrize("renewed", ["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
def test_a_holders_clock_does_not_decide_when_its_lease_ends(sync, start, kube, namespace, renewed):
    spec = {"holderIdentity": "skewed", "leaseDurationSeconds": 2, "renewTime": renewed}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "raysync-default"}}
    kube.create(lease | {"spec": spec}, namespace)
    sync.push(cluster())

    logged(replica := start(), "standing by: skewed")
    sync.leader([replica])


def test_sync_recovers_from_a_restart_of_the_api_server(app, sync, start, sandbox, kube, namespace):
    sync.push(cluster(group()))
    start()
    app.wait_ready(3)
    before = app.uids()

    sandbox.restart_api_server()
    kube.delete("pods", lost := min(app.uids("workers")), namespace)
    eventually(lambda: len(now := app.uids()) == 3 and before[lost] not in now.values(), timeout=90)
    assert len(set(before.values()) & set(app.uids().values())) == 2
