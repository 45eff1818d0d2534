"""A control plane of its own, since it needs the RayCluster CRD."""

from contextlib import closing

import pytest

from tests.support.kube import Kube
from tests.support.operator import install_crds


@pytest.fixture(scope="session")
def sandbox():
    from raysync.sandbox import Sandbox

    with Sandbox() as running:
        yield running


@pytest.fixture(scope="session")
def kube(sandbox):
    with closing(Kube(sandbox.kubeconfig)) as admin:
        install_crds(admin)
        yield admin
