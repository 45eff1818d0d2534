"""How Ray's answers are read, and what becomes of those that cannot be trusted."""

import base64

import pytest

from raysync.kube.client import Client
from raysync.ray import dashboard
from raysync.ray.dashboard import activity_from, ask_ray
from raysync.spec import HEAD, Key
from raysync.state.activity import Answer
from raysync.state.pod import Pod
from tests.support.proxy import Drop, Reply, Stall

NODES = [{"node_id": "n1", "node_ip": "10.0.0.1"}, {"node_id": "n2", "node_ip": "10.0.0.2"}]


def work(actors=(), tasks=(), jobs=()):
    return [node.work for node in activity_from(NODES, actors, tasks, jobs).nodes]


def actor(name, namespace="", node="n1"):
    return {"node_id": node, "class_name": name, "ray_namespace": namespace}


def page(rows=(), **fields):
    return Reply(200, {"result": True, "data": {"result": {"result": list(rows), **fields}}})


@pytest.fixture
def ask(proxy, namespace, monkeypatch):
    monkeypatch.setattr(dashboard, "SECONDS", 2.0)
    client, head = Client.connect(str(proxy.kubeconfig)), Pod("ray-head", "uid", Key(namespace, "ray"), HEAD, "")
    return lambda token_secret="": ask_ray(client, head, 8265, token_secret)


def test_actors_and_tasks_are_named_on_their_nodes():
    task = {"node_id": "n2", "type": "NORMAL_TASK", "name": "fit", "func_or_class_name": "train.fit"}
    actors = [actor("Trainer"), actor("Trainer"), actor("Unplaced", node=None)]
    assert work(actors, [task, task | {"type": "ACTOR_TASK"}]) == [("2 actors Trainer",), ("task train.fit",)]


def test_rays_own_actors_are_not_work_but_a_users_namesake_is():
    own = [actor("JobSupervisor", "_ray_internal_job_supervisor"), actor("_StatsActor"), actor("ProxyActor", "serve")]
    assert work([*own, actor("ProxyActor", "mine", "n2")]) == [(), ("actor ProxyActor",)]


def test_a_running_jobs_driver_holds_its_node_and_its_command_is_masked():
    job = {"job_id": "01", "status": "RUNNING", "driver_info": {"node_ip_address": "10.0.0.2"}}
    jobs = [job | {"entrypoint": "train --token hunter2"}, job | {"job_id": "02", "status": "SUCCEEDED"}]
    assert work(jobs=jobs) == [(), ("the driver of job 01",)]
    assert activity_from(NODES, [], [], jobs).jobs == {"01": "01: train --token ***"}


def test_the_token_goes_in_rays_own_header_and_every_row_is_asked_for(ask, ray, proxy, kube, namespace):
    data = {"auth_token": base64.b64encode(b"sesame").decode()}
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "ray"}, "data": data}, namespace)

    assert ask("ray").answer is Answer.KNOWN
    asked = [each for each in proxy.requests if "/proxy/" in each.path]
    assert {each.headers["X-Ray-Authorization"] for each in asked} == {"Bearer sesame"}
    assert {each.query["limit"] for each in asked if "/v0/" in each.path} == {"10000"}


@pytest.mark.parametrize(
    "failure",
    [
        Reply(401, "no token"),
        Reply(403, "wrong token"),
        Reply(503),
        Reply(200, "<html>"),
        Reply(200, {"result": False, "msg": "the GCS is down"}),
        page(partial_failure_warning="a node did not answer"),
        page([{}] * 10_000),
        Drop(),
        Stall(),
    ],
    ids=["401", "403", "503", "html", "refused", "partial", "truncated", "cut", "silent"],
)
def test_anything_but_a_whole_answer_is_a_failure(ask, ray, failure):
    ray.failure = failure
    activity = ask()
    assert activity.answer is Answer.FAILED
    assert activity.reason
