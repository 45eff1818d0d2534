import pytest

from tests.plan.simulator import Simulator


@pytest.fixture
def sim():
    return Simulator()
