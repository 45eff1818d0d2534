"""A control plane of its own, since the CRD changes what `--driver auto` means. Tests run with both operators."""

import pytest

from tests.support.app import App
from tests.support.kube import Kube
from tests.support.operator import definition, install, install_crds


@pytest.fixture(scope="session")
def sandbox_with_crds():
    from raysync.sandbox import Sandbox

    with Sandbox() as running:
        admin = Kube(running.kubeconfig)
        install_crds(admin)
        install(admin, definition("PodGroup", "scheduling.volcano.sh", "v1beta1"))
        yield running, admin
        admin.close()


@pytest.fixture
def sandbox(sandbox_with_crds):
    return sandbox_with_crds[0]


@pytest.fixture
def kube(sandbox_with_crds):
    return sandbox_with_crds[1]


@pytest.fixture
def app(raysync, kube, namespace, tmp_path, operator):
    return App(raysync, kube, namespace, tmp_path, driver="kuberay")


@pytest.fixture
def untended(raysync, kube, namespace, tmp_path):
    """The CRD with no operator."""
    return App(raysync, kube, namespace, tmp_path, driver="auto")
