"""The web view's cache against a real API server."""

import threading
import time
from pathlib import Path

import pytest
import yaml

from raysync.health.app import SyncPresence
from raysync.health.fleet import PodMark, Ref
from raysync.health.model import Code, State, WorkloadState
from raysync.kube.client import Client
from raysync.spec.model import Key
from raysync.state.app_state import Phase
from raysync.status.fleet import feeds
from raysync.status.fleet.cache import FleetCache
from tests.support.health import say_in_logs
from tests.support.manifests import cluster, group, head
from tests.support.operator import StandInOperator
from tests.support.proxy import Reply, Stall
from tests.support.sync import some_time_passes
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, make_serving, service, set_status

DEPLOY = Path(__file__).parents[3] / "deploy"
FORBIDDEN = Reply(403, {"kind": "Status", "reason": "Forbidden", "message": 'User "reader" cannot get that'})
ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
PROBE = "/apis/ray.io/v1"


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture
def start(proxy, namespace):
    started = []

    def start_cache(namespaces=(namespace,), app=None):
        client = Client.connect(str(proxy.kubeconfig))
        cache = FleetCache(client, namespaces, namespace, app)
        started.extend([cache, client])
        cache.start()
        return cache

    yield start_cache
    for each in started:
        each.close()


def loaded(cache):
    eventually(lambda: not cache.fleet().is_loading)
    return cache.fleet()


def states(cache):
    return {each.ref.key.name: each.health.state for each in cache.fleet().members}


def viewing(cache, namespace, name="ray", kind="RayCluster"):
    ref = Ref(kind, Key(namespace, name))
    cache.note_viewed(ref)
    return cache.detail(ref)


def pods_in(detail):
    return {pod.name: pod for each in detail.maps for part in each.groups for pod in part.pods}


def act_with_role(proxy, kube, namespace, folder):
    documents = yaml.safe_load_all((DEPLOY / folder / "rbac.yaml").read_text())
    account, *others = documents
    for each in (account, *others):
        kube.create(each, namespace)
    name = account["metadata"]["name"]
    asked = {"verb": "list", "resource": "pods", "namespace": namespace}
    review = {"spec": {"user": f"system:serviceaccount:{namespace}:{name}", "resourceAttributes": asked}}
    eventually(lambda: kube.request("POST", ACCESS_REVIEWS, review)["status"]["allowed"])
    proxy.token = kube.token(name, namespace)


def test_a_healthy_fleet_costs_a_fixed_number_of_requests_whoever_looks(app, ray, proxy, kube, start, namespace):
    names = [f"ray-{number}" for number in range(5)]
    app.up(*(cluster(group(replicas=1), name=name) for name in names))
    act_with_role(proxy, kube, namespace, "single-namespace")
    proxy.clear()
    cache = start()
    assert loaded(cache).denied == ()
    assert states(cache) == dict.fromkeys(names, State.READY)
    assert [each.path for each in proxy.requests if "ray-" in each.path + str(each.query)] == []

    eventually(lambda: sum("watch" in each.query for each in proxy.requests) == 11)
    proxy.clear()
    version = cache.version()
    time.sleep(2)
    assert ({each.path for each in proxy.requests} - {PROBE}, cache.version()) == (set(), version)

    def looks_with(viewers):
        proxy.clear()
        began = time.monotonic()

        def view(name):
            while time.monotonic() < began + 4:
                viewing(cache, namespace, name)
                time.sleep(0.2)

        threads = [threading.Thread(target=view, args=(names[number % 5],)) for number in range(viewers)]
        for each in threads:
            each.start()
        for each in threads:
            each.join()
        looks = sum(each.path.endswith("/tasks") for each in proxy.requests)
        assert 1 <= looks <= time.monotonic() - began + 2
        assert len(proxy.requests) <= 13 * (looks + 1)
        assert {each.method for each in proxy.requests} == {"GET"}

    looks_with(1)
    looks_with(50)
    eventually(lambda: None not in [viewing(cache, namespace, name).maps[0].work_seen_at for name in names])


