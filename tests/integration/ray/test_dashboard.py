"""How Ray's answers are read, and what becomes of those that cannot be trusted."""

import base64

import pytest

from raysync.kube.client import Client
from raysync.ray import dashboard
from raysync.ray.dashboard import ask_ray
from raysync.spec import HEAD, Key
from raysync.state.activity import Answer
from raysync.state.pod import Pod
from tests.support.proxy import Drop, Reply, Stall
from tests.unit.spec.helpers import cluster


def page(rows=(), **fields):
    return Reply(200, {"result": True, "data": {"result": {"result": list(rows), **fields}}})


@pytest.fixture
def ask(proxy, namespace, monkeypatch):
    monkeypatch.setattr(dashboard, "SECONDS", 2.0)
    client, head = Client.connect(str(proxy.kubeconfig)), Pod("ray-head", "uid", Key(namespace, "ray"), HEAD, "")
    return lambda **spec: ask_ray(
        client, head, cluster({"metadata.name": "ray", "metadata.namespace": namespace, **spec})
    )


def test_the_token_goes_in_rays_own_header_and_every_row_is_asked_for(ask, ray, proxy, kube, namespace):
    data = {"auth_token": base64.b64encode(b"sesame").decode()}
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "ray"}, "data": data}, namespace)

    assert ask(**{"spec.authOptions": {"mode": "token"}}).answer is Answer.KNOWN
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
