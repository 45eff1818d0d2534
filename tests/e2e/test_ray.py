"""Real Ray, on clusters that `raysync apply` made from a Git URL."""

import json
import os

import pytest

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

REDIS = os.environ.get("RAYSYNC_E2E_REDIS")

RUN_A_TASK = """
import json, os, ray
ray.init(log_to_driver=False)
pod = ray.get(ray.remote(lambda: os.environ["RAY_CLOUD_INSTANCE_ID"]).remote(), timeout=120)
nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
head = [each.get("CPU", 0) for each in nodes if "node:__internal_head__" in each]
print(json.dumps({"pod": pod, "head_cpus": head, "cpus": ray.cluster_resources()["CPU"]}))
"""

ASK_THE_DASHBOARD = """
import http.client, os
def status(headers):
    connection = http.client.HTTPConnection("localhost", 8265)
    connection.request("GET", "/api/jobs/", headers=headers)
    return connection.getresponse().status
print(status({}), status({"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]}))
"""

ASK_A_DETACHED_ACTOR = """
import ray, uuid
ray.init(namespace="test", log_to_driver=False)
@ray.remote(num_cpus=1)
class Keeper:
    def __init__(self):
        self.value = uuid.uuid4().hex
    def get(self):
        return self.value
keeper = Keeper.options(name="keeper", lifetime="detached", get_if_exists=True).remote()
print(ray.get(keeper.get.remote(), timeout=120))
"""


def assert_a_task_runs_on_a_worker(real):
    result = json.loads(real.python("hello-head", RUN_A_TASK))
    assert f"pod/{result['pod']}" in real.kubectl("get", "pods", "-l", "ray.io/node-type=worker", "-o", "name").split()
    assert (result["head_cpus"], result["cpus"]) == ([0], 2)


def test_a_task_runs_on_a_worker_while_the_head_offers_no_cpus(real):
    real.commit(real.example("hello"))
    real.apply()
    assert_a_task_runs_on_a_worker(real)


def test_with_token_auth_tasks_run_and_the_dashboard_wants_the_token(real):
    manifest = real.example("hello")
    manifest["spec"]["authOptions"] = {"mode": "token"}
    real.commit(manifest)
    real.apply()
    assert_a_task_runs_on_a_worker(real)
    assert real.python("hello-head", ASK_THE_DASHBOARD) == "401 200"


@pytest.mark.skipif(not REDIS, reason="RAYSYNC_E2E_REDIS (host:port, as pods reach it) is not set")
def test_a_new_head_finds_its_state_in_redis_and_workers_carry_on(real):
    manifest = real.example("hello")
    manifest["spec"]["gcsFaultToleranceOptions"] = {"redisAddress": REDIS}
    real.commit(manifest)
    real.apply()
    actor = real.python("hello-head", ASK_A_DETACHED_ACTOR)

    real.kubectl("delete", "pod", "hello-head")
    real.apply()
    assert real.python("hello-head", ASK_A_DETACHED_ACTOR) == actor
