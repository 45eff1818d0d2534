"""End-to-end tests use only the cluster that RAYSYNC_E2E_KUBECONFIG names, and need kubectl on the PATH."""

import os
from contextlib import ExitStack, closing

import pytest

from tests.support.cli import Raysync
from tests.support.kube import Kube
from tests.support.operator import RealOperator, install_crds, real_binary
from tests.support.real_cluster import fresh_namespace
from tests.support.web import OpenPage, view_url


@pytest.fixture
def real(tmp_path):
    kubeconfig, image = os.environ.get("RAYSYNC_E2E_KUBECONFIG"), os.environ.get("RAYSYNC_E2E_IMAGE")
    if not (kubeconfig and image):
        pytest.skip("RAYSYNC_E2E_KUBECONFIG and RAYSYNC_E2E_IMAGE are not both set")
    with fresh_namespace(kubeconfig, image, tmp_path) as cluster:
        yield cluster


@pytest.fixture
def open_page(real, tmp_path_factory):
    """Opens a workload's page in the web view, and keeps it open until the test ends."""
    with ExitStack() as stack:
        program = stack.enter_context(closing(Raysync(real.kubeconfig, tmp_path_factory.mktemp("ui"))))
        view = program.start("ui", "-n", real.namespace, "--listen=127.0.0.1:0")
        yield lambda kind, name: stack.enter_context(
            closing(OpenPage(view_url(view), f"/{kind}/{real.namespace}/{name}"))
        )


@pytest.fixture
def admin(real):
    kube = Kube(real.kubeconfig)
    yield kube
    kube.close()


@pytest.fixture
def operator(real, admin, tmp_path_factory, request, monkeypatch):
    """The cluster's own if it has one, since two would fight. An indirect parameter gives it variables."""
    variables = getattr(request, "param", {})
    images = [each["spec"]["template"]["spec"]["containers"][0]["image"] for each in admin.list("deployments")]
    if any("kuberay/operator" in image for image in images):
        if variables:
            pytest.skip("it needs an operator with settings of its own")
        yield
        return
    real_binary()
    if not admin.get("customresourcedefinitions", "rayclusters.ray.io"):
        install_crds(admin)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # Outside the cluster it reaches Ray's dashboards only through the API server.
    log = tmp_path_factory.mktemp("operator") / "log"
    running = RealOperator(real.kubeconfig, real.namespace, log, "-use-kubernetes-proxy")
    yield
    running.stop()
