"""These tests need the RayCluster CRD, and run with both operators."""

import pytest

from tests.support.app import App


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture
def app(raysync, kube, namespace, tmp_path, operator):
    return App(raysync, kube, namespace, tmp_path, driver="kuberay")


@pytest.fixture
def untended(raysync, kube, namespace, tmp_path):
    """The CRD with no operator."""
    return App(raysync, kube, namespace, tmp_path, driver="auto")