def test_an_open_page_asks_only_ray_and_rarely_while_nothing_changes(app, ray, proxy, start, namespace):
    app.up(cluster(group(replicas=1)))
    cache = start()
    loaded(cache)
    eventually(lambda: viewing(cache, namespace).maps[0].work_seen_at)
    proxy.clear()
    began = time.monotonic()
    eventually(lambda: viewing(cache, namespace) and any(each.path.endswith("/tasks") for each in proxy.requests), 60)
    assert time.monotonic() - began > 3
    assert {each.path for each in proxy.requests if "/proxy/" not in each.path} <= {PROBE}
    assert viewing(cache, namespace).member.health.timeline


def test_a_held_roll_shows_its_work_masked_and_a_hanging_ray_holds_nothing_up(app, ray, proxy, kube, start, namespace):
    app.up(cluster(group("rolls", 1), group("stays", 1)))
    (rolling,), (staying,) = app.uids("rolls"), app.uids("stays")
    ray.jobs, ray.actors = ["training"], {rolling: "Trainer", staying: "password=hunter2"}
    cache = start()
    loaded(cache)
    assert cache.detail(Ref("RayCluster", Key(namespace, "ray"))).maps[0].work_seen_at is None

    app.write(cluster(group("rolls", 1, memory="2Gi"), group("stays", 1))).apply("--timeout", "1s", expect=None)
    proxy.clear()
    eventually(lambda: pods_in(viewing(cache, namespace))[rolling].is_held)
    detail = viewing(cache, namespace)
    rolls = {each.name: each.roll and each.roll.waits_for for each in detail.maps[0].groups}
    assert rolls == {"headgroup": None, "rolls": f"Waiting for actor Trainer on {rolling} to end", "stays": None}
    assert (detail.stakes.pods, detail.stakes.work) == (1, (f"actor Trainer on {rolling}",))
    assert pods_in(detail)[staying].mark is PodMark.BUSY
    assert "hunter2" not in repr(detail)
    assert detail.history
    assert proxy.writes() == []

    proxy.intercept = lambda request: Stall() if "/proxy/" in request.path else None
    proxy.clear()
    eventually(lambda: viewing(cache, namespace) and any("/proxy/" in each.path for each in proxy.requests))
    kube.delete("pods", staying, namespace)
    eventually(lambda: staying not in pods_in(viewing(cache, namespace)), timeout=6)


def test_it_follows_sync_through_a_failure_a_deletion_and_its_end(app, sync, ray, proxy, start, namespace):
    cache = start()
    assert loaded(cache).members == ()
    sync.push(cluster(group(replicas=1)))
    replica = sync.start("--prune", "--app", "default")
    eventually(lambda: [each.standing and each.standing.phase for each in cache.fleet().members] == [Phase.LIVE])
    eventually(lambda: [entry.outcome for each in cache.fleet().histories for entry in each.entries] == ["live"])
    assert [each.sync for each in cache.fleet().apps] == [SyncPresence.RUNNING]
    some_time_passes(proxy)
    version = cache.version()
    some_time_passes(proxy)
    assert cache.version() == version

    say_in_logs(proxy, "ValueError: broken, token=hunter2")
    refused = cluster(group(replicas=1, priorityClassName="missing"), name="refused")
    sync.push(cluster(group(replicas=1)), cluster(name="broken", head=head(fault="crash")), refused)
    eventually(lambda: "ValueError" in repr([each.health.causes for each in cache.fleet().members]))
    broken = viewing(cache, namespace, "broken")
    assert [each.code for each in broken.member.health.causes] == [Code.CRASH]
    assert [each.mark for each in pods_in(broken).values()] == [PodMark.FAILED]
    assert "hunter2" not in repr(cache.fleet())
    uncreated = eventually(lambda: viewing(cache, namespace, "refused"))
    assert (app.record("refused"), uncreated.maps) == (None, ())
    eventually(lambda: "PriorityClass" in viewing(cache, namespace, "refused").member.standing.reason)

    proxy.intercept = ray
    sync.push(cluster(group(replicas=1)))
    eventually(lambda: states(cache) == {"ray": State.READY})
    assert viewing(cache, namespace, "broken") is None

    replica.kill()
    eventually(lambda: [each.sync for each in cache.fleet().apps] == [SyncPresence.STOPPED])


