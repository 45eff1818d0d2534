"""`rerun`, takeovers and selected clusters through the command line. The tests write the operator's status."""

from tests.support.manifests import cluster, group
from tests.support.sync import logged
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, live_workload, set_status, workload_record

SELECTING = {"clusterSelector": {"ray.io/cluster": "ray"}}


def uid(app):
    live = live_workload(app, "RayJob", "train")
    return live and live["metadata"]["uid"]


def started(app, deployment="Running", ray_status="RUNNING"):
    app.write(job()).apply(*MANAGE)
    set_status(app, "RayJob", "train", jobDeploymentStatus=deployment, jobStatus=ray_status)
    return uid(app)


def test_rerun_starts_one_run_by_itself_and_follows_it_to_its_failure(app):
    old = started(app, "Complete", "SUCCEEDED")
    command = app.raysync.start("rerun", "train", "--wait")
    new = eventually(lambda: uid(app) != old and uid(app))
    set_status(app, "RayJob", "train", jobDeploymentStatus="Failed", jobStatus="FAILED", message="out of memory")
    assert "it failed: out of memory" in command.wait(expect=1).err
    assert not app.apply(*MANAGE, "-o", "json").json["changed"]
    assert uid(app) == new


def test_sync_stops_a_running_job_for_a_rerun_only_with_interrupt(app, sync):
    old = started(app)
    sync.push(job())
    sync.start(*MANAGE)
    eventually(sync.holder)
    assert "--interrupt" in app.raysync("rerun", "train", expect=1).err
    assert uid(app) == old
    assert "runs again" in app.raysync("rerun", "rayjob/train", "--interrupt").out
    assert uid(app) not in (old, None)


def test_repeating_a_rerun_that_has_not_started_asks_for_no_second_run(app):
    started(app, "Complete", "SUCCEEDED")
    spec = {
        "holderIdentity": "apply@elsewhere",
        "leaseDurationSeconds": 600,
        "renewTime": "2100-01-01T00:00:00.000000Z",
    }
    app.kube.patch("leases", "raysync-default", app.namespace, {"spec": spec})
    requests = []
    for _ in range(2):
        assert "The request stands" in app.raysync("rerun", "train", "--lock-timeout", "0s", expect=1).err
        requests.append(workload_record(app, "RayJob", "train")["metadata"]["annotations"]["raysync.dev/rerun"])
    assert requests[0] == requests[1]


def test_a_finished_job_of_include_kind_is_taken_over_and_stays_gone_once_deleted(app):
    app.write(job()).apply("--include-kind", "RayJob")
    set_status(app, "RayJob", "train", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    old = uid(app)
    app.apply(*MANAGE)
    assert uid(app) == old
    app.kube.delete("rayjobs", "train", app.namespace)
    app.apply(*MANAGE, "--wait")
    assert not uid(app)


def test_a_job_is_created_only_once_the_cluster_that_it_selects_exists(app):
    command = app.raysync.start(app.write(job(**SELECTING)).words("apply", "--yes", *MANAGE))
    logged(command, "it waits for the RayCluster ray")
    assert not uid(app)
    app.kube.create(cluster(group()), app.namespace)
    command.wait()
    assert uid(app)


def test_someone_elses_job_holds_the_pruning_of_the_cluster_that_it_selects(app):
    app.write(cluster(group())).apply("--app", "a")
    app.kube.create(job(**SELECTING), app.namespace)
    held = app.write().plan("--app", "a", "--prune", "--allow-empty", expect=None)
    assert "deleting it ends 1 running job (RayJob train). It waits" in held.out
