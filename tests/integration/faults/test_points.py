"""A trial counts only if its fault was injected, and at the write that it names."""

import base64
import gzip
import json

import pytest

from tests.integration.faults.faults import ATTEMPTS_TO_REACH, AtWrite, until_reached
from tests.integration.faults.writes import points_among
from tests.support.proxy import Request


def record(*ready):
    content = {"replacing": None, "rolling": {}, "good": dict.fromkeys(ready, "hash")}
    data = {"record.json.gz": base64.b64encode(gzip.compress(json.dumps(content).encode()))}
    return Request("PATCH", "/api/v1/namespaces/ml/secrets/record", {}, {"data": data}, 200)


def raycluster(status=200):
    return Request("PATCH", "/apis/ray.io/v1/namespaces/ml/rayclusters/ray", {}, {}, status)


def test_every_point_of_a_slow_run_is_the_same_write_in_a_quick_one():
    slow = [record(), raycluster(409), raycluster(), record("head"), raycluster(), record("head", "workers")]
    quick = [record(), raycluster(), raycluster(), record("head", "workers")]
    for point, write in zip(points_among(slow), quick, strict=True):
        fault = AtWrite(point, lambda: "fault")
        assert [id(each) for each in quick if fault(each)] == [id(write)]


def test_a_trial_that_misses_its_fault_is_run_again():
    outcomes = iter([False, True, False])
    assert until_reached(lambda: next(outcomes)) == 2


def test_a_trial_that_keeps_missing_its_fault_fails():
    with pytest.raises(AssertionError, match=f"not reached in {ATTEMPTS_TO_REACH} attempts"):
        until_reached(lambda: False)