def test_it_says_when_kubernetes_is_gone_keeps_what_it_knew_and_recovers(app, proxy, kube, start, namespace):
    app.up(cluster(group(replicas=1)))
    proxy.intercept = lambda _: Reply(401)
    cache = start()
    assert "Log in" in loaded(cache).problem.remedy
    proxy.intercept = None
    eventually(lambda: states(cache) == {"ray": State.READY} and not cache.fleet().problem)

    proxy.cut()
    eventually(lambda: cache.fleet().stale_since, timeout=10)
    assert "cannot reach Kubernetes" in cache.fleet().problem.cause
    kube.delete("pods", *app.uids("workers"), namespace)
    assert states(cache) == {"ray": State.READY}
    proxy.restore()
    eventually(lambda: not cache.fleet().stale_since and cache.fleet().members[0].size.ready_pods == 1)

    # The watches stay open, and only silent.
    proxy.intercept = lambda _: Stall()
    eventually(lambda: cache.fleet().stale_since, timeout=15)


def test_the_viewers_role_is_enough_and_what_it_lacks_is_named(app, proxy, kube, start, namespace):
    app.up(cluster(group(replicas=1)))
    act_with_role(proxy, kube, namespace, "viewer/single-namespace")
    # As a role without that verb would.
    proxy.intercept = lambda request: FORBIDDEN if "watch" in request.query else None
    cache = start()
    eventually(lambda: states(cache) == {"ray": State.READY})
    unknown = eventually(lambda: viewing(cache, namespace).maps[0].work_unknown)
    assert "pods/proxy" in unknown.remedy
    fleet = eventually(lambda: len(cache.fleet().denied) == 2 and cache.fleet())
    assert [each.cause.split()[4] for each in fleet.denied] == ["secrets", "pods/proxy"]
    assert all("deploy/viewer" in each.remedy for each in fleet.denied)
    assert [each.sync for each in fleet.apps] == [SyncPresence.UNUSED]
    assert fleet.histories

    proxy.clear()
    kube.delete("pods", *app.uids("workers"), namespace)
    eventually(lambda: len(pods_in(viewing(cache, namespace))) == 1)
    eventually(lambda: len(viewing(cache, namespace).member.health.timeline.rows) == 1)
    time.sleep(0.5)
    assert [each.path for each in proxy.requests if "/proxy/" in each.path or each.path.endswith("/exec")] == []
    assert (cache.fleet().problem, cache.fleet().stale_since) == (None, None)

    everywhere = loaded(start(()))
    assert "no permission to read pods in all namespaces" in everywhere.problem.cause
    assert "-n" in everywhere.problem.remedy


def test_services_and_jobs_show_once_their_crds_are_there(app, proxy, kube, start, namespace, monkeypatch):
    monkeypatch.setattr(feeds, "_PROBE_SECONDS", 1.0)
    proxy.intercept = lambda request: Reply(404) if request.path.startswith(PROBE) else None
    cache, of_other_app = start(), start(app="other")
    assert (loaded(cache).problem, cache.fleet().members) == (None, ())
    proxy.intercept = None
    operator = StandInOperator(kube, namespace)
    try:
        app.write(service(group(replicas=1))).apply(*MANAGE)
        make_serving(app)
        eventually(lambda: [each.size.ready_pods for each in cache.fleet().members] == [2])
        eventually(lambda: states(cache) == {"shop": WorkloadState.SERVING})
        eventually(lambda: viewing(cache, namespace, "shop", "RayService").member.health.clusters[0].health.timeline)
    finally:
        operator.stop()
    (shown,) = viewing(cache, namespace, "shop", "RayService").maps
    assert (shown.key.name, [each.roll for each in shown.groups]) == ("shop-abcde", [None, None])

    app.write(service(group(replicas=1)), job()).apply(*MANAGE)
    failure = {"jobStatus": "FAILED", "reason": "AppFailed", "message": "exit 1 with token=hunter2"}
    set_status(app, "RayJob", "train", jobDeploymentStatus="Failed", jobId="train-1", **failure)
    eventually(lambda: states(cache).get("train") is WorkloadState.FAILED)
    (why,) = viewing(cache, namespace, "train", "RayJob").member.health.causes
    assert ("exit 1" in why.evidence[0], "hunter2" in why.evidence[0]) == (True, False)
    assert loaded(of_other_app).members == ()
