"""RayServices and RayJobs under the real operator, with real Ray Serve and real jobs."""

from collections import Counter

import pytest
import yaml

from tests.support.cli import Raysync
from tests.support.sync import logged
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]

GREETER = """
import os
from ray import serve

@serve.deployment
class Greeter:
    def reconfigure(self, config):
        self.word = config["word"]

    def __call__(self, request):
        return f"{self.word} from {os.environ['EDITION']}"

app = Greeter.bind()
"""
CALLER = """
import time, urllib.request
while True:
    try:
        print(urllib.request.urlopen("http://greeter-serve-svc:8000/", timeout=20).read().decode(), flush=True)
    except Exception as error:
        print("failed:", error, flush=True)
    time.sleep(0.1)
"""
# Each run leaves a line in the log of a pod that outlives the job.
REPORT = "import urllib.request; urllib.request.urlopen('http://tally:8000/?ran'); print('the answer is 42')"
CODE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": {"greeter.py": GREETER}}


def head_only(image, edition="one"):
    container = {
        "name": "ray-head",
        "image": image,
        "env": [{"name": "PYTHONPATH", "value": "/code"}, {"name": "EDITION", "value": edition}],
        "resources": {"requests": {"cpu": "250m", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "3Gi"}},
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "code", "configMap": {"name": "code"}}]}
    return {"rayVersion": "2.52.0", "headGroupSpec": {"template": {"spec": pod}}}


def service(image, word="hello", edition="one", import_path="greeter:app"):
    deployment = {"name": "Greeter", "user_config": {"word": word}, "ray_actor_options": {"num_cpus": 0.1}}
    application = {"name": "greeter", "import_path": import_path, "route_prefix": "/", "deployments": [deployment]}
    spec = {
        "serveConfigV2": yaml.safe_dump({"applications": [application]}),
        "rayClusterDeletionDelaySeconds": 10,
        "rayClusterConfig": head_only(image, edition),
    }
    return {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": {"name": "greeter"}, "spec": spec}


def job(image, code=REPORT, **fields):
    spec = {"entrypoint": f'python -c "{code}"', "rayClusterSpec": head_only(image), **fields}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "train"}, "spec": spec}


@pytest.fixture
def raysync(real, tmp_path_factory):
    real.driver = "auto"
    (real.repository / "raysync.yaml").write_text("kinds: [RayService, RayJob]\n")
    program = Raysync(real.kubeconfig, tmp_path_factory.mktemp("raysync"))
    yield program
    program.close()


def planned(real, raysync):
    (workload,) = raysync("plan", real.repository.as_uri(), "-n", real.namespace, "-o", "json").json["workloads"]
    return workload


def failed_apply(real, raysync):
    flags = ["-n", real.namespace, "--yes", "--wait", "--timeout", "4m"]
    result = raysync("apply", real.repository.as_uri(), flags, expect=1, timeout=300)
    assert "timed out" not in result.err
    return result.out + result.err


def start_python(real, name, *arguments):
    real.kubectl("run", name, f"--image={real.image}", "--command", "--", "python", "-u", *arguments)
    real.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=60s")


def test_a_service_answers_throughout_an_edit_an_upgrade_and_a_broken_upgrade(
    real, admin, operator, raysync, open_page
):
    def answers():
        return real.kubectl("logs", "caller").splitlines()

    def now_answers(text):
        seen = len(answers())
        eventually(lambda: answers()[seen:][-10:] == [text] * 10)

    def clusters():
        return {each["metadata"]["name"] for each in admin.list("rayclusters", real.namespace)}

    def serving():
        return admin.get("rayservices", "greeter", real.namespace)["status"]["activeServiceStatus"]["rayClusterName"]

    real.commit(CODE, service(real.image))
    real.apply()
    start_python(real, "caller", "-c", CALLER)
    eventually(lambda: "hello from one" in answers())
    began, first = answers().index("hello from one"), serving()
    page = open_page("rayservice", "greeter")
    page.shows(f"Cluster {first}", "Application greeter Running", "Greeter Healthy", "1 of 1 pods ready", "actor Serve")
    page.shows("100% of the traffic")

    real.commit(CODE, service(real.image, word="welcome"))
    assert planned(real, raysync)["effect"]["consequence"] == "in-place"
    real.apply()
    assert clusters() == {first}
    now_answers("welcome from one")

    real.commit(CODE, service(real.image, word="welcome", edition="two"))
    assert planned(real, raysync)["effect"]["consequence"] == "second-cluster"
    real.apply()
    second = serving()
    assert second != first
    eventually(lambda: clusters() == {second}, timeout=120)
    now_answers("welcome from two")
    assert "No changes" in real.raysync("plan", real.repository.as_uri())

    real.commit(CODE, service(real.image, word="welcome", edition="three", import_path="gretter:app"))
    assert "No module named 'gretter'" in failed_apply(real, raysync)
    assert serving() == second
    now_answers("welcome from two")
    status = real.raysync("status")
    assert second in status and "gretter" in status

    counts = Counter(answers()[began:])
    print(counts, status, sep="\n")
    assert counts.keys() == {"hello from one", "welcome from one", "welcome from two"}


@pytest.mark.parametrize("operator", [{"DELETE_RAYJOB_CR_AFTER_JOB_FINISHES": "true"}], indirect=True)
def test_a_job_runs_once_across_its_deletion_by_a_ttl_and_a_restart_of_sync(real, admin, operator, raysync):
    def runs():
        return real.kubectl("logs", "tally").count("?ran")

    def start_sync():
        flags = ["-n", real.namespace, "--interval=1s", "--listen=127.0.0.1:0"]
        logged(replica := raysync.start("sync", real.repository.as_uri(), flags), "holding the Lease")
        return replica

    start_python(real, "tally", "-m", "http.server", "8000")
    real.kubectl("expose", "pod", "tally", "--port=8000")
    real.commit(CODE, job(real.image, shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=5))
    first = start_sync()
    eventually(runs, timeout=240)
    eventually(lambda: not admin.list("rayjobs", real.namespace), timeout=120)
    first.kill()

    second = start_sync()
    # Once it has applied a later commit, it has had its round for the job too.
    real.commit(
        CODE | {"data": {"later": "yes"}}, job(real.image, shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=5)
    )
    eventually(lambda: "later" in admin.get("configmaps", "code", real.namespace)["data"])
    second.process.terminate()
    second.wait()
    assert "No changes" in real.raysync("plan", real.repository.as_uri())
    assert "succeeded" in real.raysync("status")
    assert (admin.list("rayjobs", real.namespace), runs()) == ([], 1)

    assert "the answer is 42" in real.raysync("rerun", "train", "--wait", "--timeout", "4m")
    assert runs() == 2


def test_wait_fails_with_a_job_and_shows_the_end_of_its_log(real, operator, raysync, open_page):
    real.commit(CODE, job(real.image, "raise SystemExit('the loss is ' + 'not a number')"))
    page = open_page("rayjob", "train")
    assert "the loss is not a number" in failed_apply(real, raysync)
    page.shows("train Failed", "the loss is not a number", "raysync rerun")
