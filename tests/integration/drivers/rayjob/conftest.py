"""These tests need KubeRay's CRDs."""

import pytest

from tests.support.app import App
from tests.support.job_dashboard import operator_with_dashboard


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture
def app(raysync, kube, namespace, tmp_path):
    return App(raysync, kube, namespace, tmp_path, driver="kuberay")


@pytest.fixture
def dashboard(sandbox, proxy, namespace, tmp_path):
    """With the real operator."""
    with operator_with_dashboard(sandbox, namespace, tmp_path) as proxy.behind:
        yield proxy.behind
