"""What RayServices and RayJobs share, through plan, apply and sync. No operator runs: the tests write its part."""

from tests.support.kuberay import is_write
from tests.support.sync import logged, metric
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, application, job, live_workload, service, workload_record


def writes(proxy):
    found = (each for each in proxy.requests if is_write(each, "secrets", "rayservices", "rayjobs", "rayclusters"))
    return [(each.method, each.resource) for each in found]


def test_a_service_is_recorded_then_created_and_applying_again_writes_nothing(app, proxy):
    result = app.write(service(labels={"team": "a"}, excludeHeadPodFromServeSvc=True)).apply(*MANAGE)
    assert writes(proxy) == [("POST", "secrets"), ("POST", "rayservices")]
    assert "the RayService CRD is installed, but no operator has acted" in result.err
    assert "raysync.dev/record" not in workload_record(app, "RayService", "shop")["metadata"]["labels"]

    proxy.clear()
    app.apply(*MANAGE)
    assert writes(proxy) == []

    app.write(service(applications=[application(import_path="shop:v2")])).apply(*MANAGE)
    assert writes(proxy) == [("PATCH", "secrets"), ("PATCH", "rayservices")]
    live = live_workload(app, "RayService", "shop")
    assert "shop:v2" in live["spec"]["serveConfigV2"]
    assert "team" not in live["metadata"]["labels"]
    assert "excludeHeadPodFromServeSvc" not in live["spec"]


def test_sync_tends_a_service_and_a_job_of_one_name(app, sync):
    sync.push(service(), job(name="shop", shutdownAfterJobFinishes=True))
    replica = sync.start(*MANAGE)
    logged(replica, f"RayService {app.namespace}/shop: created RayService shop")
    eventually(lambda: (live := live_workload(app, "RayJob", "shop")) and not live["spec"].get("suspend"))
    eventually(lambda: metric(replica, "workloads") == 2)
    assert metric(replica, "clusters") == 0
    assert "undid drift" not in replica.err
    kinds = lambda: {each["involvedObject"]["kind"] for each in app.kube.list("events", app.namespace)}  # noqa: E731
    eventually(lambda: kinds() >= {"RayService", "RayJob"})
