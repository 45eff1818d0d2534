"""Constructed evidence: captured scenes, edited to show what one node with no enforced limits cannot produce."""

import pytest

from raysync.health.model import State
from raysync.spec.model import HEAD
from tests.support.replay import frames, last

WAIT = "wait-gcs-ready"


def ray_status(frame, group):
    return frame.pod(group)["status"]["containerStatuses"][0]


def run_out_of_memory(status):
    """containerd's reason, and the exit code of SIGKILL."""
    for state in (status.get("state", {}), status.get("lastState", {})):
        state.get("terminated", {}).update(reason="OOMKilled", exitCode=137)


def test_out_of_memory_names_the_limit():
    frame = last("head-crash")
    run_out_of_memory(ray_status(frame, HEAD))
    cause = frame.cause()
    assert (cause.code, cause.final, cause.waiting) == ("out-of-memory", True, 3)
    assert "at its limit of 2Gi" in cause.summary


def test_the_operators_check_is_starved_when_it_runs_out_of_memory():
    frame = last("operator-joining", "dns")
    (status,) = frame.pod("dns")["status"]["initContainerStatuses"]
    status["lastState"] = {"terminated": {}}
    run_out_of_memory(status)
    cause = frame.cause()
    assert (cause.code, cause.summary) == ("check-starved", f"{WAIT} is starved by its limits (200m cpu, 256Mi memory)")


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("/bin/bash: line 4:     7 Killed                  ray health-check --address head:6379", "is starved"),
        ("140 seconds elapsed: Waiting for GCS to be ready.", "is probably starved"),
    ],
)
def test_the_operators_check_is_starved_when_it_is_killed_or_crawls(log, words):
    frame = last("operator-joining", "dns")
    frame.set_log("dns", WAIT, log)
    assert frame.cause().code == "check-starved"
    assert words in frame.cause().summary


def test_a_dns_failure_that_grpc_reports_is_named():
    frame = last("operator-joining", "dns")
    frame.set_log("dns", WAIT, 'details = "DNS resolution failed for ray-head-svc:6379"\nFailed to connect to GCS')
    assert frame.cause().code == "dns"


def test_a_service_with_no_endpoint_or_none_at_all_is_not_called_dns():
    frame = last("direct-joining", "dns")
    for each in frame.objects["endpointslices"].values():
        each["endpoints"] = []
    assert "has no endpoint, though the head is ready" in frame.cause().summary
    frame.objects["services"].clear()
    assert "does not exist" in frame.cause().summary


def test_another_python_is_told_from_another_ray():
    frame = last("direct-joining", "version")
    log = next(text for text in frame.objects["logs"].values() if "Version mismatch" in text)
    before, _, after = log.replace("2.51.0", "2.52.0").rpartition("3.11.2")
    frame.set_log("version", "ray-worker", f"{before}3.12.1{after}")
    assert frame.cause().summary == "it runs Python 3.12.1 and the head Python 3.11.2"


def test_without_a_log_another_tag_is_only_a_likely_reason():
    frame = last("direct-joining", "version")
    frame.forbidden = {"logs"}
    frame.pod("version")["spec"]["containers"][0]["image"] = "rayproject/ray:2.51.0"
    assert "most likely because its image has Ray 2.51.0" in frame.cause().summary


@pytest.mark.parametrize(
    ("reason", "message"),
    [("TriggeredScaleUp", "pod triggered scale-up: [{gpu 0->2 (max: 4)}]"), ("Nominated", "Pod should schedule on: a")],
)
def test_waiting_for_a_node_autoscaler_is_no_fault_until_it_gives_up(reason, message):
    frame = last("workers", "selector")
    frame.add_event("selector", reason, message)
    assert (frame.health().state, frame.cause().code) == (State.PROGRESSING, "waiting-for-node")
    frame.later(60).add_event("selector", "NotTriggerScaleUp", "pod didn't trigger scale-up")
    assert frame.cause().code == "unschedulable"
    assert "didn't trigger" in frame.cause().evidence[-1]


def test_a_registry_that_throttles_may_relent():
    frame = last("workers", "no-registry")
    frame.add_event("no-registry", "Failed", 'Failed to pull image "ray:2.52.0": pull QPS exceeded')
    assert (frame.cause().code, frame.cause().final) == ("image-pull", False)


def test_a_volume_that_fails_to_attach_is_a_fault_only_if_that_lasts():
    frame = frames("direct-start")[0]
    frame.objects["events"].clear()
    frame.add_event(HEAD, "FailedAttachVolume", "Multi-Attach error for volume")
    assert frame.health().state is State.PROGRESSING
    assert frame.later(60).health().causes[0].code == "cannot-start"


def test_a_probes_tool_may_be_about_to_be_installed():
    frame = frames("operator-joining", "no-wget")[0]
    frame.pod("no-wget")["spec"]["containers"][0]["args"].insert(0, "apt-get install -y wget;")
    assert frame.cause().code == "starting"
    cause = frame.later(300).cause()
    assert (cause.code, cause.final) == ("probe-tool-missing", False)


def test_restarts_spread_over_a_long_life_are_no_crash_loop():
    frame = last("head-crash")
    status = ray_status(frame, HEAD)
    status["lastState"]["terminated"]["startedAt"] = "2020-01-01T00:00:00Z"
    status["state"] = {"running": {"startedAt": frame.time.isoformat()}}
    assert (frame.cause().code, frame.cause().final) == ("crash", False)
    assert frame.later(3600).cause().code == "unknown"


def test_only_the_pods_of_a_lost_node_are_blamed_on_it():
    frame = frames("direct-start")[-2]
    frame.objects["nodes"]["lost"] = last("workers").objects["nodes"]["lost"]
    workers = [pod for name, pod in frame.objects["pods"].items() if "workers" in name]
    workers[0]["spec"]["nodeName"] = "lost"
    for pod in workers:
        next(each for each in pod["status"]["conditions"] if each["type"] == "Ready")["status"] = "False"
    lost = next(each for each in frame.health().causes if each.code == "lost-node")
    assert lost.pods == (workers[0]["metadata"]["name"],)


def test_pods_that_are_being_created_are_missing_only_once_that_has_stopped():
    frame = frames("direct-start")[0]
    del frame.objects["pods"][frame.pod("workers")["metadata"]["name"]]
    assert frame.health().state is State.PROGRESSING
    assert frame.later(20).health().causes[0].code == "not-created"


def test_one_quota_is_one_cause_for_all_groups():
    frame = last("workers", "gpu", "selector")
    frame.objects["pods"] = {"ray-head": frame.pod(HEAD)}
    frame.objects["resourcequotas"] = last("operator-quota").objects["resourcequotas"]
    cause = frame.cause()
    assert (cause.code, cause.groups, len(cause.evidence)) == ("quota", ("gpu", "selector"), 2)
