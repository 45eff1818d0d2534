"""Nothing is deleted whose successor would be refused, and a Service whose successor is refused anyway is put back."""

import time

import pytest

from tests.support.app import App
from tests.support.kuberay import is_write, killed_after
from tests.support.manifests import cluster, group, head
from tests.support.sync import logged, replaced, some_time_passes
from tests.support.waiting import eventually
from tests.support.webhook import judging_creates

EVERY_WAY = pytest.mark.parametrize(
    ("driver", "operator"),
    [("direct", "stand-in"), ("kuberay", "stand-in"), ("kuberay", "real")],
    indirect=["operator"],
    ids=["direct", "stand-in", "real"],
)
SERVICE = "ray-head-svc"


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture
def driver():
    return "direct"


@pytest.fixture
def app(raysync, kube, namespace, tmp_path, driver):
    return App(raysync, kube, namespace, tmp_path, driver)


def exposed(service_type="LoadBalancer", **fields):
    return cluster(group(replicas=1), head=head() | {"serviceType": service_type, **fields})


def service(app):
    (only,) = app.kube.list("services", app.namespace)
    return only


def limit(app, hard):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}}
    app.kube.create(quota, app.namespace)
    eventually(lambda: app.kube.get("resourcequotas", "team", app.namespace)["status"].get("used"))


def no_balancers(request):
    return "no balancers here" if request["object"].get("spec", {}).get("type") == "LoadBalancer" else None


def no_real_balancers(request):
    return None if request["dryRun"] else no_balancers(request)


@EVERY_WAY
def test_a_service_stays_if_a_quota_or_admission_would_refuse_its_successor(app, operator, sandbox, proxy):
    app.up(exposed("ClusterIP"))
    before = service(app)
    limit(app, {"services.loadbalancers": "0", "services.nodeports": "0"})
    proxy.clear()

    assert "too small for services.loadbalancers: 1 needed, 0 available" in app.write(exposed()).apply(expect=1).err
    assert "too small for services.nodeports" in app.write(exposed("NodePort")).apply(expect=1).err
    with judging_creates(sandbox, app.kube, app.namespace, "services", no_balancers):
        assert "no balancers here" in app.write(exposed()).apply(expect=1).err
    assert (proxy.writes(), service(app)) == ([], before)


@EVERY_WAY
def test_a_recreate_is_shown_as_one_and_may_take_the_old_services_share_of_a_quota(app, operator, proxy):
    before = app.up(exposed("ClusterIP"))
    limit(app, {"services": "1"})
    assert f"Service {SERVICE} recreated" in app.write(exposed()).plan().out

    (shown,) = [each for each in app.apply("-o", "json").json["clusters"][0]["objects"] if each["kind"] == "Service"]
    assert (shown["action"], shown["recreate"]) == ("update", True)
    assert (service(app)["spec"]["type"], app.uids()) == ("LoadBalancer", before)
    assert service(app)["spec"]["selector"].items() <= app.pods("headgroup")[0]["metadata"]["labels"].items()
    proxy.clear()
    app.apply()
    assert proxy.writes() == []


@EVERY_WAY
@pytest.mark.parametrize("crash", [False, True])
def test_the_old_service_is_put_back_if_the_new_one_is_refused_all_the_same(app, operator, sandbox, proxy, crash):
    pods = app.up(exposed("ClusterIP"))
    before = service(app)
    with judging_creates(sandbox, app.kube, app.namespace, "services", no_real_balancers):
        app.write(exposed())
        if crash:
            assert killed_after(app, proxy, lambda request: is_write(request, "services"))
            assert app.kube.list("services", app.namespace) == []
        assert "no balancers here; the old Service was put back" in app.apply(expect=1).err
        after = service(app)
        assert after["spec"] == before["spec"]
        assert after["metadata"]["labels"] == before["metadata"]["labels"]
    eventually(lambda: app.raysync(app.words("apply", "--yes"), expect=None).code == 0)
    assert (service(app)["spec"]["type"], app.uids()) == ("LoadBalancer", pods)


def test_sync_does_not_keep_deleting_a_service_that_it_had_to_put_back_and_goes_on_healing(app, sync, sandbox, proxy):
    sync.push(exposed("ClusterIP"))
    replica = sync.start()
    app.wait_ready(2)
    with judging_creates(sandbox, app.kube, app.namespace, "services", no_real_balancers):
        sync.push(exposed())
        logged(replica, "Sync tries again every 10 minutes")
        replaced(app, min(app.uids("workers")))
        some_time_passes(proxy)
    assert [each.method for each in proxy.writes() if each.resource == "services"].count("DELETE") == 1


@pytest.mark.parametrize("driver", ["kuberay"])
def test_a_cluster_whose_service_the_operator_could_not_make_is_not_created(app, proxy):
    limit(app, {"services.loadbalancers": "0"})
    assert "the operator cannot make the Service" in app.write(exposed()).apply(expect=1).err
    assert proxy.writes() == []


def test_a_head_stays_if_a_quota_has_no_room_for_its_successor(app):
    before = app.up(cluster(group()))
    limit(app, {"limits.memory": "4Gi"})
    refused = app.write(cluster(group(), head=head(memory="3Gi"))).apply("--replace-head", expect=1)
    assert "successors cannot be made: the ResourceQuota team is too small for limits.memory" in refused.err
    assert app.uids() == before


def test_a_head_is_replaced_under_a_webhook_that_outlasts_the_renew_deadline(app, sandbox, proxy):
    def slowly(request):
        if request["name"].startswith("ray-head"):
            time.sleep(12)

    before = app.up(cluster())
    with judging_creates(sandbox, app.kube, app.namespace, "pods", slowly):
        proxy.clear()
        after = app.up(cluster(head=head(memory="2Gi")), flags=["--replace-head"])
    assert after.keys() == before.keys()
    assert after != before

    (create,) = [each for each in proxy.writes() if (each.method, each.resource) == ("POST", "pods")]
    earlier = proxy.requests[: proxy.requests.index(create)]
    claimed = [each.body["spec"]["leaseDurationSeconds"] for each in earlier if each.method == "PUT"]
    assert (claimed[0], claimed[-1], create.query["timeout"]) == (15, 45, "30000ms")
    assert not app.kube.get("leases", "raysync-default", app.namespace)["spec"].get("holderIdentity")


def test_sync_heals_under_a_slow_webhook_that_no_dry_run_told_of(app, sync, sandbox):
    sync.push(cluster(group(replicas=1)))
    replica = sync.start()
    app.wait_ready(2)
    # The renew deadline of these tests is 3 s.
    with judging_creates(sandbox, app.kube, app.namespace, "pods", lambda request: time.sleep(4)):
        replaced(app, min(app.uids("workers")))
    assert "lost the Lease" not in replica.err
