import pytest

from tests.support.simulator import Simulator


@pytest.fixture
def sim():
    return Simulator(driver="kuberay")
