"""The test proxy, on which many other tests' evidence rests."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from tests.support.kube import Kube, KubeError
from tests.support.proxy import DropReply, Reply, Stall
from tests.support.waiting import eventually

MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}}


@pytest.fixture
def client(proxy):
    return Kube(proxy.kubeconfig)


def test_writes_leave_out_reads_leases_and_dry_runs(proxy, client, namespace):
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    client.request("POST", f"{path}?dryRun=All", MAP)
    client.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "one"}}, namespace)
    client.create(MAP, namespace)
    assert client.get("configmaps", "two", namespace) is None
    assert [tuple(request) for request in proxy.writes()] == [("POST", path, {}, MAP, 201)]
    assert [request.status for request in proxy.requests] == [201, 201, 201, 404]


def test_a_reply_never_reaches_the_server(proxy, client, kube, namespace):
    proxy.intercept = lambda request: Reply(429)
    with pytest.raises(KubeError, match="429"):
        client.create(MAP, namespace)
    assert kube.get("configmaps", "one", namespace) is None


def test_a_write_whose_reply_is_dropped_still_happens(proxy, client, kube, namespace):
    proxy.intercept = lambda request: DropReply()
    with pytest.raises(urllib3.exceptions.ProtocolError):
        client.create(MAP, namespace)
    assert kube.get("configmaps", "one", namespace)


def test_a_stalled_request_goes_on_when_released(proxy, client, kube, namespace):
    proxy.intercept = lambda request: Stall(30)
    with ThreadPoolExecutor() as pool:
        created = pool.submit(client.create, MAP, namespace)
        eventually(lambda: proxy.requests)
        assert kube.get("configmaps", "one", namespace) is None
        proxy.release()
        assert created.result(10)["metadata"]["name"] == "one"


def test_a_watch_streams_until_the_connection_is_cut(proxy, client, kube, namespace):
    path = f"/api/v1/namespaces/{namespace}/configmaps?fieldSelector=metadata.name%3Done"
    version = kube.request("GET", path)["metadata"]["resourceVersion"]
    url = f"{proxy.url}{path}&watch=1&resourceVersion={version}"
    lines = iter(urllib3.request("GET", url, headers={"Authorization": f"Bearer {proxy.token}"}, preload_content=False))
    kube.create(MAP, namespace)
    assert json.loads(next(lines))["type"] == "ADDED"
    proxy.cut()
    with pytest.raises(urllib3.exceptions.ProtocolError):
        next(lines)
    with pytest.raises(urllib3.exceptions.ProtocolError):
        client.list("pods", namespace)
    proxy.restore()
    assert client.list("pods", namespace) == []


def test_another_token_meets_rbac(proxy, kube, namespace):
    proxy.token = kube.token("default", namespace)
    with pytest.raises(KubeError, match="403"):
        Kube(proxy.kubeconfig).list("pods", namespace)
