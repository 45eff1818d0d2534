"""What a look at the dashboard shows of real Ray, by each way of reaching it and each source of usage."""

import json

import pytest

from raysync.kube.client import Client
from raysync.ray.dashboard import DashboardNotes, ask_ray
from raysync.spec import canonical, cluster_from
from raysync.state.pod import pod_from
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

HEAD = "hello-head"
JOB = """
import time, ray
ray.init()

@ray.remote(num_cpus=0)
class Trainer:
    pass

trainer = Trainer.remote()
group = ray.util.placement_group([{"CPU": 1}], name="gang")
stored = ray.put(bytes(5_000_000))
ray.get(ray.remote(lambda: time.sleep(600)).options(enable_task_events=False).remote())
"""
SUBMIT = f"""
from ray.job_submission import JobSubmissionClient
open("/tmp/job.py", "w").write({JOB!r})
print(JobSubmissionClient("http://127.0.0.1:8265").submit_job(submission_id="train", entrypoint="python /tmp/job.py"))
"""
TOKEN_AND_V2 = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "sesame", "RAY_enable_autoscaler_v2": "1"}


@pytest.mark.parametrize("env", [{}, TOKEN_AND_V2], ids=["proxy-monitor", "exec-v2"])
def test_a_look_shows_all_that_a_job_holds(real, env):
    manifest = real.example("hello")
    manifest["spec"]["workerGroupSpecs"] = []
    group = manifest["spec"]["headGroupSpec"]
    group["rayStartParams"]["num-cpus"] = "2"
    container = group["template"]["spec"]["containers"][0]
    container["resources"]["requests"] = {"cpu": "50m", "memory": "256Mi"}
    container["env"] = [{"name": name, "value": value} for name, value in env.items()]
    real.commit(manifest)
    real.apply()
    head = pod_from(json.loads(real.kubectl("get", "pod", HEAD, "-o", "json")))
    client, cluster = Client.connect(real.kubeconfig), cluster_from(canonical(manifest, real.namespace))
    notes = DashboardNotes()

    def look():
        return ask_ray(client, head, cluster, notes)

    eventually(lambda: [node.is_quiet for node in look().nodes] == [True], timeout=60)
    assert real.python(HEAD, SUBMIT) == "train"
    eventually(lambda: any(node.is_full and node.object_bytes >= 4_900_000 for node in look().nodes), timeout=120)

    residents = ("actor Trainer", "the driver of job train", "a bundle of placement group gang")
    activity = look()
    [node] = activity.nodes
    assert (node.residents, node.tasks, node.uses_resources) == (residents, (), True)
    assert activity.jobs == {"train": "train: python /tmp/job.py"}

    # As after thousands of jobs.
    notes.jobs_slow_until = float("inf")
    activity = look()
    assert (activity.nodes[0].residents, list(activity.jobs)) == (residents, ["train"])
    driver = "python -c 'import ray, time; ray.init(); time.sleep(600)' >/dev/null 2>&1 &"
    real.kubectl("exec", HEAD, "--", "sh", "-c", driver)
    eventually(lambda: "1 driver started without the Jobs API" in look().jobs.values(), timeout=60)
