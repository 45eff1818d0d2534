"""`raysync rollback` for RayServices and RayJobs. No operator runs: the tests write its part."""

import pytest

from tests.support.kuberay import create_by_hand
from tests.support.manifests import cluster
from tests.support.workloads import MANAGE, application, job, live_workload, make_serving, service, set_status


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture(autouse=True)
def signs_of_an_operator(app):
    """Or apply waits to see one."""
    create_by_hand(app.kube, cluster(name="neighbour"), app.namespace)
    app.kube.patch("rayclusters", "neighbour", app.namespace, {"status": {"state": "ready"}}, "status")


def test_a_service_stays_rolled_back_until_git_changes_that_part_of_serves_configuration(app, raysync):
    def deploy(**fields):
        app.write(service(applications=[application(**fields)])).apply(*MANAGE)

    def config():
        return live_workload(app, "RayService", "shop")["spec"]["serveConfigV2"]

    deploy()
    make_serving(app)
    deploy(import_path="shop:broken")
    raysync("rollback", "shop", "--yes")
    assert "shop:app" in config()
    deploy(import_path="shop:broken", route_prefix="/held")
    assert "shop:app" in config() and "/held" not in config()
    deploy(import_path="shop:fixed")
    assert "shop:fixed" in config()
    assert "ended: Git has changed" in str(app.kube.list("configmaps", app.namespace, "raysync.dev/history"))


def test_rolling_back_a_job_is_a_new_run_that_ends_the_present_one_only_with_consent(app, raysync):
    def entrypoint():
        return live_workload(app, "RayJob", "train")["spec"]["entrypoint"]

    app.write(job(entrypoint="good")).apply(*MANAGE)
    set_status(app, "RayJob", "train", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    app.write(job(entrypoint="bad")).apply(*MANAGE)
    set_status(app, "RayJob", "train", jobDeploymentStatus="Running", jobStatus="RUNNING")

    waiting = raysync("rollback", "train", "--yes", "--timeout", "0.1s", expect=1)
    assert "--interrupt" in waiting.out and entrypoint() == "bad"
    assert "a rollback of a job is a new run" in raysync("rollback", "train", "--yes", "--interrupt").out
    assert entrypoint() == "good"


def test_a_rerun_leaves_the_pin_standing_so_that_the_next_apply_starts_no_run(app, raysync):
    def finish():
        set_status(app, "RayJob", "train", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
        return live_workload(app, "RayJob", "train")["metadata"]["uid"]

    for entrypoint in ("good", "bad"):
        app.write(job(entrypoint=entrypoint)).apply(*MANAGE)
        finish()
    raysync("rollback", "train", "--yes")
    rolled_back = finish()
    raysync("rerun", "train")
    rerun = finish()
    app.apply(*MANAGE)
    live = live_workload(app, "RayJob", "train")
    assert (live["spec"]["entrypoint"], live["metadata"]["uid"]) == ("good", rerun)
    assert rerun != rolled_back
