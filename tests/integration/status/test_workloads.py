"""`raysync status` and `apply --wait` on RayServices and RayJobs. The tests write what the operator would."""

import json

import pytest

from tests.support.health import HOSTILE, say_in_logs
from tests.support.manifests import cluster, group, head
from tests.support.operator import RealOperator, StandInOperator, skip_before
from tests.support.proxy import Reply
from tests.support.sync import logged
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, live_workload, make_child, make_serving, service, set_status

RBAC = "rbac.authorization.k8s.io"
LONG_ERROR = "Deploying failed:\n" + "  File x\n" * 300 + "ModuleNotFoundError: No module named 'shoq'"
ENDED = {"startTime": "2026-01-01T10:00:00Z", "endTime": "2026-01-01T10:05:00Z"}


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture
def clusters_run(kube, namespace):
    """An operator for RayClusters alone."""
    running = StandInOperator(kube, namespace)
    yield
    running.stop()


def only_workload(raysync, *words):
    (found,) = raysync("status", "-o", "json", *words).json["workloads"]
    return found


def codes(health):
    return [each["code"] for each in health["causes"]]


def released(app):
    eventually(lambda: (live := live_workload(app, "RayJob", "train")) and not live["spec"].get("suspend"))


def run_job(app, **status):
    names = {"jobId": "train-1", "rayClusterName": "train-abcde"}
    set_status(app, "RayJob", "train", **{"jobDeploymentStatus": "Running", **names, **status})


def add_submitter(app, name="train-submitter", job_id="train-1", **annotations):
    container = {"name": "submit", "image": "ray:1", "env": [{"name": "RAY_JOB_SUBMISSION_ID", "value": job_id}]}
    metadata = {"name": name, "labels": {"job-name": "train"}, "annotations": annotations}
    app.kube.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}, app.namespace
    )


def start_waiting(app):
    return app.raysync.start(app.words("apply", "--yes", "--wait", "--timeout", "60s", *MANAGE))


def test_a_service_is_followed_from_serving_to_an_upgrade_that_cannot_deploy(app, raysync, clusters_run, ray):
    app.write(service()).apply(*MANAGE)
    raysync("status", "--check", expect=1)
    make_serving(app)
    app.wait_ready(2)
    status = raysync("status", "--check", "--timeline", "-o", "json").json
    (found,) = status["workloads"]
    (active,) = found["clusters"]
    assert (status["clusters"], found["state"], active["trafficPercent"]) == ([], "serving", 100)
    assert active["applications"][0]["status"] == "RUNNING"
    assert active["health"]["timeline"]["rows"]

    make_child(app, "RayService", "shop", "fghij")
    broken = {"shop": {"status": "DEPLOY_FAILED", "message": f"{HOSTILE}\n{LONG_ERROR}"}}
    pending = {"rayClusterName": "shop-fghij", "applicationStatuses": broken}
    set_status(app, "RayService", "shop", pendingServiceStatus=pending)
    app.wait_ready(4)
    text = raysync("status", "--check", expect=1).out
    assert "it still serves requests" in text
    assert "cause: application shop cannot deploy on cluster shop-fghij" in text
    assert "No module named 'shoq'" in text
    assert "cluster shop-fghij  ready  (pending, no traffic)" in text
    assert "1 RayService: 1 degraded." in text
    page = raysync("status", "-o", "html").out
    assert "No module named" in page
    for output in (text, page, raysync("status", "-o", "json").out):
        assert "hunter2" not in output
        assert "\x1b" not in output


def test_an_edit_that_the_operator_ignores_is_shown_as_not_live(app, raysync, clusters_run):
    app.write(service()).apply(*MANAGE)
    make_serving(app)
    app.write(service(group(replicas=3))).apply(*MANAGE)
    text = raysync("status").out
    assert "not live: the operator ignores an edit to replicas of group workers: Git has 3" in text


def test_a_jobs_outcome_outlives_its_rayjob(app, raysync, kube, namespace):
    app.write(job()).apply(*MANAGE)
    run_job(app, jobStatus="RUNNING")
    watching = raysync.start("status", "--watch", "-o", "json")
    eventually(lambda: watching.out)
    run_job(app, jobDeploymentStatus="Complete", jobStatus="SUCCEEDED", **ENDED)
    eventually(lambda: "succeeded" in watching.out)
    assert json.loads(watching.out.splitlines()[0])["workloads"][0]["state"] == "running"
    app.apply(*MANAGE)
    kube.delete("rayjobs", "train", namespace)
    text = raysync("status", "--check").out
    assert f"RayJob {namespace}/train  succeeded" in text
    assert "took 5 min" in text
    assert "the RayJob is gone" in text


def test_a_submitter_that_cannot_start_is_the_cause_and_an_earlier_runs_is_not(app, raysync):
    app.write(job()).apply(*MANAGE)
    run_job(app)
    add_submitter(app, **{"sandbox.raysync.dev/fault": "image-pull"})
    add_submitter(app, "earlier", "train-0", **{"sandbox.raysync.dev/fault": "crash"})
    eventually(lambda: codes(only_workload(raysync)) == ["image-pull"])
    assert "cause: the submitter: the image ray:1 cannot be pulled" in raysync("status").out


