import pytest


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds
