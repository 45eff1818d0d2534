"""These tests need KubeRay's CRDs, and most need the real operator."""

import pytest

from tests.support.serve import operator_with_serve


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


@pytest.fixture
def serve(sandbox, namespace, tmp_path):
    with operator_with_serve(sandbox, namespace, tmp_path) as running:
        yield running
