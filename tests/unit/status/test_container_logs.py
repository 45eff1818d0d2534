"""Which run's log a diagnosis gets. The answers are those of a real kubelet beside a crashing container."""

from types import SimpleNamespace

import pytest

from raysync.spec.model import Key
from raysync.status.collector import HealthCollector

REMOVED = "unable to retrieve container logs for containerd://0123"


@pytest.mark.parametrize(
    ("previous", "current", "read"),
    [
        ("first crash", "starting", "first crash"),
        ("", "starting", ""),
        (REMOVED, "second crash", "second crash"),
        (REMOVED, REMOVED, ""),
    ],
)
def test_a_crash_is_explained_by_the_next_one_once_the_kubelet_has_removed_its_log(previous, current, read):
    def request(_method, _path, query, **_):
        return (previous if query["previous"] else current).encode()

    collector = HealthCollector(SimpleNamespace(request=request), informers=None)
    assert collector.log(Key("ml", "head"), "ray", previous=True) == read
