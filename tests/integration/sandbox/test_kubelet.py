import time
from ipaddress import ip_address
from itertools import pairwise

import pytest

from raysync.sandbox.events import pod_events
from raysync.sandbox.lifecycle import FAULT, PULL_SECONDS, TERMINATION_SECONDS, Stage, next_stage
from raysync.sandbox.status import pod_status
from tests.support.kube import is_ready
from tests.support.waiting import eventually


def pod(name, annotations=None, image="rayproject/ray:2.52.0", **container):
    spec = {"containers": [{"name": "ray", "image": image, **container}]}
    if name.startswith("worker"):
        spec["initContainers"] = [{"name": "wait-gcs-ready", "image": image}]
    labels = {"ray.io/cluster": "one", "ray.io/node-type": "head" if name == "head" else "worker"}
    metadata = {"name": name, "labels": labels, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {}}


@pytest.fixture
def when(kube, namespace):
    def wait(name, holds):
        return eventually(lambda: holds(found := kube.get("pods", name, namespace)) and found)

    return wait


def test_workers_stay_in_init_until_their_head_runs(kube, namespace, when):
    kube.create(pod("worker"), namespace)
    status = when("worker", lambda found: found["status"].get("initContainerStatuses"))["status"]
    assert status["phase"] == "Pending"
    assert "running" in status["initContainerStatuses"][0]["state"]

    kube.create(pod("head"), namespace)
    worker, head = when("worker", is_ready)["status"], when("head", is_ready)["status"]
    assert worker["podIP"] != head["podIP"]
    assert all(ip_address(status[key]).is_loopback for status in (worker, head) for key in ("podIP", "hostIP"))


def test_a_gpu_pod_lands_on_a_gpu_node(kube, namespace, when):
    kube.create(pod("gpu", resources={"limits": {"nvidia.com/gpu": 1}}), namespace)
    assert kube.get("nodes", when("gpu", is_ready)["spec"]["nodeName"])["metadata"]["labels"]["pool"] == "gpu"


@pytest.mark.parametrize(
    ("fault", "phase", "reason"),
    [
        ("image-pull", "Pending", "ImagePullBackOff"),
        ("crash", "Running", "CrashLoopBackOff"),
        ("not-ready", "Running", None),
    ],
)
def test_a_fault_shows_as_it_would_on_a_real_node(kube, namespace, when, fault, phase, reason):
    kube.create(pod("head", {FAULT: fault}), namespace)
    found = when("head", lambda found: found["status"].get("containerStatuses"))
    assert not is_ready(found)
    assert found["status"]["phase"] == phase
    assert found["status"]["containerStatuses"][0]["state"].get("waiting", {}).get("reason") == reason


def test_a_status_set_by_hand_stays(kube, namespace, when):
    kube.create(pod("head"), namespace)
    kube.create(pod("manual", {FAULT: "manual"}), namespace)
    when("head", is_ready)
    kube.patch("pods", "head", namespace, {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, "status")
    # Pods are served in order, so once a later one is ready the earlier ones have been looked at.
    kube.create(pod("later"), namespace)
    when("later", is_ready)
    assert not is_ready(kube.get("pods", "head", namespace))
    assert "containerStatuses" not in kube.get("pods", "manual", namespace)["status"]
    kube.delete("pods", "manual", namespace)
    eventually(lambda: kube.get("pods", "manual", namespace) is None)


def test_pulling_and_terminating_take_the_time_asked_for(kube, namespace, when):
    start = time.monotonic()
    kube.create(pod("head", {PULL_SECONDS: "0.5", TERMINATION_SECONDS: "0.5"}), namespace)
    when("head", is_ready)
    assert time.monotonic() - start >= 0.5
    start = time.monotonic()
    kube.delete("pods", "head", namespace)
    eventually(lambda: kube.get("pods", "head", namespace) is None, timeout=15)
    assert time.monotonic() - start >= 0.5


@pytest.mark.parametrize(
    ("image", "stage"),
    [
        ("rayproject/ray:2.53.0", Stage.CRASHING),
        ("rayproject/ray:2.52.0-py311-gpu", Stage.READY),
        ("registry.example.com:5000/ray:latest", Stage.READY),
    ],
)
def test_only_another_ray_version_than_the_heads_crashes(image, stage):
    head = {**pod("head"), "status": {"phase": "Running"}}
    assert next_stage(pod("worker", image=image), head, age=0) is stage


@pytest.mark.parametrize("value", ["soon", "nan", "inf", "-1"])
def test_a_delay_that_is_no_duration_is_none(value):
    assert next_stage(pod("head", {PULL_SECONDS: value}), None, age=0) is Stage.READY


@pytest.mark.parametrize("stage", Stage)
def test_a_status_that_has_not_changed_keeps_its_times(stage):
    worker = pod("worker")
    worker["status"] = pod_status(worker, stage, "earlier", "127.0.0.2", "127.0.0.3")
    assert pod_status(worker, stage, "later", "127.0.0.2", "127.0.0.3") == worker["status"]


def test_each_event_is_recorded_once_on_the_way_to_ready():
    worker = pod("worker")
    worker["metadata"] |= {"namespace": "ml", "uid": "1"}
    worker["spec"]["nodeName"] = "node"
    stages = [None, Stage.PULLING, Stage.WAITING_FOR_HEAD, Stage.READY]
    events = [event for before, stage in pairwise(stages) for event in pod_events(worker, before, stage, "now")]
    assert [event["reason"] for event in events] == ["Pulling", "Pulled", "Started"]
