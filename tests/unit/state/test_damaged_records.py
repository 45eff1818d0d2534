"""A record of any shape either is unreadable, with a remedy, or can be planned from."""

import base64
import copy
import gzip
import json
import random
from pathlib import Path

import pytest

from raysync.plan.steps import Stage, create
from raysync.source import Location, read_source
from raysync.spec import load
from raysync.state.kinds import RECORD
from raysync.state.record import DATA_KEY, Record, Replacement, Request, UnreadableRecord, record_from, secret_from
from raysync.values import replace
from tests.support.manifests import cluster, group, head
from tests.support.simulator import Simulator

MISSING = ...
WRONG = (MISSING, None, True, -1, 0, 7, 1.5, "", "text", [], ["text"], [{}], [[]], {}, {"key": "text"}, {"key": {}})
POD = {
    "tolerations": [{"key": "gpu", "operator": "Exists"}],
    "nodeSelector": {"pool": "ray"},
    "volumes": [{"name": "data", "configMap": {"name": "data"}}],
    "initContainers": [
        {"name": "setup", "image": "busybox", "env": [{"name": "A", "value": "b"}], "ports": [{"containerPort": 80}]}
    ],
}
FEATURES = {
    "authOptions": {"mode": "token"},
    "gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "redisPassword": {"value": "x"}},
}


def manifest(features, **changes):
    workers = group(fields={"resources": {"CPU": "1"}, "labels": {"zone": "a"}, "numOfHosts": 2}, **POD, **changes)
    return cluster(workers, head=head(**POD), labels={"team": "ml"}, **features)


def mid_roll(features):
    """A cluster whose record uses every field, and whose pods must be made again from it."""
    simulator = Simulator()
    simulator.commit(manifest(features)).apply()
    simulator.commit(manifest(features, memory="2Gi", fault="crash")).round()
    record = replace(
        simulator.record,
        baseline={"workers": "v1-0"},
        replacing=Replacement("v1-1", frozenset({"uid-0"}), False),
        blocked=Request("id", "head", "replace the head", ("image",)),
    )
    assert record.retained
    assert record.rolling
    for name in simulator.names("workers"):
        simulator.lose(name)
    secret = secret_from(record)
    return simulator, secret, json.loads(gzip.decompress(base64.b64decode(secret["data"][DATA_KEY])))


def holding(secret, content):
    return secret | {"data": {DATA_KEY: base64.b64encode(gzip.compress(json.dumps(content).encode())).decode()}}


def paths_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths_in(child, (*path, key))


def mutated(content, path, value):
    parent = changed = copy.deepcopy(content)
    for key in path[:-1]:
        parent = parent[key]
    if value is MISSING:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return changed


def plan_from(simulator, secret):
    simulator.lose_record()
    simulator.take(create(RECORD, secret, Stage.RECORD))
    record = simulator.record
    for template in filter(None, map(record.retained_template, record.last_ready)):
        assert template.pod_spec["containers"]
    simulator.plan()
    desired = simulator.desired
    simulator.desired = replace(desired, clusters=())
    try:
        simulator.plan(continuous=True)
    finally:
        simulator.desired = desired


@pytest.mark.parametrize("features", [{}, FEATURES], ids=["plain", "featured"])
def test_a_mutated_record_is_unreadable_or_can_be_planned_from(features):
    simulator, secret, content = mid_roll(features)
    mutations = [(path, value) for path in paths_in(content) for value in WRONG]
    outcomes, crashes = set(), []
    for path, value in random.Random(1).sample(mutations, 400):
        damaged = holding(secret, mutated(content, path, value))
        try:
            record = record_from(damaged)
            outcomes.add(type(record))
            if isinstance(record, Record):
                plan_from(simulator, damaged)
        except Exception as error:
            crashes.append((path, value, repr(error)))
    assert crashes == []
    assert outcomes == {Record, UnreadableRecord}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("format",), True),
        (("format",), 0),
        (("format",), 2.5),
        (("clusterId",), 7),
        (("revision", "commit"), None),
        (("good",), []),
        (("rolling", "workers"), "2"),
        (("baseline", "workers"), {}),
        (("replacing",), []),
        (("replacing", "pods"), "uid-0"),
        (("blocked", "changes"), [1]),
        (("target", "spec"), MISSING),
        (("target", "spec", "workerGroupSpecs", 0, "replicas"), MISSING),
        (("target", "spec", "headGroupSpec", "template", "spec", "containers"), []),
        (("retained", "v1-2"), {"group": "workers"}),
    ],
    ids=str,
)
def test_a_field_of_the_wrong_shape_is_reported_with_the_command_that_mends_it(path, value):
    _, secret, content = mid_roll({})
    problem = record_from(holding(secret, mutated(content, path, value))).problem
    assert problem.cause == "the record of ml/ray is damaged"
    assert "kubectl delete secret -n ml raysync.ml.ray" in problem.remedy


def test_a_newer_format_asks_for_an_upgrade_whatever_its_shape():
    _, secret, _ = mid_roll({})
    assert record_from(holding(secret, {"format": 2, "target": []})).problem.remedy == "Upgrade raysync."


def test_keys_that_a_later_release_adds_are_accepted():
    _, secret, content = mid_roll(FEATURES)
    template = ("retained", *content["retained"])
    places = [(), ("revision",), ("replacing",), ("blocked",), ("target", "spec"), template, (*template, "cluster")]
    for place in places:
        content = mutated(content, (*place, "later"), [{"any": None}])
    assert isinstance(record_from(holding(secret, content)), Record)


def assert_every_cluster_opens(files):
    record = mid_roll({})[0].record
    clusters = [each for file in files for each in load(read_source(Location(str(file))), "ml").clusters]
    assert len(clusters) > 20
    for each in clusters:
        written = replace(
            record,
            key=each.key,
            manifest=each.manifest,
            last_ready={member.name: member.template.hash for member in each.groups},
            retained={member.template.hash: member.template.body for member in each.groups},
        )
        assert record_from(secret_from(written)) == written, each.file


def test_the_record_of_every_test_case_opens():
    assert_every_cluster_opens((Path(__file__).parents[2] / "cases").glob("*/*.yaml"))


def test_the_record_of_every_sample_of_kuberay_opens(conformance_dir):
    assert_every_cluster_opens(conformance_dir.rglob("ray-cluster*.yaml"))
