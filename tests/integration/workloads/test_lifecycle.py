"""What RayServices and RayJobs share, through plan, apply and sync. No operator runs: the tests write its part."""

import shutil

from tests.support.kuberay import is_write
from tests.support.manifests import cluster, group
from tests.support.proxy import Reply
from tests.support.sync import logged, metric
from tests.support.waiting import eventually
from tests.support.workloads import (
    MANAGE,
    application,
    job,
    live_workload,
    make_child,
    make_serving,
    service,
    set_status,
    workload_record,
)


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
    # The first write keeps the earlier spec.
    assert writes(proxy) == [("POST", "secrets"), ("PATCH", "secrets"), ("PATCH", "rayservices")]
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


def test_a_child_cluster_is_never_the_apps_own(operated, proxy):
    app, prune = operated, ("--prune", "--app", "default")
    app.write(service()).apply(*MANAGE)
    child = make_child(app, "RayService", "shop")["metadata"]
    assert child["labels"]["raysync.dev/app"] == "default"
    # Releases that know no workloads go by this annotation alone.
    assert "raysync.dev/companion" in child["annotations"]
    app.kube.patch("rayclusters", child["name"], app.namespace, {"metadata": {"annotations": None}})
    assert app.planned(*MANAGE, *prune)["clusters"] == []

    proxy.clear()
    app.driver = "auto"
    refused = app.write(service(), cluster(group(), name=child["name"])).apply(*MANAGE, "--adopt", expect=1)
    assert "belongs to RayService shop, and is never touched" in refused.err
    assert not [each for each in proxy.requests if is_write(each, "rayclusters")]


def test_a_companion_is_taken_over_with_no_flag_and_left_alone_once_switched_off(operated, proxy):
    app = operated.write(service())
    app.apply("--include-kind", "RayService")
    before = live_workload(app, "RayService", "shop")["metadata"]
    assert "is taken over" in app.apply(*MANAGE).out
    after = live_workload(app, "RayService", "shop")["metadata"]
    assert (after["uid"], after["generation"]) == (before["uid"], before["generation"])

    make_child(app, "RayService", "shop")
    proxy.clear()
    result = app.write().apply("--prune", "--app", "default", "--allow-empty")
    assert "RayService is not switched on" in result.out
    assert writes(proxy) == []
    assert not [each for each in proxy.requests if each.resource in ("rayservices", "rayjobs")]


def test_pruning_counts_both_sorts_and_a_serving_service_needs_interrupt(operated, proxy):
    app, prune = operated, (*MANAGE, "--prune", "--app", "default")
    app.write(service(), service(name="stays"), cluster(suspend=True)).apply(*MANAGE)
    make_serving(app)
    app.write(service(name="stays"))
    assert "1 cluster and 1 workload would be deleted at once" in app.plan(*prune, "--max-prune", "1", expect=None).out
    assert "--interrupt" in app.apply(*prune, expect=1).err
    assert live_workload(app, "RayService", "shop")

    proxy.clear()
    app.apply(*prune, "--interrupt")
    assert writes(proxy)[-2:] == [("DELETE", "rayservices"), ("DELETE", "secrets")]
    assert not workload_record(app, "RayService", "shop")


def test_a_denied_list_blocks_its_kind_and_prunes_nothing(operated, proxy):
    app = operated
    app.write(service(), job()).apply(*MANAGE)
    denial = {"kind": "Status", "reason": "Forbidden", "message": 'User "ci" cannot list resource "rayservices"'}
    proxy.intercept = lambda request: Reply(403, denial) if request.resource == "rayservices" else None
    result = app.write(job()).apply(*MANAGE, "--prune", "--app", "default", "--interrupt", expect=1)
    assert "no permission to list RayServices" in result.err
    assert workload_record(app, "RayService", "shop")


def test_waiting_names_what_was_awaited_and_ends_at_a_failure(operated):
    app = operated.write(job(shutdownAfterJobFinishes=True))
    late = app.apply(*MANAGE, "--wait", "--timeout", "0s", expect=1)
    assert f"RayJob {app.namespace}/train: timed out: the operator has not started it yet" in late.err
    assert not live_workload(app, "RayJob", "train")["spec"]["suspend"]

    run = app.raysync.start(app.words("apply", "--yes", "--wait", *MANAGE))
    eventually(lambda: "has not started it yet" in run.err)
    set_status(app, "RayJob", "train", jobDeploymentStatus="Failed", jobStatus="FAILED", message="out of memory")
    assert "out of memory" in run.wait(expect=1, timeout=30).err


