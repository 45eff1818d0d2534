"""Draining through the command line, with both drivers, against stand-ins for the raylets."""

import json

import pytest

from raysync.sandbox.ray_answers import CORDON, IF_IDLE
from tests.support.app import App
from tests.support.changing import memory_of, words
from tests.support.manifests import cluster, group
from tests.support.operator import StandInOperator
from tests.support.proxy import Reply
from tests.support.sync import logged, some_time_passes
from tests.support.waiting import eventually

BEFORE, AFTER = cluster(group()), cluster(group(memory="2Gi"))


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture(params=["direct", "kuberay"])
def app(request, raysync, kube, namespace, tmp_path, ray):
    ray.has_exec = True
    operator = StandInOperator(kube, namespace)
    yield App(raysync, kube, namespace, tmp_path, driver=request.param)
    operator.stop()


@pytest.fixture
def old(app, proxy):
    """The names of two workers that the source now wants replaced."""
    app.up(BEFORE)
    app.write(AFTER)
    proxy.clear()
    return sorted(app.uids("workers"))


def has_rolled(app):
    return [memory_of(pod) for pod in app.pods("workers")] == ["2Gi", "2Gi"]


def phases(app):
    marks = (pod["metadata"].get("annotations", {}).get("raysync.dev/drain") for pod in app.pods("workers"))
    return [json.loads(mark)["phase"] for mark in marks if mark]


def test_plan_looks_at_a_raylet_and_drains_none(app, ray, proxy, old):
    ray.start_stream(task_seconds=0)
    shown = app.plan()
    assert "weaker check" not in words(shown.out + shown.err)
    assert any(each.command for each in proxy.requests)
    assert (ray.drains, proxy.writes()) == ([], [])


def test_idle_workers_go_by_idle_termination(app, ray, old):
    app.apply("--wait")
    assert has_rolled(app)
    assert sorted(ray.drains) == [(name, IF_IDLE) for name in old]


def test_busy_workers_are_cordoned_and_lose_no_task(app, ray, old):
    ray.start_stream(task_seconds=1.5)
    app.apply("--wait")
    assert has_rolled(app)
    assert (sorted(ray.drains), ray.lost) == ([(name, CORDON) for name in old], [])


def test_interrupting_is_seen_to_lose_tasks(app, ray, old):
    ray.start_stream(task_seconds=1.5)
    app.apply("--wait", "--interrupt")
    assert ray.drains == []
    assert set(ray.lost) >= set(old)


def test_without_permission_to_exec_the_plan_says_that_its_check_is_weaker(app, ray, proxy, old):
    denied = {"kind": "Status", "message": 'pods "a" is forbidden: User "b" cannot get resource "pods/exec"'}
    proxy.intercept = lambda request: Reply(403, denied) if request.command else ray(request)
    shown = app.plan()
    assert "no permission to get and create pods/exec" in words(shown.out + shown.err)
    assert "weaker check" in words(shown.out + shown.err)
    app.apply("--wait")
    assert has_rolled(app)


def test_a_leader_that_has_lost_its_lease_sends_no_drain(app, sync, ray, proxy, old):
    sync.push(BEFORE)
    ray.start_stream(task_seconds=0)
    replica = sync.start()
    sync.leader([replica])
    noted = []

    def lose_the_lease_as_the_cordon_is_noted(request):
        if request.resource == "leases" and noted:
            return Reply(500)
        if request.method == "PATCH" and request.resource == "pods" and not noted:
            noted.append(request)
            stored = app.kube.request("PATCH", request.path, request.body, request.headers["Content-Type"])
            # The reply, after which the drain would follow, is left until the Lease has ended.
            eventually(lambda: "lost" in replica.err)
            return Reply(200, stored)
        return ray(request)

    proxy.intercept = lose_the_lease_as_the_cordon_is_noted
    sync.push(AFTER)
    logged(replica, "lost")
    asked = sum(each.resource == "leases" for each in proxy.requests)
    eventually(lambda: sum(each.resource == "leases" for each in proxy.requests) >= asked + 4)
    assert phases(app) == ["cordoning"]
    assert not any(each.is_drain for each in proxy.requests)

    proxy.intercept = ray
    eventually(lambda: has_rolled(app), 60)
    assert ray.lost == []


def test_a_cordon_survives_sigkill_and_ends_in_a_replacement_even_after_a_revert(app, sync, ray, proxy, old):
    ray.tasks = set(old)
    sync.push(AFTER)
    first = sync.start()
    eventually(lambda: phases(app) == ["cordoned"])
    first.kill()
    [(cordoned, _)] = ray.drains
    before = app.uids("workers")

    sync.push(BEFORE)
    sync.leader([sync.start()])
    some_time_passes(proxy)
    assert app.uids("workers") == before

    ray.tasks.remove(cordoned)
    eventually(lambda: len(now := app.uids("workers")) == 2 and before[cordoned] not in now.values())
    [kept] = ray.tasks
    assert app.uids("workers")[kept] == before[kept]
    assert (ray.drains, ray.lost) == ([(cordoned, CORDON)], [])


def test_applying_again_after_a_surge_writes_nothing(app, ray, proxy, old):
    surge = {"raysync.dev/max-surge": "1", "raysync.dev/max-unavailable": "0"}
    app.up(cluster(group(memory="2Gi"), annotations=surge))
    proxy.clear()
    app.apply()
    assert has_rolled(app)
    assert proxy.writes() == []
