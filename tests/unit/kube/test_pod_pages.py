import json

import pytest

from raysync.kube.pod_pages import parse_pod_page
from raysync.state.pod import pod_from

WAITING = {"waiting": {"reason": "PodInitializing"}}
ENDED = {"terminated": {"exitCode": 1}}


def pod(phase, state):
    """It takes `pod_from` down every branch, and has some fields that it does not read."""
    containers = [
        {"name": "mesh", "image": "a"},
        {"name": "ray", "image": "b", "env": [{"name": "RAY_NODE_TYPE_NAME"}]},
    ]
    images = {f'k:{{"name":"{name}"}}': {"f:image": {}, "f:args": {}} for name in ("ray", "wait")}
    return {
        "metadata": {
            "name": "p",
            "namespace": "ml",
            "uid": "u",
            "resourceVersion": "7",
            "generation": 2,
            "labels": {"ray.io/cluster": "ray"},
            "annotations": {"raysync.dev/hash": "v1-0"},
            "ownerReferences": [{"kind": "RayCluster", "name": "ray"}],
            "managedFields": [{"fieldsV1": {"f:spec": {"f:containers": images, "f:initContainers": images}}}],
        },
        "spec": {"containers": containers, "initContainers": [{"name": "wait", "image": "c", "args": ["x"]}]},
        "status": {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": "False"}],
            "containerStatuses": [{"name": "ray", "state": state}],
            "initContainerStatuses": [{"name": "wait", "state": WAITING}],
        },
    }


class Spy(dict):
    """Notes the path of each key that is asked for, whether or not it is there."""

    def __init__(self, value, path, asked):
        super().__init__({key: spied(item, (*path, key), asked) for key, item in value.items()})
        self.note = lambda key: asked.add((*path, key))

    def __getitem__(self, key):
        self.note(key)
        return super().__getitem__(key)

    def __contains__(self, key):
        self.note(key)
        return super().__contains__(key)

    def get(self, key, default=None):
        return self[key] if key in self else default  # noqa: SIM401


def spied(value, path, asked):
    if isinstance(value, list):
        return [spied(item, (*path, 0), asked) for item in value]
    return Spy(value, path, asked) if isinstance(value, dict) else value


def skimmed(raw):
    page = parse_pod_page(json.dumps({"metadata": {}, "items": [raw]}).encode())
    return page and page["items"][0]


def holding(path, leaf):
    for part in reversed(path):
        leaf = [leaf] if part == 0 else {part: leaf}
    return leaf


@pytest.mark.parametrize("raw", [pod("Failed", WAITING), pod("Running", ENDED), pod("Running", {})])
def test_every_field_that_planning_asks_for_is_parsed(raw):
    asked = set()
    assert pod_from(spied(raw, (), asked)) == pod_from(skimmed(raw))
    assert ("metadata", "deletionTimestamp") in asked
    lost = [path for path in asked if all(skimmed(holding(path, leaf)) != holding(path, leaf) for leaf in ({}, []))]
    assert lost == []
    assert "generation" not in skimmed(raw)["metadata"]


@pytest.mark.parametrize("data", [b'{"metadata":{},"items":null}', b'{"items":[{"status":null}]}', b"<html>", b"[]"])
def test_a_page_of_another_shape_is_left_to_the_whole_parser(data):
    assert parse_pod_page(data) is None
