"""The last release makes a fleet and leaves work half done. Then this release takes over."""

import signal
from contextlib import ExitStack, closing

import pytest

import raysync as package
from tests.integration.compatibility.last_release import VERSION, LastRelease, install_last_release
from tests.integration.compatibility.old_fleet import PODS, ROLLING, OldFleet, small
from tests.support.control_plane import started_control_plane
from tests.support.kueue import Queues, running_kueue
from tests.support.operator import RealOperator, StandInOperator, real_binary
from tests.support.sync import logged, metric, some_time_passes
from tests.support.waiting import eventually

CLUSTERS = {"computing", "rolling", "paused", "approved", "operated", "recreate", "queued", "charted"}

# The first test downloads what builds the last release.
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return install_last_release(tmp_path_factory.mktemp("last-release"))


@pytest.fixture(scope="module", params=[False, True], ids=["stand-in", "real"])
def is_real(request):
    """Whether the real operator and the real Kueue run."""
    if request.param:
        real_binary()
    return request.param


@pytest.fixture(scope="module")
def control_plane(installed, is_real, request, tmp_path_factory):
    if not is_real:
        yield request.getfixturevalue("control_plane_with_crds")
        return
    with started_control_plane(with_crds=True) as own, running_kueue(*own, tmp_path_factory.mktemp("kueue")):
        yield own


@pytest.fixture
def old(installed, proxy, tmp_path):
    with closing(LastRelease(installed, proxy.kubeconfig, tmp_path)) as release:
        yield release


@pytest.fixture
def fleet(old, is_real, app, sandbox, kube, namespace, ray, git_repo, tmp_path):
    with ExitStack() as stack:
        if is_real:
            Queues(kube, namespace)
            stack.callback(RealOperator(sandbox.kubeconfig, namespace, tmp_path / "operator.log").stop)
        else:
            stack.callback(StandInOperator(kube, namespace).stop)
        ray.has_exec = True
        made = OldFleet(old, app, ray, git_repo, tmp_path / "plan.json")
        made.create(operator_runs_jobs=is_real)
        yield made


def stop(replica):
    replica.send_signal(signal.SIGTERM)
    return replica.wait()


def hand_over(leader, standby, proxy):
    """Returns once the standby leads, and has had time to act."""
    logged(standby, "standing by")
    eventually(lambda: metric(standby, "leader") == 0)
    assert metric(leader, "leader") == 1
    stop(leader)
    eventually(lambda: metric(standby, "leader") == 1 and metric(standby, "clusters") == len(CLUSTERS))
    some_time_passes(proxy, renewals=5)


def gone(fleet, before):
    now = fleet.pods()
    return {uid: name for uid, name in before.items() if uid not in now}


def unrolled(fleet):
    return {uid: name for pods in fleet.unrolled.values() for uid, name in pods.items()}


def specs(fleet):
    found = fleet.kube.list("rayclusters", fleet.namespace)
    return {each["metadata"]["name"]: each["spec"] for each in found if each["metadata"]["name"] not in ROLLING}


def pod_creates(proxy):
    return [
        each.body["metadata"]["name"] for each in proxy.writes() if (each.method, each.resource) == ("POST", "pods")
    ]


def assert_the_saved_plan_applies(fleet, raysync):
    before, workers = fleet.pods(), fleet.pods("reports", "worker")
    raysync("apply", "--plan", fleet.saved_plan, "--wait")
    assert gone(fleet, before) == workers
    assert not raysync("apply", fleet.reports, "--yes", "-o", "json").json["changed"]


def assert_what_was_ignored_still_is(fleet):
    def names(kind):
        return {each["metadata"]["name"] for each in fleet.kube.list(kind, fleet.namespace)}

    assert names("rayjobs") == {"train"}
    assert [names(kind) for kind in ("rayservices", "ingresses", "roles", "deployments")] == [set()] * 4
    operated = {name for name in names("rayclusters") if not name.startswith("train-")}
    assert operated == {"operated", "recreate", "queued", "charted"}
    assert fleet.kube.get("namespaces", f"{fleet.namespace}-more") is None


def test_it_is_the_last_release_that_runs(installed, offline_raysync, tmp_path):
    old = LastRelease(installed, offline_raysync.kubeconfig, tmp_path)
    assert old("--version").out.split()[-1] == VERSION
    assert offline_raysync("--version").out.split()[-1] == package.__version__ != VERSION
    assert "No such command" in old("rollback", "--help", expect=1).err


