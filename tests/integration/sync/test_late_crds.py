"""A control plane of its own, since a CRD is installed while sync runs."""

from contextlib import closing

import pytest

from tests.support.kube import Kube
from tests.support.manifests import cluster, group
from tests.support.operator import definition, install, install_crds
from tests.support.sync import logged
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def sandbox():
    from raysync.sandbox import Sandbox

    with Sandbox() as running:
        yield running


@pytest.fixture(scope="module")
def kube(sandbox):
    with closing(Kube(sandbox.kubeconfig)) as admin:
        yield admin


def test_crds_that_are_installed_later_are_noticed_without_a_commit(app, sync, kube, namespace):
    app.driver = "kuberay"
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}}
    sync.push(cluster(group()), widget)
    replica = sync.start("--include-kind", "Widget")
    logged(replica, "no RayCluster CRD")
    logged(replica, "no namespaced kind Widget")

    install_crds(kube)
    install(kube, definition("Widget", "example.com"))
    eventually(lambda: kube.get("rayclusters", "ray", namespace), 45)
    eventually(lambda: kube.request("GET", f"/apis/example.com/v1/namespaces/{namespace}/widgets")["items"], 45)