def test_sync_waits_for_the_crd_then_undoes_drift_and_backs_off(app, sync, proxy):
    def without_the_crd(request):
        return Reply(200, {"resources": []}) if request.path == "/apis/ray.io/v1" else None

    def import_path_is_gits():
        live = live_workload(app, "RayService", "shop")
        return live and "shop:app" in live["spec"]["serveConfigV2"]

    def edit_by_hand():
        config = service(applications=[application(import_path="by:hand")])["spec"]["serveConfigV2"]
        app.kube.patch("rayservices", "shop", app.namespace, {"spec": {"serveConfigV2": config}})

    proxy.intercept = without_the_crd
    sync.push(service())
    replica = sync.start(*MANAGE)
    logged(replica, "blocked: this Kubernetes has no RayService CRD. Install KubeRay")
    assert metric(replica, "blocked_workloads") == 1
    proxy.intercept = None
    logged(replica, "shop: in sync")

    edit_by_hand()
    logged(replica, "undid drift in the RayService shop: serveConfigV2")
    app.kube.delete("rayservices", "shop", app.namespace)
    logged(replica, "undid drift", times=2)
    assert import_path_is_gits()

    sync.push(service(), **{"broken.yaml": "{"})
    logged(replica, "until the source is valid")
    edit_by_hand()
    eventually(import_path_is_gits)
    sync.push(service(), **{"broken.yaml": "{}"})
    logged(replica, "read the source", times=3)
    for number in (4, 5, 6):
        edit_by_hand()
        logged(replica, "undid drift", times=number)
    logged(replica, "keeps changing the RayService shop")


def test_sync_heals_a_departed_service_until_an_approval_deletes_it(app, sync):
    sync.push(service(), service(name="stays"))
    replica = sync.start(*MANAGE)
    eventually(lambda: live_workload(app, "RayService", "shop"))
    sync.push(service(name="stays"))
    logged(replica, f"raysync approve rayservice/{app.namespace}/shop")
    app.kube.delete("rayservices", "shop", app.namespace)
    eventually(lambda: live_workload(app, "RayService", "shop"))

    app.raysync("approve", "rayservice/shop", "--yes")
    eventually(lambda: metric(replica, "workloads") == 1)
    assert not live_workload(app, "RayService", "shop")
    assert not workload_record(app, "RayService", "shop")


def test_with_git_unreachable_from_the_start_the_flagged_kinds_are_healed_and_not_pruned(operated, sync):
    app = operated
    app.write(service(), job()).apply(*MANAGE)
    set_status(app, "RayJob", "train", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    app.kube.delete("rayjobs", "train", app.namespace)
    app.kube.delete("rayservices", "shop", app.namespace)
    shutil.rmtree(sync.repo.path)
    replica = sync.start(*MANAGE, "--prune", "--allow-empty", "--app", "default")

    eventually(lambda: live_workload(app, "RayService", "shop"), 15)
    eventually(lambda: metric(replica, "workloads") == 2)
    assert workload_record(app, "RayJob", "train")
    assert not live_workload(app, "RayJob", "train")


def test_an_approval_stops_a_running_job_for_the_edit_that_was_shown(operated, sync):
    app = operated
    app.write(job()).apply(*MANAGE)
    set_status(app, "RayJob", "train", jobDeploymentStatus="Running", jobStatus="RUNNING")
    sync.push(job(entrypoint="python other.py"))
    logged(sync.start(*MANAGE), f"raysync approve rayjob/{app.namespace}/train")
    assert live_workload(app, "RayJob", "train")["spec"]["entrypoint"] == "python train.py"

    approved = app.raysync("approve", "rayjob/train", "--yes")
    assert "at stake: the job" in approved.out + approved.err
    eventually(lambda: (live := live_workload(app, "RayJob", "train")) and "other" in live["spec"]["entrypoint"])
    eventually(
        lambda: "raysync.dev/approved" not in workload_record(app, "RayJob", "train")["metadata"].get("annotations", {})
    )