def test_what_is_only_included_is_not_counted_and_is_shown_by_name(app, raysync, clusters_run, proxy):
    app.driver = "kuberay"
    app.up(
        cluster(group(replicas=1)),
        job(name="ray", clusterSelector={"ray.io/cluster": "typo"}),
        flags=("--include-kind", "RayJob"),
    )
    set_status(app, "RayJob", "ray", jobDeploymentStatus="Initializing")
    proxy.clear()
    assert raysync("status", "--check", "-o", "json").json["workloads"] == []
    paths = [request.path.rpartition("/")[2] for request in proxy.requests]
    # The Secrets are listed for clusters' records, workloads' records and requests.
    assert (paths.count("secrets"), paths.count("rayjobs"), paths.count("rayservices")) == (3, 0, 0)

    assert raysync("status", "ray", "--check", "-o", "json").json["workloads"] == []
    found = only_workload(raysync, "rayjob/ray")
    assert (found["app"], found["state"], codes(found)) == (None, "degraded", ["no-cluster"])
    assert "there is no RayService named ray" in raysync("status", "rayservice/ray", expect=1).err


@pytest.mark.parametrize(
    ("readable", "state", "note"),
    [
        (["rayservices", "rayclusters"], "serving", "no permission to read Records"),
        (["rayclusters"], "unknown", "no permission to read RayServices"),
    ],
)
def test_someone_with_few_permissions_gets_what_can_be_seen(
    app, raysync, kube, namespace, proxy, clusters_run, readable, state, note
):
    app.write(service()).apply(*MANAGE)
    make_serving(app)
    named = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "few"}}
    rules = [{"apiGroups": ["", "ray.io"], "resources": ["pods", *readable], "verbs": ["list"]}]
    kube.create(named | {"kind": "Role", "rules": rules}, namespace)
    role, account = {"apiGroup": RBAC, "kind": "Role", "name": "few"}, {"kind": "ServiceAccount", "name": "default"}
    kube.create(named | {"kind": "RoleBinding", "roleRef": role, "subjects": [account]}, namespace)
    app.wait_ready(2)
    proxy.token = kube.token("default", namespace)

    status = raysync("status", "rayservice/shop", "-o", "json").json
    (found,) = status["workloads"]
    assert (found["state"], found["clusters"][0]["health"]["state"]) == (state, "ready")
    assert note in " ".join(status["notes"])


def test_what_the_real_operator_rejects_is_the_cause(raysync, sandbox, kube, namespace, tmp_path):
    skip_before((1, 5))
    operator = RealOperator(sandbox.kubeconfig, namespace, tmp_path / "operator.log", "-use-kubernetes-proxy")
    try:
        kube.create(job(ttlSecondsAfterFinished=5), namespace)
        kube.create(service(head=head() | {"headService": {"metadata": {"name": "mine"}}}), namespace)
        for name, words in (("train", "TTLSecondsAfterFinished"), ("shop", "headService.metadata.name")):
            eventually(lambda name=name: codes(only_workload(raysync, name)) == ["invalid-spec"])
            assert words in only_workload(raysync, name)["causes"][0]["evidence"][0]
    finally:
        operator.stop()


def test_wait_stops_when_the_pending_clusters_head_keeps_crashing(app, clusters_run):
    waiting = start_waiting(app.write(service(head=head(fault="crash"))))
    eventually(lambda: live_workload(app, "RayService", "shop"))
    make_child(app, "RayService", "shop")
    set_status(app, "RayService", "shop", observedGeneration=1, pendingServiceStatus={"rayClusterName": "shop-abcde"})
    errors = waiting.wait(expect=1).err
    assert "cluster shop-abcde: the head: ray-head keeps crashing" in errors
    assert "timed out" not in errors


def test_syncs_log_names_the_cause_in_a_jobs_cluster(sync, app, clusters_run):
    sync.push(job(head=head(fault="image-pull")))
    replica = sync.start(*MANAGE)
    released(app)
    make_child(app, "RayJob", "train")
    run_job(app, jobDeploymentStatus="Initializing")
    logged(replica, f"RayJob {app.namespace}/train: cluster train-abcde: the head: the image")


@pytest.mark.parametrize("mode", ["K8sJobMode", "SidecarMode", "HTTPMode"])
def test_wait_shows_the_end_of_a_jobs_log(app, proxy, clusters_run, mode):
    log = "".join(f"step {number}\n" for number in range(50)) + HOSTILE
    if mode == "HTTPMode":
        proxy.intercept = lambda request: Reply(200, {"logs": log}) if request.path.endswith("/train-1/logs") else None
    else:
        say_in_logs(proxy, log)
    waiting = start_waiting(app.write(job(submissionMode=mode)))
    released(app)
    make_child(app, "RayJob", "train")
    add_submitter(app)
    app.wait_ready(2)
    run_job(app, jobDeploymentStatus="Complete", jobStatus="SUCCEEDED", **ENDED)
    result = waiting.wait()
    output = result.out + result.err
    assert "step 49" in output
    assert "step 9\n" not in output
    assert "hunter2" not in output
    if mode != "HTTPMode":
        (asked,) = [
            request
            for request in proxy.requests
            if request.path.endswith("/log") and "submit" in request.query["container"]
        ]
        assert ("train-submitter" in asked.path) == (mode == "K8sJobMode")


def test_without_a_log_wait_says_why_and_shows_the_status_message(app):
    waiting = start_waiting(app.write(job(submissionMode="HTTPMode")))
    released(app)
    run_job(app, jobDeploymentStatus="Failed", jobStatus="FAILED", reason="AppFailed", message="exit code 3", **ENDED)
    result = waiting.wait(expect=1)
    assert "(no log: its cluster is gone)" in result.out + result.err
    assert "Its status says: exit code 3" in result.out + result.err