def test_plan_and_apply_take_over(fleet, old, raysync, proxy, ray, tmp_path):
    stop(fleet.leave_work_half_done())
    old("approve", "approved", "--yes")
    old("plan", fleet.prod, "--cluster", "paused", "--out", tmp_path / "narrow.json")
    before, approved, job, operated = fleet.pods(), fleet.pods("approved"), fleet.job(), specs(fleet)
    ray.actors.clear()
    proxy.clear()

    plan = raysync("plan", fleet.prod, "-o", "json").json
    assert {each["name"] for each in plan["clusters"] if each["action"] != "none"} == {*ROLLING, "paused", "approved"}
    replaced = {pod for each in plan["clusters"] for group in each["groups"] for pod in group["replace"]}
    escaped = {each["name"] for each in plan["clusters"] if "escaped the substitution" in str(each)}
    assert escaped == {"computing", "recreate"}
    assert replaced == {*unrolled(fleet).values(), *approved.values()}
    assert proxy.writes() == []

    # As in the last release, a pause keeps only sync away. This plan also holds the job, as a companion.
    shown = raysync("apply", "--plan", tmp_path / "narrow.json")
    assert "is paused" in shown.out + shown.err
    assert (gone(fleet, before), len(fleet.pods("paused"))) == ({}, 3)

    raysync("apply", fleet.prod, "--yes", "--prune", "--timeout", "120s")
    fleet.wait_ready(PODS + 1)
    assert gone(fleet, before) == unrolled(fleet) | approved
    assert all(fleet.has_rolled(name, 3) for name in ROLLING)
    assert len(pod_creates(proxy)) == 1 + len(fleet.unrolled["rolling"]) + len(approved)
    assert "raysync.dev/paused" in fleet.app.record("paused")["metadata"]["annotations"]
    assert_the_saved_plan_applies(fleet, raysync)
    assert (fleet.job(), specs(fleet)) == (job, operated)
    assert [each.path for each in proxy.writes() if each.resource == "rayjobs"] == []
    assert_what_was_ignored_still_is(fleet)
    assert not old("plan", fleet.prod, "-o", "json").json["changed"]

    # Switching the kind on takes the job over as it runs.
    before = fleet.pods()
    fleet.push({"ray/raysync.yaml": {"kinds": ["RayJob"]}})
    raysync("apply", fleet.prod, "--yes")
    assert fleet.kube.get("secrets", f"raysync.rayjob.{fleet.namespace}.train", fleet.namespace)
    assert (fleet.pods(), fleet.job()) == (before, job)


def test_a_second_sync_replica_takes_over_and_hands_back(fleet, old, raysync, proxy, ray):
    first = fleet.leave_work_half_done()
    second = fleet.start_sync(raysync)
    # The pause keeps the old leader from acting on the approval itself.
    old("pause", "approved")
    old("approve", "approved", "--yes")
    before, approved, job, operated = fleet.pods(), fleet.pods("approved"), fleet.job(), specs(fleet)
    proxy.clear()

    hand_over(first, second, proxy)
    assert fleet.pods() == before
    assert metric(second, "paused_clusters") == 2

    ray.actors.clear()
    old("resume", "approved")
    eventually(lambda: gone(fleet, before).keys() >= (unrolled(fleet) | approved).keys(), 120)
    eventually(lambda: all(fleet.has_rolled(name, 3) for name in ROLLING), 60)
    fleet.wait_ready(PODS)
    assert gone(fleet, before) == unrolled(fleet) | approved
    assert len(pod_creates(proxy)) == len(fleet.unrolled["rolling"]) + len(approved)
    assert len(fleet.pods("paused")) == 2
    assert_the_saved_plan_applies(fleet, raysync)

    # The last release leads again, among all that this one has stored.
    third = fleet.start_sync(old)
    raysync("pause", "approved", "--for", "1h")
    before = fleet.pods()
    hand_over(second, third, proxy)
    assert (fleet.pods(), metric(third, "paused_clusters")) == (before, 2)
    fleet.push({"ray/approved.yaml": small("approved", replicas=0)})
    raysync("resume", "paused")
    fleet.wait_ready(PODS + 1)
    some_time_passes(proxy)
    assert (gone(fleet, before), len(fleet.pods("paused"))) == ({}, 3)

    assert (fleet.job(), specs(fleet)) == (job, operated)
    assert [each.path for each in proxy.writes() if each.resource == "rayjobs"] == []
    assert_what_was_ignored_still_is(fleet)
    assert " error " not in second.err + stop(third).err
