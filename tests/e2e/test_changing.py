"""Changes to a cluster on which real Ray is working."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]

HEAD = "hello-head"

# The job works on one pod, in the way that its arguments name, until a file appears on the head.
JOB = """
import os, sys, time, ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
kind, address = sys.argv[1:]
ray.init()
node = next(each["NodeID"] for each in ray.nodes() if each["Alive"] and each["NodeManagerAddress"] == address)
there = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}

@ray.remote(num_cpus=1)
class Trainer:
    def ping(self):
        return True

@ray.remote(resources={"node:__internal_head__": 0.01}, num_cpus=0)
def until_told():
    while not os.path.exists("/tmp/stop"):
        time.sleep(0.2)

@ray.remote(max_retries=0)
def blocked_in_get():
    ray.get(until_told.remote())

if kind == "actor":
    trainer = Trainer.options(**there).remote()
    ray.get(trainer.ping.remote())
    ray.get(until_told.remote())
    ray.get(trainer.ping.remote())
else:
    ray.get(blocked_in_get.options(**there).remote())
"""

JOBS = "from ray.job_submission import JobSubmissionClient\njobs = JobSubmissionClient('http://127.0.0.1:8265')\n"


def start_job(real, kind, pod):
    address = real.kubectl("get", "pod", pod, "-o", "jsonpath={.status.podIP}")
    write = f"open('/tmp/job.py', 'w').write({JOB!r})\n"
    submit = f"print(jobs.submit_job(submission_id='train', entrypoint='python /tmp/job.py {kind} {address}'))"
    assert real.python(HEAD, JOBS + write + submit) == "train"


def job_status(real):
    return real.python(HEAD, JOBS + "print(jobs.get_job_status('train').value)")


def end_job(real):
    real.kubectl("exec", HEAD, "--", "touch", "/tmp/stop")


def uids(real):
    pods = (each["metadata"] for each in json.loads(real.kubectl("get", "pods", "-o", "json"))["items"])
    return {each["name"]: each["uid"] for each in pods if "deletionTimestamp" not in each}


def planned(real):
    return json.loads(real.raysync("plan", real.repository.as_uri(), "-o", "json"))["clusters"][0]


def held(real):
    return planned(real)["groups"][1]["held"]


def change_template(group):
    group["template"]["spec"]["containers"][0]["env"] = [{"name": "EDITED", "value": "yes"}]


def test_a_roll_holds_and_a_scale_down_spares_the_worker_with_an_actor(real, open_page):
    manifest = real.example("hello")
    (workers,) = manifest["spec"]["workerGroupSpecs"]
    real.commit(manifest)
    real.apply()
    before = uids(real)
    busy = max(before)  # The one that would go first.
    start_job(real, "actor", busy)
    page = open_page("raycluster", "hello")

    change_template(workers)
    real.commit(manifest)
    eventually(lambda: held(real) == {busy: ["actor Trainer"]}, 120)
    with pytest.raises(AssertionError, match="1 busy worker held"):
        real.apply("--timeout", "10s")
    assert before.items() & uids(real).items() == {(name, before[name]) for name in (HEAD, busy)}
    page.shows("Held", "actor Trainer", pod=busy)
    page.shows("until_told", pod=HEAD)
    (replaced,) = uids(real).keys() - {HEAD, busy}
    page.shows("No work listed", pod=replaced)
    page.shows(f"Waiting for actor Trainer on {busy} to end", f"What it would end 1 pod actor Trainer on {busy}")

    del workers["template"]["spec"]["containers"][0]["env"]
    real.commit(manifest)
    real.apply()
    workers["replicas"] = 1
    real.commit(manifest)
    real.apply()
    assert uids(real) == {name: before[name] for name in (HEAD, busy)}
    assert job_status(real) == "RUNNING"

    change_template(workers)
    real.commit(manifest)
    with ThreadPoolExecutor() as pool:
        applying = pool.submit(real.apply)
        end_job(real)
        applying.result()
    assert busy not in uids(real)
    assert job_status(real) == "SUCCEEDED"


def test_with_token_auth_a_blocked_task_is_seen_and_when_idle_waits_for_its_job(real):
    manifest = real.example("hello")
    manifest["metadata"]["annotations"] = {"raysync.dev/replace-head": "when-idle"}
    manifest["spec"]["authOptions"] = {"mode": "token"}
    (workers,) = manifest["spec"]["workerGroupSpecs"]
    workers["replicas"] = 1
    real.commit(manifest)
    real.apply()
    before = uids(real)
    start_job(real, "task", busy := max(before))

    workers["replicas"] = 0
    real.commit(manifest)
    list_tasks = "from ray.util.state import list_tasks\nprint([(t.name, t.state) for t in list_tasks()])"
    eventually(lambda: "('until_told', 'RUNNING')" in real.python(HEAD, list_tasks), 120)
    assert held(real) == {busy: ["task blocked_in_get"]}

    workers["replicas"] = 1
    change_template(manifest["spec"]["headGroupSpec"])
    real.commit(manifest)
    with pytest.raises(AssertionError, match=r"ends 1 running job \(train: python /tmp/job.py"):
        real.apply("--timeout", "5s")
    assert (uids(real), job_status(real)) == (before, "RUNNING")

    with ThreadPoolExecutor() as pool:
        applying = pool.submit(real.apply)
        end_job(real)
        applying.result()
    after = uids(real)
    assert len(after) == 2
    assert not set(after.values()) & set(before.values())
    assert planned(real)["action"] == "none"
