"""RayJobs under the real operator, with a stand-in for Ray's job API."""

from tests.integration.drivers.rayjob.recorder import run_series
from tests.support.job_series import recorded
from tests.support.sync import logged
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, live_workload

SELF_DELETING = {"deletionRules": [{"policy": "DeleteSelf", "condition": {"jobStatus": "SUCCEEDED"}}]}


def test_each_edit_of_a_series_does_what_its_plan_said(app, dashboard):
    for (promises, observations), kept in zip(run_series(app, dashboard), recorded(), strict=True):
        assert promises == [each["observed"] for each in observations]
        assert observations == kept


def test_a_job_that_deletes_itself_as_it_ends_runs_once_for_its_spec_and_once_for_a_rerun(app, sync, dashboard):
    dashboard.ends_as = "SUCCEEDED"
    manifest = job(submissionMode="HTTPMode", deletionStrategy=SELF_DELETING)
    app.write(manifest).apply(*MANAGE, "--wait")
    eventually(lambda: not live_workload(app, "RayJob", "train"))
    assert not app.apply(*MANAGE, "--wait", "-o", "json").json["changed"]

    sync.push(manifest)
    replica = sync.start(*MANAGE)
    eventually(sync.holder)
    assert "ran again, and succeeded" in app.raysync("rerun", "train", "--wait").out
    logged(replica, "RayJob")
    assert len(dashboard.submissions) == 2


def test_wait_fails_with_the_cause_and_the_log_of_a_job_that_fails(app, dashboard):
    dashboard.ends_as = "FAILED"
    manifest = job(submissionMode="HTTPMode", shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=600)
    failed = app.write(manifest).apply(*MANAGE, "--wait", expect=1)
    assert "it failed (AppFailed): exit code 1" in failed.err
    assert "ran python train.py" in failed.out


def test_the_run_after_an_edit_gets_a_submitter_of_its_own(app, dashboard):
    def is_submitted():
        path = f"/apis/batch/v1/namespaces/{app.namespace}/jobs"
        owners = [each["metadata"]["ownerReferences"][0]["uid"] for each in app.kube.request("GET", path)["items"]]
        live = live_workload(app, "RayJob", "train")
        return owners == [live["metadata"]["uid"]] and live["status"]["jobDeploymentStatus"] == "Running"

    app.write(job()).apply(*MANAGE)
    eventually(is_submitted)
    app.write(job(entrypoint="python other.py")).apply(*MANAGE, "--interrupt")
    eventually(is_submitted)
    assert live_workload(app, "RayJob", "train")["spec"]["entrypoint"] == "python other.py"
