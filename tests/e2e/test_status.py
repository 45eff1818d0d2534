"""Broken clusters on a real kubelet, each with the right cause."""

import json

import pytest

from tests.integration.status.registry import empty_registry
from tests.support.cli import Raysync
from tests.support.manifests import as_yaml, cluster
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]


@pytest.fixture
def raysync(real, tmp_path_factory):
    runner = Raysync(real.kubeconfig, tmp_path_factory.mktemp("raysync"))
    yield lambda *words, **options: runner(*words, "-n", real.namespace, timeout=300, **options)
    runner.close()


def part(real, name=None, params=None, replicas=2, **container):
    resources = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "2Gi"}}
    spec = {"containers": [{"name": "ray", "image": real.image, "resources": resources, **container}]}
    fields = {"groupName": name, "replicas": replicas} if name else {}
    return {**fields, "rayStartParams": params or {}, "template": {"spec": spec}}


def failed_apply(raysync, manifest):
    """Its errors, having checked that it did not sit out the timeout."""
    words = ("apply", "-", "--driver", "direct", "--yes", "--wait", "--timeout", "4m")
    log = raysync(*words, input=as_yaml(manifest), expect=1).err
    errors = "\n".join(line for line in log.splitlines() if line.startswith("error"))
    assert "timed out: " not in errors, log
    return errors


def causes(raysync):
    (found,) = json.loads(raysync("status", "-o", "json", "--check", expect=1).out)["clusters"]
    assert found["state"] == "degraded"
    return {" ".join(each["groups"]): each for each in found["causes"]}


def test_wait_stops_on_workers_that_cannot_heal_and_status_tells_them_apart(real, raysync):
    with empty_registry() as registry:
        groups = [
            part(real, "image", image=f"{registry}/ray:missing"),
            part(real, "path", env=[{"name": "PATH", "value": "/usr/bin:/bin"}]),
            part(real, "port", {"address": f"ray-head-svc.{real.namespace}.svc.cluster.local:6380"}, replicas=1),
        ]
        errors = failed_apply(raysync, cluster(*groups, head=part(real)))
    assert "group image: the image" in errors
    assert "has no `ray` on its PATH" in errors
    assert "group port: it connects to port 6380, and the head listens on 6379" in errors
    found = {group: (each["code"], len(each["pods"])) for group, each in causes(raysync).items()}
    assert found == {"image": ("image-pull", 2), "path": ("no-ray-on-path", 2), "port": ("wrong-port", 1)}


def test_wait_stops_on_a_crashing_head_and_its_workers_point_at_it(real, raysync):
    errors = failed_apply(raysync, cluster(part(real, "workers"), head=part(real, params={"no-such-option": "1"})))
    assert "the head: ray keeps crashing" in errors
    (cause,) = causes(raysync).values()
    assert (cause["code"], cause["groups"], cause["waitingWorkers"]) == ("crash", ["headgroup"], 2)
    assert "--no-such-option" in cause["evidence"][-1]


def test_an_unschedulable_gpu_group_names_the_resource(real, raysync):
    gpu = part(real, "gpu", resources={"limits": {"cpu": "10m", "nvidia.com/gpu": 64}})
    raysync("apply", "-", "--driver", "direct", "--yes", input=as_yaml(cluster(gpu, head=part(real))))
    real.kubectl("wait", "pods", "-l", "ray.io/group=gpu", "--for=condition=PodScheduled=false")
    cause = causes(raysync)["gpu"]
    assert (cause["code"], cause["final"], len(cause["pods"])) == ("unschedulable", False, 2)
    assert "nvidia.com/gpu" in cause["summary"]


def test_a_quota_that_admits_only_the_head_explains_the_missing_workers(real, raysync):
    real.kubectl("create", "quota", "budget", "--hard=pods=1")
    eventually(lambda: real.kubectl("get", "quota", "budget", "-o", "jsonpath={.status.used.pods}"))
    errors = failed_apply(raysync, cluster(part(real, "cpu"), part(real, "gpu"), head=part(real)))
    assert "exceeded quota: budget" in errors
    (cause,) = causes(raysync).values()
    assert (cause["code"], cause["groups"], cause["pods"]) == ("quota", ["cpu", "gpu"], [])
    assert "the ResourceQuota budget is too small for pods" in cause["summary"]
