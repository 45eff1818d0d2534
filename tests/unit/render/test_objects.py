import base64
import copy
import re
from pathlib import Path

import pytest
import yaml

from raysync.render import cluster_objects, token_secret, worker_name, worker_pods
from raysync.source import Location, read_source
from raysync.spec import load, refusals
from tests.support.cases import CASES
from tests.support.rendering import (
    CLUSTER_ID,
    OWNER,
    build,
    env_of,
    from_file,
    from_manifest,
    identity,
    pod_of,
    ray_of,
    render,
)

DEFAULT_PORTS = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "metrics": 8080, "serve": 8000}


def ports_of(cluster):
    ports = render(cluster, "Service")[0]["spec"]["ports"]
    by_name = {port["name"]: port["port"] for port in ports}
    assert len(by_name) == len(ports)
    return by_name


def test_the_examples_are_valid_for_the_direct_driver():
    desired = load(read_source(Location(str(Path(__file__).parents[3] / "examples/clusters"))), "default")
    assert not desired.problems
    assert {"hello", "training"} <= {cluster.key.name for cluster in desired.clusters}
    assert not any(refusals(cluster, "direct") for cluster in desired.clusters)


def test_objects_come_in_creation_order_and_leave_the_spec_as_it_was():
    cluster = build(authOptions={"mode": "token"}, rayVersion="2.52.0", worker={"numOfHosts": 2})
    before = copy.deepcopy((cluster.manifest, cluster.groups))
    objects = cluster_objects(identity(cluster), cluster)
    assert [each["kind"] for each in objects] == ["Secret", "Service", "Service", "Pod", "Pod", "Pod"]
    assert [each["metadata"]["name"] for each in objects[:4]] == ["c", "c-head-svc", "c-headless", "c-head"]
    assert all(
        {**OWNER.labels, "ray.io/cluster": "c"}.items() <= each["metadata"]["labels"].items() for each in objects
    )
    assert (cluster.manifest, cluster.groups) == before


def test_a_suspended_cluster_keeps_only_its_service():
    cluster = build(suspend=True)
    assert [each["kind"] for each in cluster_objects(identity(cluster), cluster)] == ["Service"]


def test_long_name_case():
    manifest = yaml.safe_load((CASES / "long-name/cluster.yaml").read_text())
    name = manifest["metadata"]["name"] = manifest["metadata"]["name"][:-1]
    cluster = from_manifest(manifest)
    pods = render(cluster, "Pod")
    names = {pod["metadata"]["name"] for pod in pods}
    assert len(names) == 3
    for each in (*names, worker_name(cluster.workers[0].template, 99_999)):
        assert re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])", each)
    assert render(cluster, "Service")[0]["metadata"]["name"] == f"{name}-head-svc"
    for pod, group in zip(pods, cluster.groups, strict=True):
        labels = pod["metadata"]["labels"]
        assert (labels["ray.io/cluster"], labels["ray.io/group"]) == (name, group.name)
        assert all(len(value) <= 63 for value in labels.values())
    assert env_of(pods[1]["spec"]["containers"][0])["RAY_ADDRESS"] == f"{name}-head-svc.default.svc.cluster.local:6379"


def test_hosts_of_a_replica_share_its_name_and_all_pods_share_one_spec():
    cluster = build(worker={"groupName": "Slice", "numOfHosts": 2})
    template = cluster.workers[0].template
    pods = worker_pods(identity(cluster), template, [3, 7])
    digits = template.hash[3:11]
    assert [pod["metadata"]["name"] for pod in pods] == [f"c-slice-{digits}-{r}-{h}" for r in (3, 7) for h in (0, 1)]
    replicas = [pod["metadata"]["labels"]["ray.io/worker-group-replica-name"] for pod in pods]
    assert replicas == [f"slice-{digits}-{ordinal}" for ordinal in (3, 3, 7, 7)]
    assert all(pod["spec"] is pods[0]["spec"] for pod in pods)


def test_unnamed_ports_case():
    cluster = from_file(CASES / "unnamed-ports/cluster.yaml")
    assert ports_of(cluster) == DEFAULT_PORTS
    assert env_of(ray_of(cluster, "workers"))["RAY_ADDRESS"] == "ports-head-svc.default.svc.cluster.local:6379"


