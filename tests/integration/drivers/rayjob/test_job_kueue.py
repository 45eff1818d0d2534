"""RayJobs under the real Kueue and the real operator."""

import pytest

from raysync.plan.workload.writing import with_start_params
from tests.support.kueue import Queues, running_kueue
from tests.support.kueue_edits import QUEUE, SELECTOR
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, live_workload


@pytest.fixture(scope="module")
def kueue(sandbox, kube, tmp_path_factory):
    with running_kueue(sandbox, kube, tmp_path_factory.mktemp("kueue"), kind="rayjob"):
        yield


@pytest.fixture
def queues(kueue, kube, namespace):
    return Queues(kube, namespace)


def queueable(**labels):
    return job(submissionMode="HTTPMode", shutdownAfterJobFinishes=True, labels=labels)


def live(app):
    return live_workload(app, "RayJob", "train")


def releases(proxy):
    patches = (each.body for each in proxy.writes() if each.method == "PATCH" and each.resource == "rayjobs")
    return [each for each in patches if "suspend" in each.get("spec", {})]


def test_only_kueue_releases_a_job_and_its_admission_outlasts_edits_in_place(app, proxy, queues, dashboard):
    queues.set_cpus(0)
    app.write(queueable(**{QUEUE: "team-queue"})).apply(*MANAGE)
    uid = live(app)["metadata"]["uid"]
    assert "waits in the Kueue queue team-queue" in app.apply(*MANAGE, "--wait", "--timeout", "1s", expect=1).err

    app.write(queueable(**{QUEUE: "other-queue"})).apply(*MANAGE)
    assert (live(app)["metadata"]["labels"][QUEUE], dashboard.submissions) == ("other-queue", [])
    queues.set_cpus(10)
    eventually(lambda: live(app)["spec"].get("suspend") is not True)
    assert not app.planned(*MANAGE)["changed"]

    moved = app.write(queueable(team="a", **{QUEUE: "team-queue"})).apply(*MANAGE)
    assert "applies from its next run" in moved.out
    metadata, spec = live(app)["metadata"], live(app)["spec"]
    assert (metadata["uid"], metadata["labels"]["team"], metadata["labels"][QUEUE]) == (uid, "a", "other-queue")
    assert spec["rayClusterSpec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"] == SELECTOR

    eventually(lambda: dashboard.submissions, 60)[0].status = "SUCCEEDED"
    app.apply(*MANAGE, "--wait")
    assert (len(dashboard.submissions), releases(proxy)) == (1, [])


def test_a_job_that_falls_into_the_default_queue_is_left_for_kueue_to_release(app, proxy, queues):
    queues.set_cpus(0)
    queues.add("default")
    path = f"/apis/ray.io/v1/namespaces/{app.namespace}/rayjobs?dryRun=All"
    eventually(lambda: app.kube.request("POST", path, with_start_params(queueable()))["spec"].get("suspend"))
    app.write(queueable()).apply(*MANAGE)
    assert (live(app)["spec"]["suspend"], releases(proxy)) == (True, [])
    assert "raysync.dev/held" not in live(app)["metadata"]["annotations"]
    assert not app.planned(*MANAGE)["changed"]
