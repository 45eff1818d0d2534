import pytest

from tests.support.kuberay import create_by_hand
from tests.support.manifests import cluster


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture
def operated(app):
    """The app, in a namespace that shows signs of an operator, so that apply does not wait to see one."""
    create_by_hand(app.kube, cluster(name="neighbour"), app.namespace)
    app.kube.patch("rayclusters", "neighbour", app.namespace, {"status": {"state": "ready"}}, "status")
    return app