def test_service_ports_follow_the_start_parameters():
    cluster = build(head={"rayStartParams": {"port": "6380", "metrics-export-port": "9090"}})
    assert ports_of(cluster) == DEFAULT_PORTS | {"gcs-server": 6380, "metrics": 9090}


def test_a_custom_service_gets_no_name_or_port_twice_and_always_the_gcs_port():
    own = [{"name": "ui", "port": 8265}, {"name": "gcs-server", "port": 7000}, {"name": "serve", "port": 80}]
    cluster = build(head={"headService": {"spec": {"ports": own}}})
    assert ports_of(cluster) == {
        **{port["name"]: port["port"] for port in own},
        "6379-port": 6379,
        "client": 10001,
        "metrics": 8080,
    }


def test_a_public_service_with_listed_ports_does_not_gain_the_dashboard():
    cluster = build(head={"serviceType": "LoadBalancer"}, container={"ports": [{"containerPort": 8000}]})
    assert ports_of(cluster) == {"serve": 8000, "gcs-server": 6379, "metrics": 8080}


def test_the_selector_finds_the_head_whatever_labels_the_manifest_sets():
    labels = {"app.kubernetes.io/name": "mine", "ray.io/identifier": "other"}
    containers = [{"name": "ray", "image": "rayproject/ray:2.52.0"}]
    cluster = build(head={"template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}})
    selector = render(cluster, "Service")[0]["spec"]["selector"]
    assert selector.items() <= pod_of(cluster, "headgroup")["metadata"]["labels"].items()
    assert not selector.items() <= pod_of(cluster, "w")["metadata"]["labels"].items()
    assert not selector.keys() & OWNER.labels.keys()


def test_the_head_service_carries_the_clusters_metadata_but_not_its_policies():
    cluster = build(metadata={"labels": {"team": "a"}, "annotations": {"note": "b", "raysync.dev/prune": "false"}})
    metadata = render(cluster, "Service")[0]["metadata"]
    assert metadata["labels"]["team"] == "a"
    assert metadata["annotations"] == {"note": "b", "raysync.dev/cluster-id": CLUSTER_ID}


@pytest.mark.parametrize(("options", "storage"), [({}, CLUSTER_ID), ({"externalStorageNamespace": "mine"}, "mine")])
def test_the_storage_namespace_defaults_to_the_cluster_id(options, storage):
    cluster = build(gcsFaultToleranceOptions={"redisAddress": "redis:6379", **options})
    assert env_of(ray_of(cluster, "headgroup"))["RAY_external_storage_namespace"] == storage


@pytest.mark.parametrize(
    ("name", "expected"), [("c", "c"), ("abc" + "d" * 50, "d" * 50), ("abc-" + "d" * 49, "r" + "d" * 49)]
)
def test_a_generated_token_is_what_the_pods_read(name, expected):
    cluster = build(authOptions={"mode": "token"}, rayVersion="2.52.0", metadata={"name": name})
    secret = token_secret(identity(cluster), cluster, "abc")
    source = env_of(ray_of(cluster, "w"))["RAY_AUTH_TOKEN"]["secretKeyRef"]
    assert secret["metadata"]["name"] == source["name"] == cluster.token_secret == expected
    assert base64.b64decode(secret["data"][source["key"]]) == b"abc"


@pytest.mark.parametrize(
    ("auth", "env"),
    [
        (None, {"RAY_AUTH_MODE": "disabled"}),
        (
            {"mode": "token", "secretName": "own"},
            {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": {"secretKeyRef": {"name": "own", "key": "auth_token"}}},
        ),
        (
            {"mode": "token", "enableK8sTokenAuth": True},
            {"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"},
        ),
    ],
)
def test_no_token_is_generated_where_none_is_needed(auth, env):
    cluster = build(authOptions=auth, rayVersion="2.55.0", container={"image": "rayproject/ray:2.55.0"})
    assert token_secret(identity(cluster), cluster, "abc") is None
    assert {name: value for name, value in env_of(ray_of(cluster, "w")).items() if "AUTH" in name} == env
